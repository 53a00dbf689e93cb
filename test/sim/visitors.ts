import { hex } from "../../src/base/zxid.ts";
import { Op } from "../../src/protocol/codes.ts";
import { writeConnectRequest } from "../../src/protocol/handshake.ts";
import { Writer } from "../../src/protocol/jute.ts";
import { type Request, writeRequest } from "../../src/protocol/requests.ts";
import { OPEN_ACL } from "./checks/access.ts";
import { SimClock } from "./clock.ts";
import type { Machine } from "./machine.ts";
import type { SimHost } from "./network.ts";
import type { SimRandom } from "./random.ts";
import { CLIENT_PORT, FAULTY_CLIENT } from "./setup.ts";
import { check } from "./timeline.ts";
import type { World } from "./world.ts";

const VISITS = 4;
const WITHIN_MS = 4000;
const STRAY_PATH = "/stray";

function frame(writeBody: (out: Writer) => void): Buffer {
  const out = new Writer();
  const start = out.beginSized();
  writeBody(out);
  return out.endSized(start).written();
}

function framed(request: Request): Buffer {
  return frame((out) => writeRequest(out.int(1).int(request.op), request));
}

function handshake(sessionId = 0n): Buffer {
  const request = { sessionId, password: Buffer.alloc(16), timeoutMs: 400, readOnly: false, lastZxidSeen: 0n };
  return frame((out) => writeConnectRequest(out, request));
}

/** Each is the last thing that a server takes from a connection. */
const MISTAKES: Readonly<Record<string, readonly Buffer[]>> = {
  "a four-letter word": [Buffer.from("ruok")],
  "a wrong password": [handshake(1n)],
  "a write that is cut short": [handshake(), frame((out) => out.int(1).int(Op.setData).string("/a"))],
  "a read that is cut short": [handshake(), frame((out) => out.int(1).int(Op.getData).int(9))],
  "a frame over the limit": [handshake(), new Writer().int(2 ** 30).written()],
  "an unknown opcode": [handshake(), frame((out) => out.int(1).int(999))],
  "an unknown scheme": [handshake(), framed({ op: Op.auth, scheme: "none", credential: null })],
};

/** Those who come by now and then: a client with a bug, and a backup. */
export class Visitors {
  private readonly random: SimRandom;
  private readonly host: SimHost;

  constructor(private readonly world: World) {
    this.random = world.random.fork();
    this.host = world.network.addHost(FAULTY_CLIENT, new SimClock(world.scheduler));
    for (let left = VISITS; left > 0; left--) {
      world.scheduler.after(this.random.between(0, WITHIN_MS), () => {
        const machine = this.random.pick(world.machines);
        if (this.random.chance(0.7)) this.blunder(machine);
        else machine.clock.after(0, () => this.backUp(machine));
      });
    }
  }

  /** The write that follows the mistake must never be made, and no other client may notice. */
  private blunder({ name }: Machine): void {
    const { proposals, timeline } = this.world;
    const [mistake, bytes] = this.random.pick(Object.entries(MISTAKES));
    const write = framed({ op: Op.create, path: STRAY_PATH, data: Buffer.alloc(0), acl: OPEN_ACL, flags: 0 });
    const judge = (): void =>
      check(!proposals.last.step.nodes.has(STRAY_PATH), "bad input", () => `${name} goes on after ${mistake}`);
    this.host.dial({ host: name, port: CLIENT_PORT }, 300, (stream) => {
      if (stream instanceof Error) return;
      timeline.count("faults", "faulty client");
      stream.attach({ onData: judge, onDrain: () => undefined, onClose: judge });
      stream.write(Buffer.concat([...bytes, write]));
    });
  }

  private backUp({ name, replica }: Machine): void {
    const { proposals, timeline } = this.world;
    const before = proposals.last;
    replica?.freezeCommitted((state) => {
      if (state instanceof Error) return;
      state.close();
      timeline.count("work", "backups begun");
      const entry = proposals.entryOf(state.zxid, name);
      check(proposals.isCommitted(entry) && entry.index >= before.index, "backups", () => {
        return `${name} backs up ${hex(entry.zxid)}, which is not committed or lacks ${hex(before.zxid)}`;
      });
    });
  }
}
