import { deepStrictEqual, equal, match, ok } from "node:assert";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { Readable } from "node:stream";
import { FatalError } from "../../src/base/assert.ts";
import { withFile } from "../../src/base/files.ts";
import { endLine, headerLine, nodeLine, nodeOf } from "../../src/cli/exports/format.ts";
import { readExport } from "../../src/cli/exports/reader.ts";
import { parseJaas } from "../../src/core/auth/jaas.ts";
import { passwordsOf, sectionOf } from "../../src/core/auth/login-sections.ts";
import { LOG_HEADER, writeRecord } from "../../src/core/storage/log/format.ts";
import { LogReader } from "../../src/core/storage/log/reader.ts";
import { compress } from "../../src/core/storage/snapshot/compression.ts";
import { snapshotSlices } from "../../src/core/storage/snapshot/format.ts";
import { parseStore } from "../../src/node/ports/store-formats.ts";
import { Reader, Writer } from "../../src/protocol/jute.ts";
import { makeAuthority, makeCertificate } from "../support/certificates.ts";
import type { Input } from "./mutate.ts";
import { record, Server, STANDALONE } from "./server.ts";

export interface Target {
  /** How many inputs it gets by default. */
  runs: number;
  /** It may write files in the working directory. */
  seeds(): Input[];
  /** Throws unless the input ends in a result or a clear error. */
  run(input: Input): unknown;
}

const LOG = "/data/version-2/log.1";
const PASSWORD = "sesame";
const standalones = () => [1, 2, 3, 4, 5, 6].map((seed) => record({ seed, id: STANDALONE }));
const linesOf = (lines: string[]) => lines.map((line) => Buffer.from(line));

/** Whether `action` ends in an error that is meant for the operator. It throws any other. */
function isRefused(action: () => unknown) {
  try {
    action();
    return false;
  } catch (error) {
    if (error instanceof FatalError) return true;
    throw error;
  }
}

function member(id: number, lateness: boolean[]): Target {
  return {
    runs: 4000,
    seeds: () =>
      [0, 1, undefined].flatMap((featuresVersion) =>
        lateness.map((isLate) => {
          const { input, server } = record({ seed: 1, id, featuresVersion, isLate });
          const again = new Server(id);
          again.play(input);
          ok(again.replica.tree.lastZxid >= server.replica.tree.lastZxid, "the recording does not replay");
          return input;
        }),
      ),
    run: (input) => new Server(id).play(input),
  };
}

/** A server that takes the file must also run on it, expire its sessions, and take what it has written then. */
function openWith(path: string, bytes: Buffer) {
  const server = new Server(STANDALONE, undefined, { snapCount: 2, "snapshot.trust.empty": true });
  server.disk.writeFile(path, bytes);
  if (isRefused(() => server.start())) return;
  server.clock.scheduler.runFor(1000);
  server.start();
}

export const TARGETS: Record<string, Target> = {
  client: {
    runs: 8000,
    seeds: () => standalones().map(({ input }) => input),
    run(input) {
      const server = new Server(STANDALONE);
      server.play(input);
      const { digest } = server.replica.tree;
      server.start();
      equal(server.replica.tree.digest, digest, "the log does not give the same tree");
    },
  },
  leader: member(3, [false]),
  follower: member(1, [false, true]),

  /** One record is a whole file, and more are its txns. */
  log: {
    runs: 8000,
    seeds: () =>
      standalones().flatMap(({ server: { disk } }) => {
        const txns: Input = [];
        withFile(disk, LOG, "read", (file) => {
          const reader = new LogReader(file, LOG);
          for (let txn = reader.next(); txn; txn = reader.next()) txns.push(txn.copyOfRest());
        });
        return [txns, [disk.readFile(LOG)]];
      }),
    run(input) {
      const out = new Writer().raw(LOG_HEADER);
      for (const txn of input) writeRecord(out, new Reader(txn));
      openWith(LOG, input.length === 1 ? input[0] : out.written());
    },
  },

  snapshot: {
    runs: 8000,
    seeds: () =>
      standalones().map(({ server }, index) => {
        const slices = snapshotSlices(server.replica.tree.freeze(), index % 2 ? "digest" : "none", 1);
        const plain = Array.from(slices, (slice) => Buffer.from(slice));
        return index < 4 ? plain : [compress(index === 4 ? "gz" : "snappy", Buffer.concat(plain), true)];
      }),
    run: (input) => openWith("/data/version-2/snapshot.20", Buffer.concat(input)),
  },

  jaas: {
    runs: 30_000,
    seeds: () => [
      linesOf([
        "/* Servers */ Server {\n",
        `  org.apache.zookeeper.server.auth.DigestLoginModule required user_ann="a\\"b\\101\\n" user_bob='c';\n`,
        '  com.sun.security.auth.module.Krb5LoginModule optional useKeyTab=true principal="zk/h@R"; // A remark\r\n',
        "};\n",
        'Client { Module sufficient username="ann" password="x"; };',
      ]),
    ],
    run: (input) =>
      isRefused(() => passwordsOf(sectionOf(parseJaas(`${Buffer.concat(input)}`, "jaas"), "Server", "jaas"))),
  },

  store: {
    runs: 6000,
    seeds() {
      const root = makeAuthority("Root");
      const own = makeCertificate("server", { issuer: root });
      writeFileSync("pem", own.key + own.cert + root.cert);
      const make = (line: string) => execFileSync(line.split(" ")[0], line.split(" ").slice(1), { stdio: "pipe" });
      const pkcs12 = `openssl pkcs12 -export -in pem -passout pass:${PASSWORD} -iter 1`;
      make(`${pkcs12} -out locked`);
      make(`${pkcs12} -out open -nomac -certpbe NONE -keypbe NONE`);
      const passwords = `-srcstorepass ${PASSWORD} -deststorepass ${PASSWORD}`;
      make(`keytool -importkeystore -srckeystore locked -destkeystore jks -deststoretype JKS ${passwords}`);
      return ["pem", "locked", "open", "jks"].map((name) => [readFileSync(name)]);
    },
    run: (input) => isRefused(() => parseStore(Buffer.concat(input), PASSWORD, "key")),
  },

  export: {
    runs: 30_000,
    seeds() {
      const acl = ["world:anyone:cdrwa", "digest:ann:hash:r"];
      const nodes = [
        { path: "/", data: null, acl },
        { path: "/a", data: "é\n", acl, kind: "container", nextSequence: 7 },
        { path: "/a/b", base64: "/w==", acl, kind: "ttl", ttlMs: 5 },
        { path: "/c", data: "", acl, kind: "ephemeral" },
      ];
      const bodies = [nodes.map((node) => nodeLine(nodeOf(node))), nodes.map((node) => `${JSON.stringify(node)}\r\n`)];
      return bodies.map((lines) => linesOf([headerLine({ root: "/" }), ...lines, endLine(nodes.length)]));
    },
    async run(input) {
      try {
        for await (const nodes of readExport(Readable.from(input), "export")) {
          for (const node of nodes) deepStrictEqual(nodeOf(JSON.parse(nodeLine(node))), node);
        }
      } catch (error) {
        if (!(error instanceof FatalError)) throw error;
        match(error.message, /^export, line \d+: /);
      }
    },
  },
};
