import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { FatalError, messageOf } from "../../base/assert.ts";
import { addressText, parseConnectString } from "../../client/connect-string.ts";
import { addClientOptions, type ClientOptions, connectOptionsOf } from "../common/remote.ts";
import { printable } from "../shell/format.ts";
import { ShellSession } from "../shell/session.ts";
import { Shell } from "../shell/shell.ts";
import { timelineOf } from "./timeline.ts";
import { Witness } from "./witness.ts";

/** After the reply, for the members that the quorum did not need. */
const STRAGGLER_WAIT_MS = 2000;

/** The shell's commands that make exactly one txn. */
const WRITES = ["create", "set", "delete", "setAcl"];

interface TraceOptions extends ClientOptions {
  readonly server: string;
}

export function define(command: Command): void {
  command
    .argument("<write...>", `a command of \`zabra cli\`: ${WRITES.join(", ")}`)
    .option("--server <host:port,...>", "the members' client addresses; the write goes to the first", "localhost:2181")
    .passThroughOptions();
  addClientOptions(command).action(trace);
}

async function trace(words: string[], { server, ...client }: TraceOptions): Promise<void> {
  if (!WRITES.includes(words[0] ?? "")) throw new FatalError(`trace takes one write: ${WRITES.join(", ")}`);
  const options = await connectOptionsOf(client);
  const said: string[] = [];
  const session = new ShellSession(server, options, false, { interactive: false, write: (_, line) => said.push(line) });
  const shell = new Shell(session);
  let witnesses: Witness[] = [];
  try {
    const { addresses, chroot } = parseConnectString(server);
    const [address = ""] = addresses.map(addressText);
    await session.connect(address + chroot);
    witnesses = addresses.map((each) => new Witness(each, options.tls));
    await Promise.all(witnesses.map((witness) => witness.arm(session.zk)));

    const sentMs = performance.now();
    await shell.runWords(words);
    const call = { command: words.join(" "), address, sentMs, answeredMs: performance.now(), answer: said[0] ?? "OK" };
    const followers = witnesses.filter(({ mode }) => mode === "follower").length;
    await Promise.race([
      Promise.all(witnesses.map((witness) => witness.listen(() => hasSeenAll(witness, followers)))),
      sleep(STRAGGLER_WAIT_MS, undefined, { ref: false }),
    ]);
    console.log(printable(timelineOf(call, witnesses)));
    process.exitCode = shell.exitCode;
  } catch (error) {
    throw new FatalError(messageOf(error));
  } finally {
    for (const witness of witnesses) witness.close();
    await session.close();
  }
}

function hasSeenAll({ events, mode }: Witness, followers: number): boolean {
  const count = (step: string): number => events.filter((event) => event.step === step).length;
  if (count("applied") === 0) return mode === "looking";
  return mode === "observer" || (count("acknowledged") > 0 && (mode !== "leader" || count("ackReceived") >= followers));
}
