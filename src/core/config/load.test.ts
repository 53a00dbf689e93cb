import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { SimClock } from "../../../test/sim/clock.ts";
import { SimDisk } from "../../../test/sim/disk.ts";
import { SimRandom } from "../../../test/sim/random.ts";
import { FatalError } from "../../base/assert.ts";
import { defaultConfig } from "./config.ts";
import { KNOWN_SETTINGS } from "./known-settings.ts";
import { loadConfig } from "./load.ts";
import { propertyLine } from "./properties.ts";

const FILE = "/conf/zoo.cfg";
const BASE = "dataDir=/data\nclientPort=2181\n";
const LIMITS = "initLimit=10\nsyncLimit=5\n";
const SERVERS = "server.1=a:2888:3888\nserver.2=b:2888:3888\nserver.3=c:2888:3888\n";
const ENSEMBLE = BASE + LIMITS + SERVERS;
const DYNAMIC = `${BASE}${LIMITS}dynamicConfigFile=/conf/members`;
const TLS = "secureClientPort=2281\nssl.keyStore.location=/k.jks\n";
const AUTH = "org.apache.zookeeper.server.auth";

function load(text, { env = {}, files = {} } = {}) {
  const disk = new SimDisk(new SimClock(), new SimRandom(1));
  for (const directory of ["/conf", "/data"]) disk.makeDirectory(directory);
  for (const [path, content] of Object.entries({ [FILE]: text, "/data/myid": "1\n", ...files })) {
    if (content !== undefined) disk.writeFile(path, content);
  }
  const changes = disk.calls;
  const loaded = loadConfig(FILE, env, disk, "/cwd");
  expect([disk.calls, disk.openFiles]).toEqual([changes, 0]);
  return loaded;
}

function refusal(text, options) {
  try {
    load(text, options);
  } catch (error) {
    expect(error).toBeInstanceOf(FatalError);
    expect(error.message).not.toContain("\n");
    return error.message;
  }
  return expect.unreachable("it was accepted");
}

const configOf = (text, options) => load(text, options).config;
const flags = (JVMFLAGS) => ({ env: { JVMFLAGS } });

describe("values", () => {
  test("two keys are enough, and the rest are ZooKeeper's defaults", () => {
    expect(load(BASE)).toEqual({ config: defaultConfig({ file: FILE }), warnings: [], ignored: [] });
  });

  test("with no file, everything listens on loopback and flags still count", () => {
    const disk = new SimDisk(new SimClock(), new SimRandom(1));
    expect(loadConfig(undefined, { JVMFLAGS: "-Djute.maxbuffer=5000" }, disk, "/cwd").config).toMatchObject({
      file: undefined,
      dataDir: "/cwd/zabra-data/standalone",
      clientAddress: { host: "127.0.0.1", port: 2181 },
      admin: { address: { host: "127.0.0.1" }, treeBrowser: true },
      maxPacketBytes: 5000,
    });
  });

  const VALUES = [
    ["dataDir=rel/a\\=b", { dataDir: "/cwd/rel/a=b", dataLogDir: "/cwd/rel/a=b" }],
    ["dataLogDir=/wal#1", { dataDir: "/data", dataLogDir: "/wal#1" }],
    ["clientPort=1\nclientPortAddress=[::1]", { clientAddress: { host: "::1", port: 1 } }],
    ["clientPortListenBacklog=9", { clientListenBacklog: 9 }],
    ["tickTime=100\nmaxSessionTimeout=-1", { tickMs: 100, minSessionTimeoutMs: 200, maxSessionTimeoutMs: 2000 }],
    ["minSessionTimeout=7\nmaxSessionTimeout=8", { minSessionTimeoutMs: 7, maxSessionTimeoutMs: 8 }],
    ["initLimit=7\nsyncLimit=8\nelectionAlg=3", { initLimit: 7, syncLimit: 8 }],
    ["silenceLimitMs=700\nclientHoldTime=8", { silenceLimitMs: 700, holdMs: 8 }],
    ["requireGrants=true", { security: { requireGrants: true } }],
    ["backup.dir=/b", { backups: { directory: "/b", intervalMs: 3_600_000, keep: 24 } }],
    ["backup.dir=/b\nbackup.intervalMinutes=2\nbackup.keep=3", { backups: { intervalMs: 120_000, keep: 3 } }],
    ["silenceLimitMs=0\nclientHoldTime=0", { silenceLimitMs: 0, holdMs: 0 }],
    ["cnxTimeout=7\nnio.sessionlessCnxnTimeout=8", { connectTimeoutMs: 7, handshakeTimeoutMs: 8 }],
    ["maxClientCnxns=-1\nmaxCnxns=8", { maxClientConnections: 0, maxConnections: 8 }],
    ["globalOutstandingLimit=7\njute.maxbuffer=0x400000", { maxOutstandingRequests: 7, maxPacketBytes: 4 << 20 }],
    [
      "snapCount=1\npreAllocSize=2\nsnapSizeLimitInKb=3",
      { snapCount: 2, preallocateBytes: 2048, snapSizeLimitBytes: 3072 },
    ],
    ["snapSizeLimitInKb=-1\nfsync.warningthresholdms=7", { snapSizeLimitBytes: 0, fsyncWarningMs: 7 }],
    [
      "snapshot.compression.method=GZ\nsnapshot.trust.empty=true",
      { snapshotCompression: "gz", trustEmptySnapshot: true },
    ],
    ["autopurge.purgeInterval=2\nautopurge.snapRetainCount=1", { purgeIntervalHours: 2, snapRetainCount: 3 }],
    ["forceSync=no\nleaderServes=no\nskipACL=yes", { forceSync: false, leaderServes: false, skipAcl: true }],
    ["forceSync=false\nskipACL=true", { forceSync: true, skipAcl: false }],
    ["digest.enabled=FALSE\naudit.enable=true", { digestEnabled: false, auditEnabled: true }],
    ["extendedTypesEnabled=true\nenforceQuota=true", { extendedTypesEnabled: true, enforceQuota: true }],
    ["reconfigEnabled=true\nquorumListenOnAllIPs=true", { reconfigEnabled: true, quorumListenOnAllIps: true }],
    ["localSessionsEnabled=true", { localSessionsEnabled: true, localSessionsUpgradingEnabled: false }],
    ["localSessionsUpgradingEnabled=true", { localSessionsUpgradingEnabled: true }],
    ["readonlymode.enabled=true", { readOnlyModeEnabled: true, fourLetterWords: new Set(["srvr", "isro"]) }],
    ["4lw.commands.whitelist=ruok, mntr,", { fourLetterWords: new Set(["ruok", "mntr", "srvr"]) }],
    ["znode.container.checkIntervalMs=7", { containerCheckIntervalMs: 7 }],
    ["znode.container.maxPerMinute=7", { containerMaxPerMinute: 7 }],
    ["znode.container.maxNeverUsedIntervalMs=7", { containerMaxNeverUsedMs: 7 }],
    [
      "sessionSecret=a #b\nDigestAuthenticationProvider.superDigest=super:x=",
      { sessionSecret: "a #b", superDigest: "super:x=" },
    ],
    ["admin.enableServer=false\nadmin.idleTimeout=7", { admin: { enabled: false, idleTimeoutMs: 7 } }],
    ["admin.serverPort=8080\nadmin.commandURL=c/d/", { admin: { portIsExplicit: true, commandUrl: "/c/d" } }],
    ["admin.serverAddress=localhost", { admin: { treeBrowser: true } }],
    ["admin.serverAddress=0.0.0.0", { admin: { address: { host: "" }, treeBrowser: false } }],
    ["admin.serverAddress=::1\nadmin.treeBrowser=false", { admin: { treeBrowser: false } }],
    ["admin.pathReports=false", { admin: { pathReports: "closed" } }],
    [
      `metricsProvider.className=org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider
      metricsProvider.httpHost=h\nmetricsProvider.httpPort=7\nmetricsProvider.exportJvmInfo=false`,
      { metrics: { enabled: true, address: { host: "h", port: 7 }, exportRuntimeInfo: false } },
    ],
  ];
  test.each(VALUES)("%j", (lines, expected) => expect(configOf(BASE + lines)).toMatchObject(expected));

  const SECURITY = [
    ["superUser=a\nsuperUser.x=b\nensembleAuthName=c, d", { saslSuperUsers: ["a", "b"], ensembleNames: ["c", "d"] }],
    ["sasl.serverconfig=S\nallowSaslFailedClients=true", { saslServerContext: "S", allowSaslFailedClients: true }],
    ["SASLAuthenticationProvider.superPassword=p", { saslSuperPassword: "p" }],
    ["X509AuthenticationProvider.superUser=CN=a", { x509SuperUser: "CN=a" }],
    ["java.security.auth.login.config=file:jaas.conf", { jaasFile: "/cwd/jaas.conf" }],
    [
      `java.security.krb5.conf=krb5.conf\nsecurity.auth_to_local=RULE:[1:$1] DEFAULT\nkerberos.canonicalizeHostNames=true
      quorum.auth.kerberos.servicePrincipal=zk/_HOST\njava.security.krb5.realm=\njava.security.krb5.kdc=k`,
      {
        kerberos: {
          configFile: "/cwd/krb5.conf",
          nameRules: "RULE:[1:$1] DEFAULT",
          canonicalizeHosts: true,
          peerPrincipal: "zk/_HOST",
          javaOnlyFlag: "java.security.krb5.kdc",
        },
      },
    ],
    ["kerberos.removeHostFromPrincipal=true", { kerberos: { removeHost: true, removeRealm: false } }],
    ["kerberos.removeRealmFromPrincipal=true", { kerberos: { removeHost: false, removeRealm: true } }],
    ["letAnySaslUserDoX=anyone", { anySaslUser: "anyone" }],
    ["admin.forceHttps=true\nadmin.enableServer=false", { adminTls: undefined }],
    [
      "admin.portUnification=true\nssl.quorum.keyStore.location=/k.pem",
      { adminTls: { portUnification: true, clientAuth: "none", keyStore: { path: "/k.pem" } } },
    ],
    [
      `admin.forceHttps=true\nadmin.portUnification=true\nadmin.needClientAuth=true
      ssl.quorum.keyStore.location=/k.pem\nssl.quorum.trustStore.location=/t.pem`,
      { adminTls: { portUnification: false, clientAuth: "need", verifyClientHostname: false } },
    ],
    [
      `metricsProvider.httpsPort=7\n${`keyStore.location=/k keyStore.type=PEM keyStore.password=p keyStore.passwordPath=/p
      trustStore.location=/t trustStore.type=JKS trustStore.password=q trustStore.passwordPath=/q need.client.auth=false
      want.client.auth=true protocol=TLS enabledProtocols=TLSv1.3 ciphersuites=A`.replace(
        /(\S+)\s*/g,
        "metricsProvider.ssl.$1\n",
      )}`,
      {
        metricsTls: {
          port: 7,
          keepsPlainPort: false,
          tls: {
            keyStore: { path: "/k", type: "PEM", password: "p", passwordPath: "/p" },
            trustStore: { path: "/t", type: "JKS", password: "q", passwordPath: "/q" },
            clientAuth: "want",
            protocols: ["TLSv1.3"],
            cipherSuites: ["A"],
          },
        },
      },
    ],
    ["DigestAuthenticationProvider.enabled=false", { schemes: new Set(["ip"]) }],
    ["DigestAuthenticationProvider.digestAlg=SHA-256", { digestAlgorithm: "sha256" }],
    ["DigestAuthenticationProvider.digestAlg=SHA3-256", { digestAlgorithm: "sha3-256" }],
    ["enforce.auth.enabled=true\nenforce.auth.schemes=digest, ip", { requiredSchemes: ["digest", "ip"] }],
    ["enforce.auth.schemes=digest", { requiredSchemes: [] }],
    [
      `authProvider.1=${AUTH}.SASLAuthenticationProvider\nsessionRequireClientSASLAuth=true`,
      { schemes: new Set(["ip", "digest", "sasl"]), requiredSchemes: ["sasl"] },
    ],
    [
      `quorum.auth.enableSasl=true\nquorum.auth.learnerRequireSasl=true\nquorum.auth.serverRequireSasl=true
      quorum.auth.learner.saslLoginContext=L\nquorum.auth.server.saslLoginContext=S`,
      {
        quorumSasl: {
          enabled: true,
          learnerRequired: true,
          serverRequired: true,
          learnerContext: "L",
          serverContext: "S",
        },
      },
    ],
    [
      `${TLS}client.certReload=true\nclient.portUnification=true\nsecureClientPortAddress=h`,
      {
        schemes: new Set(["ip", "digest", "x509"]),
        clientTls: { reload: true, portUnification: true, clientAuth: "need" },
      },
    ],
    [
      "portUnification=true\nsslQuorumReloadCertFiles=true\nssl.quorum.keyStore.location=/k.p12",
      { sslQuorum: false, quorumTls: { portUnification: true, reload: true, keyStore: { type: "PKCS12" } } },
    ],
  ];
  test.each(SECURITY)("%j", (lines, expected) => expect(configOf(BASE + lines).security).toMatchObject(expected));

  const TLS_VALUES = [
    ["keyStore.type=pem keyStore.password=p", { keyStore: { path: "/k.jks", type: "PEM", password: "p" } }],
    ["keyStore.passwordPath=p", { keyStore: { type: "JKS", passwordPath: "/cwd/p" }, trustStore: undefined }],
    [
      "trustStore.location=t.pem trustStore.passwordPath=/p",
      { trustStore: { path: "/cwd/t.pem", passwordPath: "/p" } },
    ],
    ["trustStore.location=t trustStore.type=JKS trustStore.password=p", { trustStore: { type: "JKS", password: "p" } }],
    ["protocol=TLSv1.2", { protocols: ["TLSv1.2"] }],
    ["protocol=TLSv1.2 enabledProtocols=TLSv1.3,TLSv1.1", { protocols: ["TLSv1.3"] }],
    ["ciphersuites=A,B clientAuth=WANT", { cipherSuites: ["A", "B"], clientAuth: "want" }],
    ["clientHostnameVerification=true", { verifyServerHostname: true, verifyClientHostname: true }],
    [
      "hostnameVerification=false clientHostnameVerification=true",
      { verifyServerHostname: false, verifyClientHostname: false },
    ],
    [
      "allowReverseDnsLookup=true handshakeDetectionTimeoutMillis=7",
      { allowReverseDnsLookup: true, handshakeDetectionTimeoutMs: 7 },
    ],
  ];
  const withPrefix = (prefix, pairs) => pairs.replace(/(\S+) ?/g, `${prefix}.$1\n`);
  test.each(TLS_VALUES)("ssl: %s", (pairs, expected) => {
    expect(configOf(BASE + TLS + withPrefix("ssl", pairs)).security.clientTls).toMatchObject(expected);
    const quorum = `${BASE}sslQuorum=true\n${withPrefix("ssl.quorum", `keyStore.location=/k.jks ${pairs}`)}`;
    expect(configOf(quorum).security).toMatchObject({ sslQuorum: true, quorumTls: expected });
  });

  test("every honoured setting has a case above, or is one of those tested below", () => {
    const tls = TLS_VALUES.flatMap(([pairs]) => ["ssl", "ssl.quorum"].map((prefix) => withPrefix(prefix, pairs)));
    const lines = [...VALUES, ...SECURITY].map(([text]) => text).concat(tls);
    const tested = lines.flatMap((text) => text.split("\n")).map((line) => line.trim().split("=")[0]);
    const untested = KNOWN_SETTINGS.filter(({ support }) => support === "honoured")
      .map(({ key }) => key)
      .filter((key) => !tested.some((name) => (key.endsWith("*") ? name.startsWith(key.slice(0, -1)) : name === key)));
    expect(untested.join(" ")).toBe(
      "server.* group.* weight.* version dynamicConfigFile standaloneEnabled peerType datadir.autocreate db.autocreate sslQuorum pathsFromThisFile",
    );
  });
});

test("relative paths start from the working directory, or with pathsFromThisFile from the file", () => {
  const text = "clientPort=2181\ndataDir=data\njava.security.auth.login.config=jaas.conf\n";
  const pathsOf = ({ dataDir, security }) => [dataDir, security.jaasFile];
  expect(pathsOf(configOf(text))).toEqual(["/cwd/data", "/cwd/jaas.conf"]);
  expect(pathsOf(configOf(`${text}pathsFromThisFile=true`))).toEqual(["/conf/data", "/conf/jaas.conf"]);
});

describe("files as people save them", () => {
  const clean = configOf(`${ENSEMBLE}tickTime=1500\n`);

  test.each([
    ["a byte order mark", (text) => `\ufeff${text}`],
    ["a byte order mark where two files were joined", (text) => text.replace("tickTime", "\ufefftickTime")],
    ["CRLF", (text) => text.replaceAll("\n", "\r\n")],
    ["CR", (text) => text.replaceAll("\n", "\r")],
    ["blanks", (text) => text.replaceAll("=", " = ").replaceAll("\n", " \t\n  ")],
    ["no-break spaces", (text) => text.replaceAll("=", "\u00a0=\u00a0")],
    ["no-break spaces beside spaces", (text) => text.replaceAll("=", " \u00a0= ").replaceAll("\n", "\n\u00a0 ")],
    ["colons", (text) => text.replaceAll("=", ": ")],
    ["a continued line", (text) => text.replace("1500", "15\\\r\n   00")],
    ["comments", (text) => `# a\\\n${text}! tickTime=1\n  #tickTime=2`],
    ["a Latin-1 comment", (text) => Buffer.from(`# caf\u00e9\n${text}`, "latin1")],
    ["a member repeated in another spelling", (text) => `${text}server.01 = a:2888:3888`],
    ["a repeated block", (text) => `tickTime=1\n${text}${text}`],
  ])("%s", (_, change) => {
    expect(load(change(`${ENSEMBLE}tickTime=1500\n`))).toEqual({ config: clean, warnings: [], ignored: [] });
  });

  test.each(["2", "\ufeff2\r\n", "2 \n", " 2\t", "\n2\n", "2\n3\n", "2\r3", "002"])("myid %j", (myid) => {
    expect(configOf(ENSEMBLE, { files: { "/data/myid": myid } }).serverId).toBe(2);
  });

  test("any secret that Java would write is read back", () => {
    const secrets = fc.string({ unit: "grapheme", minLength: 1 }).filter((text) => text === text.trim());
    fc.assert(
      fc.property(secrets, (secret) => {
        expect(configOf(BASE + propertyLine("sessionSecret", secret)).sessionSecret).toBe(secret);
      }),
      { seed: 1, numRuns: 200 },
    );
  });

  test("any file loads or is refused in one line", () => {
    const keys = fc.constantFrom(...KNOWN_SETTINGS.map(({ key }) => key.replace("*", "1")));
    const values = fc.oneof(
      fc.string(),
      fc.integer().map(String),
      fc.constantFrom("true", "", "h:1:2;3", "1:2", "\\u12"),
    );
    fc.assert(
      fc.property(
        fc.constantFrom(BASE, ENSEMBLE),
        fc.array(fc.tuple(keys, values), { maxLength: 3 }),
        (start, pairs) => {
          try {
            load(start + pairs.map((pair) => pair.join("=")).join("\n"));
          } catch (error) {
            if (!(error instanceof FatalError)) throw error;
            expect(error.message).toMatch(/^\/[^\n]+: [^\n]+$/);
          }
        },
      ),
      { seed: 2, numRuns: 500 },
    );
  });
});

describe("-D flags", () => {
  test("JVMFLAGS wins over SERVER_JVMFLAGS, and the file over both", () => {
    const env = {
      SERVER_JVMFLAGS: "-Xmx1g -Dzookeeper.snapCount=10 -Dzookeeper.maxCnxns=10\n-Dzookeeper.cnxTimeout=10",
      JVMFLAGS: '"-Dzookeeper.maxCnxns=20 -Dzookeeper.cnxTimeout=20 -Dfile.encoding=UTF-8 -Dzookeeper.log.dir=/l"',
    };
    expect(load(`${BASE}cnxTimeout=30`, { env })).toMatchObject({
      config: { snapCount: 10, maxConnections: 20, connectTimeoutMs: 30 },
      warnings: [],
    });
  });

  test.each([
    ["-DskipACL=yes", "Did you mean -Dzookeeper.skipACL?"],
    ["-Dzookeeper.skipAcl=yes", "Did you mean skipACL?"],
    ["-Dzookeeper.tickTime=1", "reads this only from zoo.cfg"],
    ["-Dzookeeper.server.4=d:1:2", "reads this only from zoo.cfg"],
  ])("%s is ignored, as by ZooKeeper, but with a warning", (flag, warning) => {
    expect(load(BASE, flags(flag))).toMatchObject({
      config: configOf(BASE),
      warnings: [expect.stringContaining(warning)],
    });
  });

  test.each([
    ["-Dzookeeper.snapCount=x", 'JVMFLAGS: snapCount: "x" is not a whole number'],
    ["-Dzookeeper.sslQuorum=true", "JVMFLAGS: zookeeper.sslQuorum: ZooKeeper reads this only from zoo.cfg"],
    ["-Dcom.sun.net.ssl.checkRevocation=true", "is not supported"],
    ["-Xmx1g '-Dzookeeper.enforce.auth.enabled=true'", "quotes are not read"],
  ])("%s stops the start", (flag, message) => expect(refusal(BASE, flags(flag))).toContain(message));
});

describe("warnings", () => {
  test.each([
    ["autopurge.purgeInteval=1", "Did you mean autopurge.purgeInterval?"],
    ["clientport=2181", "Did you mean clientPort?"],
    ["zookeeper.forceSync=no", "Did you mean forceSync?"],
    ["sever.4=d:1:2", "Did you mean server.4?"],
    ["colour=blue", /the unknown key "colour" is ignored$/],
    ["requireClientAuthScheme=sasl", /KEEPS NOBODY OUT.*enforce\.auth\.schemes/],
    ["enforce.auth.schemes=digest", "keeps nobody out"],
    ["forceSync=no", "can lose writes"],
    ["skipACL=true", "counts as no"],
    ["kerberos.removeHostFromPrincipal=True", "counts as false"],
    ["connectionMaxTokens=10", "is not supported, and is ignored"],
    ["metricsProvider.className=com.example.Metrics", "is ignored"],
    ["4lw.commands.whitelist=ruok mntr", "separate words with commas"],
    ["server.1=a:2888:3888", "runs standalone"],
  ])("%s", (line, warning) => expect(load(BASE + line).warnings).toEqual([expect.stringMatching(warning)]));

  test("tuning for the JVM is listed apart, and switches that are off pass in silence", () => {
    const off = "multiAddress.enabled=false\nssl.crl=false\nobserverMasterPort=0\nsslQuorum=false\nfips-mode=false";
    expect(load(`${BASE}${off}\nnio.numWorkerThreads=4`)).toMatchObject({
      warnings: [],
      ignored: [expect.stringContaining(`${FILE}: nio.numWorkerThreads: has no meaning here`)],
    });
  });
});

describe("refusals", () => {
  test.each([
    ["tickTime=2000 # ms", "tickTime: a # after a value"],
    ["dataDir=/d # here", "dataDir: a # after a value"],
    ['dataDir="/d"', "dataDir: quotes"],
    ["dataDir=C:\\temp\\new", "dataDir: .* control character"],
    ["dataDir=", "dataDir: is not set"],
    ["dataDir=/none\ndatadir.autocreate=false", "dataDir: /none does not exist"],
    ["tickTime=0", "tickTime: .* is not from 1"],
    ["tickTime=2,000", "tickTime: .* not a whole number"],
    ["clientPort=65536", "clientPort: .* is not from 0 to 65535"],
    ["clientPortAddress=a b", "clientPortAddress: .* not a host"],
    ["secureClientPortAddress=a", "secureClientPortAddress: is set, but secureClientPort is not"],
    ["minSessionTimeout=9\nmaxSessionTimeout=8", "minSessionTimeout: 9 is above"],
    ["electionAlg=0", "electionAlg: only 3"],
    ["peerType=voter", "peerType: .* not one of"],
    ["standaloneEnabled=false", "standaloneEnabled: false needs"],
    ["server.1=a:1:2\nserver.2=b:1:2:observer", "server.N: observers need"],
    ["server.1=a:1:2;2182", "clientPort: .* differs"],
    ["server.1=a:1:2|b:1:2", "server.1: .*multiAddress"],
    [SERVERS, "initLimit: is not set"],
    [`dynamicConfigFile=/conf/members\n${SERVERS}`, "server.1: with dynamicConfigFile set"],
    ["dynamicConfigFile=/none", "dynamicConfigFile: there is no file /none"],
    ["enforce.auth.enabled=yes", "enforce.auth.enabled: .* neither true nor false"],
    ["enforce.auth.enabled=true", "enforce.auth.schemes: is not set"],
    ["sessionRequireClientSASLAuth=true", "sessionRequireClientSASLAuth: .*add authProvider.sasl="],
    ["authProvider.1=com.example.Ldap", "authProvider.1: .* is not supported"],
    ["quorum.auth.learnerRequireSasl=true", "quorum.auth.learnerRequireSasl: needs"],
    ["quorum.auth.enableSasl=true\nquorum.auth.serverRequireSasl=true", "quorum.auth.serverRequireSasl: needs"],
    ["backup.keep=3", "backup.keep: no backup is taken without backup.dir"],
    ["sessionSecret=", "sessionSecret: is empty"],
    ["DigestAuthenticationProvider.digestAlg=ROT13", "DigestAuthenticationProvider.digestAlg: .* not a known hash"],
    ["sslQuorum=true", "ssl.quorum.keyStore.location: is not set"],
    [`${TLS}ssl.keyStore.type=BCFKS`, "ssl.keyStore.type: .* not one of"],
    [`${TLS}ssl.trustStore.location=/t`, "ssl.trustStore.type: is not set"],
    [`${TLS}ssl.enabledProtocols=TLSv1.1`, "ssl.enabledProtocols: lists neither"],
    [`${TLS}javax.net.ssl.trustStore=/t`, "ssl.trustStore.location: is not set"],
    ["admin.commandURL=/", "admin.commandURL: .* not a path"],
    ["admin.forceHttps=true", "ssl.quorum.keyStore.location: is not set"],
    ["admin.needClientAuth=true", "admin.needClientAuth: keeps nobody out"],
    ["metricsProvider.ssl.keyStore.location=/k.pem", "metricsProvider.ssl.keyStore.location: encrypts nothing"],
    ["metricsProvider.httpsPort=7\nmetricsProvider.ssl.keyStore.location=/k.pem", ".*need.client.auth=false"],
  ])("%j", (lines, message) => expect(refusal(BASE + lines)).toMatch(new RegExp(`^${FILE}: ${message}`)));

  test.each(
    `multiAddress.enabled=true observerMasterPort=2191 oraclePath=/o
    ssl.crl=true ssl.quorum.ocsp=true ssl.context.supplier.class=a.B ssl.authProvider=mine
    audit.impl.class=a.B emulate353TTLNodes=true fips-mode=true`.split(/\s+/),
  )("%s", (line) => expect(refusal(BASE + line)).toContain(`${FILE}: ${line.split("=")[0]}: is not supported`));

  test.each([
    ["server.1=a:2888:3888", "server.1=d:2888:3888"],
    ["server.1=a:2888:3888", "server.01=d:2888:3888"],
    ["group.1=1:2", "group.1=3"],
    ["weight.1=1", "weight.+1=0"],
  ])("%s and then %s", (first, second) => {
    const lines = `${first}\r\n# A comment\r\n${second}\r\n${SERVERS}`;
    const complaint = `${first.split("=")[0]}: it is listed twice: line 1 has "${first}", and line 3 has "${second}"`;
    expect(refusal(lines + BASE + LIMITS)).toBe(`${FILE}: ${complaint}`);
    expect(refusal(DYNAMIC, { files: { "/conf/members": lines } })).toBe(`/conf/members: ${complaint}`);
  });

  test("a key that must be set is an error that points at the slip", () => {
    expect(refusal("dataDir=/data\nclientport=2181")).toMatch(/clientPort: is not set.*"clientport"/);
    expect(refusal("DATADIR=/data\nclientPort=2181")).toMatch(/dataDir: is not set.*"DATADIR"/);
  });

  test("a file that is missing, in UTF-16 or too large", () => {
    expect(refusal(undefined)).toBe(`${FILE}: there is no such file`);
    expect(refusal(Buffer.from(`\ufeff${BASE}`, "utf16le"))).toContain("save it as UTF-8");
    expect(refusal(BASE + "#".repeat(1 << 20))).toContain("is over 1048576 bytes");
  });

  test.each([
    [undefined, "there is no such file"],
    ["\n", "it is empty"],
    ["one", '"one" is not a server id'],
    ["4", `it holds 4, but ${FILE} has no server.4`],
  ])("myid %j", (myid, cause) => {
    expect(refusal(ENSEMBLE, { files: { "/data/myid": myid } })).toContain(`/data/myid: ${cause}`);
  });

  test("no message shows a secret", () => {
    const messages = [
      refusal(`${BASE}tickTime=2000\\\nssl.keyStore.password=hunter2`),
      refusal(`${BASE}server.1=a:1:2 sessionSecret=hunter2`),
      refusal(BASE, flags("-Xmx1g '-Dzookeeper.ssl.keyStore.password=hunter2'")),
      ...load(`${BASE}ssl.keystore.password=hunter2\nsessionSecret=abc\nhunter2==\n`).warnings,
    ];
    expect(messages).toHaveLength(5);
    expect(messages.join()).not.toContain("hunter2");
  });
});

describe("ensembles", () => {
  const WITHOUT_PORT = `dataDir=/data\n${LIMITS}`;

  test.each([
    ["server.1=a:2888:3888;2182", { host: "", port: 2182 }],
    ["server.1=a:2888:3888:participant;127.0.0.1:12181", { host: "127.0.0.1", port: 12181 }],
    ["server.1=[::]:2888:3888;[::1]:2182", { host: "::1", port: 2182 }],
    ["server.1=0.0.0.0:2888:3888;2182\nclientPort=2182", { host: "", port: 2182 }],
    [
      "server.1=a:2888:3888;127.0.0.1:2182\nclientPort=2182\nclientPortAddress=localhost",
      { host: "127.0.0.1", port: 2182 },
    ],
  ])("the client address of %j", (lines, address) => {
    expect(configOf(WITHOUT_PORT + SERVERS.replace(/.*\n/, "") + lines).clientAddress).toEqual(address);
  });

  test("a secure port alone is enough", () => {
    expect(configOf(WITHOUT_PORT + SERVERS + TLS)).toMatchObject({
      clientAddress: undefined,
      secureClientAddress: { port: 2281 },
    });
  });

  test("one server stands alone, with no need of myid, unless standaloneEnabled is false", () => {
    const text = `${WITHOUT_PORT}server.7=a:2888:3888;2182\n`;
    expect(configOf(text, { files: { "/data/myid": undefined } })).toMatchObject({
      serverId: 1,
      membership: undefined,
      clientAddress: { port: 2182 },
    });
    expect(configOf(`${text}standaloneEnabled=false`, { files: { "/data/myid": "7" } }).membership.voters).toEqual([7]);
  });

  test("groups, weights and a version", () => {
    const { membership } = configOf(`${ENSEMBLE}group.1=1:2:3\nweight.1=3\nversion=1f`);
    expect([membership.isQuorum([1]), membership.isQuorum([2, 3]), membership.version]).toEqual([true, false, 31n]);
  });

  test("the server's own line decides its role", () => {
    const { config, warnings } = load(`${ENSEMBLE}peerType=observer`);
    expect(config.membership.isVoter(1)).toBe(true);
    expect(warnings).toEqual([`${FILE}: peerType: is ignored: server.1 says participant`]);
  });

  test("a dynamic file has its version in its name, and a pending change lies beside zoo.cfg", () => {
    const next = `${SERVERS}server.4=d:1:2\nversion=100000009`;
    const files = { "/conf/members.100000004": `\ufeff${SERVERS}`, [`${FILE}.dynamic.next`]: next };
    expect(configOf(`${DYNAMIC}.100000004`, { files })).toMatchObject({
      membership: { version: 0x100000004n, voters: [1, 2, 3] },
      proposedMembership: { version: 0x100000009n, voters: [1, 2, 3, 4] },
    });
    expect(configOf(DYNAMIC, { files: { "/conf/members": SERVERS } }).membership.version).toBe(0n);
  });

  test.each([
    ["", "server.N: it lists no server"],
    [`${SERVERS}version=1`, "version: it belongs at the end of the file's name"],
    [`${SERVERS}tickTime=1`, "tickTime: only server.N"],
  ])("a bad dynamic file %j", (text, cause) => {
    expect(refusal(DYNAMIC, { files: { "/conf/members": text } })).toContain(`/conf/members: ${cause}`);
  });

  test("TTL nodes need an id below 255", () => {
    const text = `${ENSEMBLE}server.255=d:1:2\nextendedTypesEnabled=true`;
    expect(refusal(text, { files: { "/data/myid": "255" } })).toContain("extendedTypesEnabled: needs a myid");
  });
});
