/** The client's CPU for each kind of call, beside node-zookeeper-client's, on one server. Arguments pick rows. */

import { fork } from "node:child_process";
import { on } from "node:events";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { projectWith } from "../packed.ts";
import { numberText } from "../results.ts";
import { Rig } from "../rig.ts";
import { ZabraServer } from "../servers.ts";

const PEER = "node-zookeeper-client@1.1.3";

const { scratch } = projectWith(PEER);
const program = join(scratch, "calls.mjs");
copyFileSync(new URL("calls.mjs", import.meta.url), program);
const rig = new Rig("zabra", (plan) => new ZabraServer(plan), scratch, { warmup: 0, seconds: 0, repeats: 1 });

await rig.withEnsemble({ servers: 1 }, async (ensemble) => {
  const { leader } = await ensemble.settle();
  const start = (name: string) => {
    const child = fork(program, [name, leader.address], { execArgv: [] });
    const answers = on(child, "message");
    child.on("exit", (status) => status && answers.throw?.(new Error(`the program failed with ${name}`)));
    const next = async () => (await answers.next()).value[0];
    const measure = (row: string): Promise<number | null> => {
      child.send(row);
      return next();
    };
    return { child, next, measure };
  };
  const [peer, ours] = [start("peer"), start("zabra")];
  try {
    const [, rows]: string[][] = await Promise.all([peer.next(), ours.next()]);
    const wanted = process.argv.slice(2);
    console.log(`| Microseconds of CPU | ${PEER} | Zabra | Ratio |\n| --- | ---: | ---: | ---: |`);
    for (const row of rows ?? []) {
      if (wanted.length > 0 && !wanted.some((word) => row.includes(word))) continue;
      const [theirs, own] = [await peer.measure(row), await ours.measure(row)];
      const cells = [theirs, own, theirs && own && own / theirs].map((figure) => (figure ? numberText(figure) : ""));
      console.log(`| ${[row, ...cells].join(" | ")} |`);
    }
  } finally {
    for (const { child } of [peer, ours]) child.kill();
  }
});
