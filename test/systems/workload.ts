import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect } from "vitest";
import { CHECKOUT, run, scratchDirectory } from "../support/run.ts";
import { startJava } from "./daemons.ts";

/** Starts a subclass of Workload.java, which writes through the system's own client until the test ends. */
export async function startWorkload(main: string, classpath: string, flags: string[], args: string[] = []) {
  const classes = scratchDirectory();
  const sources = ["Workload", main].map((name) => join(CHECKOUT, `test/systems/${name}.java`));
  expect(await run("javac", ["-proc:none", "-cp", classpath, "-d", classes, ...sources])).toMatchObject({ code: 0 });
  const daemon = startJava(main, `${classes}:${classpath}`, [...flags, main, ...args]);
  const lines = createInterface(daemon.child.stdout)[Symbol.asyncIterator]();

  /** Ask one thing at a time. */
  async function ask(command: string, argument: string | number = "") {
    daemon.child.stdin.write(`${command} ${argument}\n`);
    for (let line = await lines.next(); !line.done; line = await lines.next()) {
      if (line.value.startsWith("answer ")) return Number(line.value.split(" ")[1]);
    }
    await daemon.ended;
    throw new Error(`${main} ended at "${command}", and its log ends:\n${daemon.log().slice(-4000)}`);
  }

  await ask("write", 1);
  return {
    daemon,
    ask,
    /** Reads back every record that was acknowledged. */
    async verify() {
      const records = await ask("verify");
      expect(records).toBeGreaterThan(0);
      console.info(`${main} read back ${records} records`);
    },
  };
}
