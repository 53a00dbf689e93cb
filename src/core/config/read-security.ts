import { getHashes } from "node:crypto";
import { extname } from "node:path";
import type { StoreSettings, StoreType, TlsSettings } from "./security-settings.ts";
import { Settings, shown } from "./settings.ts";

const PROTOCOLS = ["TLSv1.2", "TLSv1.3"] as const;
const STORE_TYPES: Readonly<Record<string, StoreType>> = { ".jks": "JKS", ".pem": "PEM", ".p12": "PKCS12" };
const PROVIDER_SCHEMES = new Map(
  ["SASL", "X509", "IP", "Digest", "Ensemble"].map((name) => [
    `org.apache.zookeeper.server.auth.${name}AuthenticationProvider`,
    name.toLowerCase(),
  ]),
);

const CLIENT_TLS: TlsSettings = {
  keyStore: undefined,
  trustStore: undefined,
  protocols: PROTOCOLS,
  cipherSuites: undefined,
  clientAuth: "need",
  verifyServerHostname: true,
  verifyClientHostname: false,
  allowReverseDnsLookup: false,
  handshakeDetectionTimeoutMs: 5000,
  portUnification: false,
  reload: false,
};
const QUORUM_TLS: TlsSettings = { ...CLIENT_TLS, verifyClientHostname: true, allowReverseDnsLookup: true };

/** A setting is declared once, where it is read. */
export type SecuritySettings = Readonly<ReturnType<typeof readSecurity>>;

/** ZooKeeper's defaults, under which everything is open. */
export function defaultSecurity(overrides: Partial<SecuritySettings> = {}): SecuritySettings {
  return { ...readSecurity(new Settings("", "/")), ...overrides };
}

export function readSecurity(settings: Settings) {
  const sslQuorum = settings.boolean("sslQuorum") ?? false;
  const peerUnification = settings.boolean("portUnification") ?? false;
  const clientUnification = settings.boolean("client.portUnification") ?? false;
  const hasClientTls = settings.has("secureClientPort") || clientUnification;
  const schemes = readSchemes(settings, hasClientTls);
  // Java takes a URL here too, and a second "=" to mean that no other file counts.
  const jaasFile = settings.text("java.security.auth.login.config")?.replace(/^=?(file:)?/, "");
  return {
    clientTls: {
      ...(hasClientTls ? readTls(settings, "ssl", CLIENT_TLS) : CLIENT_TLS),
      portUnification: clientUnification,
      reload: settings.boolean("client.certReload") ?? false,
    },
    quorumTls: {
      ...(sslQuorum || peerUnification ? readTls(settings, "ssl.quorum", QUORUM_TLS) : QUORUM_TLS),
      portUnification: peerUnification,
      reload: settings.boolean("sslQuorumReloadCertFiles") ?? false,
    },
    /** Set if the admin port takes HTTPS, for which it has the stores of `ssl.quorum.*`. */
    adminTls: readAdminTls(settings),
    metricsTls: readMetricsTls(settings),
    /** Peers are dialled over TLS, and must use it unless `quorumTls.portUnification` is on. */
    sslQuorum,
    /** `-Djava.security.auth.login.config`, as an absolute path. */
    jaasFile: jaasFile && settings.absolute(jaasFile),
    /** The JAAS section with the clients' passwords: `sasl.serverconfig`. */
    saslServerContext: settings.text("sasl.serverconfig") ?? "Server",
    /** `superUser` and every `superUser.*`. */
    saslSuperUsers: settings.keys(/^superUser($|\.)/).flatMap((key) => settings.text(key) ?? []),
    /** `letAnySaslUserDoX`: an ACL entry for this `sasl` id lets in everyone who has logged in with SASL. */
    anySaslUser: settings.text("letAnySaslUserDoX"),
    /** The SASL password of the user `super`. */
    saslSuperPassword: settings.text("SASLAuthenticationProvider.superPassword"),
    allowSaslFailedClients: settings.boolean("allowSaslFailedClients") ?? false,
    quorumSasl: readQuorumSasl(settings),
    kerberos: readKerberos(settings),
    /** The schemes in force: `ip`, `digest` unless turned off, `x509` with client TLS, and those of `authProvider.*`. */
    schemes,
    /** A client needs an identity in one of these: `enforce.auth.*` or `sessionRequireClientSASLAuth`. Empty admits all. */
    requiredSchemes: readRequiredSchemes(settings, schemes),
    /** Only operators are served until a user has a grant. Without it, that begins with the first user. */
    requireGrants: settings.boolean("requireGrants") ?? false,
    /** For the `digest` scheme, as node:crypto names it. */
    digestAlgorithm: readDigestAlgorithm(settings),
    x509SuperUser: settings.text("X509AuthenticationProvider.superUser"),
    /** `ensembleAuthName`: what a client may claim in the `ensemble` scheme. */
    ensembleNames: settings.list("ensembleAuthName"),
  };
}

/** `prefix` is `ssl` or `ssl.quorum`. A client may do without a key of its own. */
export function readTls(settings: Settings, prefix: string, usual: TlsSettings, needsKey = true): TlsSettings {
  const keyStore = readStore(settings, `${prefix}.keyStore`);
  if (needsKey && !keyStore) settings.missing(`${prefix}.keyStore.location`, ", and TLS needs the server's key");
  const trustStore = readStore(settings, `${prefix}.trustStore`);
  if (!trustStore && settings.has("javax.net.ssl.trustStore")) {
    settings.missing(`${prefix}.trustStore.location`, ", and javax.net.ssl.trustStore is not read in its place");
  }
  const cipherSuites = settings.list(`${prefix}.ciphersuites`);
  const verifies = settings.boolean(`${prefix}.hostnameVerification`) ?? usual.verifyServerHostname;
  const verifiesClients = settings.boolean(`${prefix}.clientHostnameVerification`) ?? usual.verifyClientHostname;
  return {
    ...usual,
    keyStore,
    trustStore,
    protocols: readProtocols(settings, prefix),
    cipherSuites: cipherSuites.length > 0 ? cipherSuites : undefined,
    clientAuth: settings.choice(`${prefix}.clientAuth`, ["none", "want", "need"]) ?? usual.clientAuth,
    verifyServerHostname: verifies,
    verifyClientHostname: verifies && verifiesClients,
    allowReverseDnsLookup: settings.boolean(`${prefix}.allowReverseDnsLookup`) ?? usual.allowReverseDnsLookup,
    handshakeDetectionTimeoutMs:
      settings.integer(`${prefix}.handshakeDetectionTimeoutMillis`, 1) ?? usual.handshakeDetectionTimeoutMs,
  };
}

/** What the HTTP ports have in common: no client's host is checked, and a certificate is asked for only if it counts. */
function httpsSettings(
  settings: Settings,
  prefix: string,
  clientAuth: TlsSettings["clientAuth"],
  hint: string,
): TlsSettings {
  const keyStore = readStore(settings, `${prefix}.keyStore`);
  if (!keyStore) settings.missing(`${prefix}.keyStore.location`, ", and HTTPS needs the server's key");
  const trustStore = clientAuth === "none" ? undefined : readStore(settings, `${prefix}.trustStore`);
  if (clientAuth === "need" && !trustStore) settings.missing(`${prefix}.trustStore.location`, `, and ${hint}`);
  const cipherSuites = settings.list(`${prefix}.ciphersuites`);
  return {
    ...CLIENT_TLS,
    keyStore,
    trustStore,
    clientAuth: trustStore ? clientAuth : "none",
    protocols: readProtocols(settings, prefix),
    cipherSuites: cipherSuites.length > 0 ? cipherSuites : undefined,
  };
}

function readAdminTls(settings: Settings): TlsSettings | undefined {
  const isForced = settings.boolean("admin.forceHttps") ?? false;
  const isUnified = settings.boolean("admin.portUnification") ?? false;
  const needsCertificate = settings.boolean("admin.needClientAuth") ?? false;
  if (settings.boolean("admin.enableServer") === false) return undefined;
  if (needsCertificate && !isForced) {
    const cause = "keeps nobody out without admin.forceHttps=true";
    if (!isUnified) settings.fail("admin.needClientAuth", cause);
    settings.warn("admin.needClientAuth", `${cause}, since plain HTTP is served too`);
  }
  if (!isForced && !isUnified) return undefined;
  return {
    ...httpsSettings(settings, "ssl.quorum", needsCertificate ? "need" : "none", "admin.needClientAuth needs it"),
    portUnification: !isForced,
    reload: settings.boolean("sslQuorumReloadCertFiles") ?? false,
  };
}

/** `metricsProvider.httpsPort` and `metricsProvider.ssl.*`, as ZooKeeper 3.10 names them. */
function readMetricsTls(settings: Settings) {
  const prefix = "metricsProvider.ssl";
  const port = settings.port("metricsProvider.httpsPort");
  if (port === undefined) {
    const [stray] = settings.keys(/^metricsProvider\.ssl\./);
    return stray === undefined ? undefined : settings.fail(stray, "encrypts nothing without metricsProvider.httpsPort");
  }
  const isOn = (key: string): boolean => settings.boolean(`${prefix}.${key}.client.auth`) ?? true;
  const clientAuth = isOn("need") ? "need" : isOn("want") ? "want" : "none";
  const hint = `clients must show a certificate unless ${prefix}.need.client.auth=false`;
  const tls = { ...httpsSettings(settings, prefix, clientAuth, hint), reload: true };
  return { port, tls, keepsPlainPort: settings.has("metricsProvider.httpPort") };
}

function readStore(settings: Settings, key: string): StoreSettings | undefined {
  const path = settings.path(`${key}.location`);
  if (path === undefined) return undefined;
  const type =
    settings.choice(`${key}.type`, Object.values(STORE_TYPES)) ??
    STORE_TYPES[extname(path).toLowerCase()] ??
    settings.missing(`${key}.type`, `, and ${path} does not end in .jks, .pem or .p12`);
  const password = settings.text(`${key}.password`) ?? "";
  return { key, path, type, password, passwordPath: settings.path(`${key}.passwordPath`) };
}

function readProtocols(settings: Settings, prefix: string): TlsSettings["protocols"] {
  const key = `${prefix}.enabledProtocols`;
  const listed = settings.list(key);
  if (listed.length === 0) {
    return settings.choice(`${prefix}.protocol`, ["TLS", ...PROTOCOLS]) === "TLSv1.2" ? ["TLSv1.2"] : PROTOCOLS;
  }
  const protocols = PROTOCOLS.filter((protocol) => listed.includes(protocol));
  if (protocols.length === 0) settings.fail(key, "lists neither TLSv1.2 nor TLSv1.3");
  if (protocols.length < new Set(listed).size) settings.warn(key, `only ${protocols.join(" and ")} will be offered`);
  return protocols;
}

function readSchemes(settings: Settings, hasClientTls: boolean): ReadonlySet<string> {
  const schemes = new Set(["ip"]);
  if (settings.boolean("DigestAuthenticationProvider.enabled") ?? true) schemes.add("digest");
  if (hasClientTls) schemes.add("x509");
  for (const key of settings.keys(/^authProvider\./)) {
    const name = settings.text(key) ?? "";
    schemes.add(
      PROVIDER_SCHEMES.get(name) ??
        settings.fail(key, `${shown(name)} is not supported: only ZooKeeper's own providers are built in`),
    );
  }
  return schemes;
}

function readRequiredSchemes(settings: Settings, schemes: ReadonlySet<string>): readonly string[] {
  const requiresSasl = settings.boolean("sessionRequireClientSASLAuth");
  const enforces = settings.boolean("enforce.auth.enabled");
  const key = requiresSasl ? "sessionRequireClientSASLAuth" : "enforce.auth.schemes";
  const required = requiresSasl ? ["sasl"] : settings.list(key);
  if (!requiresSasl && !enforces) {
    if (required.length > 0) settings.warn(key, "keeps nobody out without enforce.auth.enabled=true");
    return [];
  }
  if (required.length === 0) settings.missing(key, ", and enforce.auth.enabled needs it");
  for (const scheme of required.filter((scheme) => !schemes.has(scheme))) {
    const provider = [...PROVIDER_SCHEMES].find(([, provided]) => provided === scheme)?.[0];
    const hint = provider ? `; add authProvider.${scheme}=${provider}` : "";
    settings.fail(key, `no provider is set for the scheme ${shown(scheme)}${hint}`);
  }
  return required;
}

/** `quorum.auth.*`. A server that requires SASL also requires it as a learner, and either implies `enabled`. */
function readQuorumSasl(settings: Settings) {
  const enabled = settings.boolean("quorum.auth.enableSasl") ?? false;
  const learnerRequired = settings.boolean("quorum.auth.learnerRequireSasl") ?? false;
  const serverRequired = settings.boolean("quorum.auth.serverRequireSasl") ?? false;
  if (learnerRequired && !enabled) settings.fail("quorum.auth.learnerRequireSasl", "needs quorum.auth.enableSasl=true");
  if (serverRequired && !learnerRequired) {
    settings.fail("quorum.auth.serverRequireSasl", "needs quorum.auth.enableSasl and quorum.auth.learnerRequireSasl");
  }
  return {
    enabled,
    learnerRequired,
    serverRequired,
    /** Names of sections in the JAAS file. */
    learnerContext: settings.text("quorum.auth.learner.saslLoginContext") ?? "QuorumLearner",
    serverContext: settings.text("quorum.auth.server.saslLoginContext") ?? "QuorumServer",
  };
}

/** These matter only if a section of the JAAS file asks for Kerberos. */
function readKerberos(settings: Settings) {
  // ZooKeeper takes only the exact word, and reading `True` otherwise would change every id in a mixed ensemble.
  const removes = (key: string): boolean => {
    const isExact = settings.text(key) === "true";
    if (settings.boolean(key) && !isExact)
      settings.warn(key, "counts as false unless it is in lower case, as in ZooKeeper");
    return isExact;
  };
  return {
    /** `-Djava.security.krb5.conf`, as an absolute path. */
    configFile: settings.path("java.security.krb5.conf"),
    /** A flag that is set, and that gives Java the realm or the KDC in place of krb5.conf. */
    javaOnlyFlag: ["java.security.krb5.realm", "java.security.krb5.kdc"].find((key) => settings.text(key)),
    /** `security.auth_to_local`. */
    nameRules: settings.text("security.auth_to_local") ?? "DEFAULT",
    /** `kerberos.removeHostFromPrincipal` and `kerberos.removeRealmFromPrincipal`. */
    removeHost: removes("kerberos.removeHostFromPrincipal"),
    removeRealm: removes("kerberos.removeRealmFromPrincipal"),
    /** `quorum.auth.kerberos.servicePrincipal`. */
    peerPrincipal: settings.text("quorum.auth.kerberos.servicePrincipal") ?? "zkquorum/localhost",
    /** `kerberos.canonicalizeHostNames`. */
    canonicalizeHosts: settings.boolean("kerberos.canonicalizeHostNames") ?? false,
  };
}

function readDigestAlgorithm(settings: Settings): string {
  const key = "DigestAuthenticationProvider.digestAlg";
  const javaName = settings.text(key);
  if (javaName === undefined) return "sha1";
  const name = javaName.toLowerCase().replace(/^sha$/, "sha1").replace(/^sha-/, "sha").replace("/", "-");
  return getHashes().includes(name) ? name : settings.fail(key, `${shown(javaName)} is not a known hash`);
}
