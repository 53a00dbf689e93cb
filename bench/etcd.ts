/** etcd with its default settings, and as much of a client as the scenarios need. */

import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { type ClientHttp2Session, connect } from "node:http2";
import { join } from "node:path";
import { LOOPBACK } from "../src/testing/free-ports.ts";
import type { Launch, MemberPlan, Mode } from "../src/testing/member.ts";
import { Server, tiedLaunch } from "./servers.ts";

const PROGRAM = process.env.ETCD ?? "etcd";
const PROBE_TIMEOUT_MS = 2000;

export function etcdVersion(): string {
  const version = /^etcd Version: (\S+)/.exec(spawnSync(PROGRAM, ["--version"], { encoding: "utf8" }).stdout)?.[1];
  if (version) return version;
  throw new Error(
    `This scenario compares with etcd, and "${PROGRAM} --version" does not work. Install it with\n` +
      "  micromamba create -p DIRECTORY -c conda-forge etcd\n" +
      "and set ETCD=DIRECTORY/bin/etcd, or leave it out with --no-etcd.",
  );
}

export class EtcdServer extends Server {
  readonly #members: readonly Server[];

  constructor(plan: MemberPlan, members: readonly Server[]) {
    super(plan);
    this.#members = members;
  }

  override async mode(): Promise<Mode> {
    if (!this.running || this.paused) return "down";
    const metrics = await fetch(`http://${this.address}/metrics`, { signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) })
      .then((response) => response.text())
      .catch(() => undefined);
    if (metrics === undefined) return "down";
    if (/^etcd_server_is_leader 1$/m.test(metrics)) return "leader";
    return /^etcd_server_has_leader 1$/m.test(metrics) ? "follower" : "looking";
  }

  protected override launch(): Launch {
    const peerUrl = (member: Server): string => `http://${LOOPBACK}:${member.ports.quorum}`;
    const flags = {
      name: this.id,
      "data-dir": join(this.dataDir, "etcd"),
      "listen-client-urls": `http://${this.address}`,
      "advertise-client-urls": `http://${this.address}`,
      "listen-peer-urls": peerUrl(this),
      "initial-advertise-peer-urls": peerUrl(this),
      "initial-cluster": this.#members.map((member) => `${member.id}=${peerUrl(member)}`).join(","),
    };
    const words = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    // etcd takes settings from ETCD_* variables, and a proxy for its peers from others.
    return tiedLaunch([PROGRAM, ...words], { PATH: process.env.PATH });
  }
}

/** One connection in etcd's own protocol, gRPC. Like a WireClient, it never retries or reconnects. */
export class EtcdClient {
  readonly closed: Promise<void>;
  readonly #session: ClientHttp2Session;

  static async connect(server: Server): Promise<EtcdClient> {
    const client = new EtcdClient(connect(`http://${server.address}`));
    await once(client.#session, "connect");
    return client;
  }

  private constructor(session: ClientHttp2Session) {
    this.#session = session.on("error", () => session.destroy());
    this.closed = new Promise((resolve) => session.on("close", resolve));
  }

  async set(key: string, value: string): Promise<void> {
    await this.#call("/etcdserverpb.KV/Put", Buffer.concat([shortField(1, key), shortField(2, value)]));
  }

  destroy(): void {
    this.#session.destroy();
  }

  #call(method: string, message: Buffer): Promise<void> {
    const prefix = Buffer.alloc(5);
    prefix.writeUInt32BE(message.length, 1);
    return new Promise((resolve, reject) => {
      this.#session
        .request({ ":method": "POST", ":path": method, "content-type": "application/grpc", te: "trailers" })
        .on("trailers", (trailers) => trailers["grpc-status"] === "0" && resolve())
        .on("error", reject)
        .on("close", () => reject(new Error(`${method} failed`)))
        .resume()
        .end(Buffer.concat([prefix, message]));
    });
  }
}

/** A protobuf field of bytes, so few that their count is one byte. */
function shortField(number: number, text: string): Buffer {
  const bytes = Buffer.from(text);
  if (bytes.length > 127) throw new RangeError("A key or a value may have at most 127 bytes");
  return Buffer.concat([Buffer.of((number << 3) | 2, bytes.length), bytes]);
}
