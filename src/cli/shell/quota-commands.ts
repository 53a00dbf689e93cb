/** A quota is two nodes under /zookeeper/quota, which the client makes and the server then keeps up. */

import type { Client } from "../../client/client.ts";
import { ignoring } from "../../client/errors.ts";
import { listSubtree } from "../../client/subtree.ts";
import { childOf, nameOf, parentOf, pathProblem, QUOTA_LIMITS, QUOTA_ROOT, QUOTA_STATS } from "../../protocol/paths.ts";
import type { Commands } from "./command.ts";
import { CommandError, integerOf } from "./words.ts";

const NONE = -1;
const KEY_OF_FLAG = { n: "count", b: "bytes", N: "countHardLimit", B: "byteHardLimit" } as const;

type Figures = Record<string, number>;

export const QUOTA_COMMANDS: Commands = {
  setquota: {
    usage: "-n|-b|-N|-B val path",
    summary: "Limit a subtree's nodes (-n) or bytes (-b) with a warning, or with a refusal (-N, -B)",
    flags: "n= b= N= B=",
    async run({ shell: { zk }, path, flags }) {
      const home = homeOf(path);
      const wanted = figuresOf(flags, (flag) => {
        const value = integerOf(flags.get(flag), `-${flag}`) ?? NONE;
        const least = flag.toLowerCase() === "n" ? 1 : 0;
        if (value < least) throw new CommandError(`-${flag} must be ${least} or more`);
        return value;
      });
      if (flags.size === 0) throw new CommandError("setquota needs one of -n, -b, -N and -B");
      if (path.startsWith(QUOTA_ROOT)) throw new CommandError(`cannot set a quota under the path: ${QUOTA_ROOT}`);
      if (!(await zk.exists(path))) throw new CommandError(`${path} does not exist.`);
      await refuseNesting(zk, path);
      const old = await readFigures(zk, home, QUOTA_LIMITS);
      const limits = { countHardLimit: NONE, byteHardLimit: NONE, ...old, ...wanted };
      if (old) await zk.set(childOf(home, QUOTA_LIMITS), figuresText(limits));
      else await zk.create(childOf(home, QUOTA_LIMITS), figuresText(limits), { recursive: true });
      await zk.create(childOf(home, QUOTA_STATS), figuresText({ count: 0, bytes: 0 })).catch(ignoring("NodeExists"));
      const usage = (await readFigures(zk, home, QUOTA_STATS)) ?? {};
      return { text: overdrafts(limits, usage).join("\n") || undefined, json: { limits, usage } };
    },
  },
  listquota: {
    usage: "path",
    summary: "Print a subtree's quota and its use",
    async run({ shell: { zk }, path }) {
      const home = homeOf(path);
      const [limits, usage] = await Promise.all([
        readFigures(zk, home, QUOTA_LIMITS),
        readFigures(zk, home, QUOTA_STATS),
      ]);
      const note = `absolute path is ${childOf(home, QUOTA_LIMITS)}`;
      if (!limits || !usage) return { note: `${note}\nquota for ${path} does not exist.`, json: { limits: null } };
      const text = `Output quota for ${path} ${figuresText(limits)}\nOutput stat for ${path} ${figuresText(usage)}`;
      return { note, text, json: { limits, usage } };
    },
  },
  delquota: {
    usage: "[-n|-b|-N|-B] path",
    summary: "Lift one limit, or the whole quota",
    flags: "n b N B",
    async run({ shell: { zk }, path, flags }) {
      const home = homeOf(path);
      const limits = await readFigures(zk, home, QUOTA_LIMITS);
      if (!limits) return { text: `Quota does not exist for ${path}` };
      if (flags.size > 0) {
        await zk.set(childOf(home, QUOTA_LIMITS), figuresText({ ...limits, ...figuresOf(flags, () => NONE) }));
        return {};
      }
      for (const name of [QUOTA_LIMITS, QUOTA_STATS]) await zk.delete(childOf(home, name)).catch(ignoring("NoNode"));
      for (let at = home; at !== QUOTA_ROOT; at = parentOf(at)) await zk.delete(at).catch(ignoring("NotEmpty"));
      return {};
    },
  },
};

function homeOf(path: string): string {
  const problem = path === "/" ? "The root cannot have a quota" : pathProblem(path);
  if (problem) throw new CommandError(problem);
  return QUOTA_ROOT + path;
}

async function refuseNesting(zk: Client, path: string): Promise<void> {
  const home = homeOf(path);
  const below = await listSubtree(home, (at) => zk.children(at).catch(ignoring("NoNode")));
  const child = below.find((at) => nameOf(at) === QUOTA_LIMITS && parentOf(at) !== home);
  if (child)
    throw new CommandError(`${path} has a child ${parentOf(child).slice(QUOTA_ROOT.length)} which has a quota`);
  for (let above = parentOf(path); above !== "/"; above = parentOf(above)) {
    if (await zk.exists(childOf(homeOf(above), QUOTA_LIMITS))) {
      throw new CommandError(`${path} has a parent ${above} which has a quota`);
    }
  }
}

function figuresOf(flags: ReadonlyMap<string, string>, figureOf: (flag: string) => number): Figures {
  const given = Object.entries(KEY_OF_FLAG).filter(([flag]) => flags.has(flag));
  return Object.fromEntries(given.map(([flag, key]) => [key, figureOf(flag)]));
}

async function readFigures(zk: Client, home: string, name: string): Promise<Figures | undefined> {
  const node = await zk.get(childOf(home, name)).catch(ignoring("NoNode"));
  return (
    node && Object.fromEntries([...`${node.data}`.matchAll(/(\w+)=(-?\d+)/g)].map(([, key, n]) => [key, Number(n)]))
  );
}

/** StatsTrack's form. The stray "=" lets servers from before hard limits read it. */
function figuresText({ count = NONE, bytes = NONE, ...others }: Figures): string {
  const rest = Object.keys(others)
    .sort()
    .map((key) => `;${key}=${others[key]}`);
  return `count=${count},bytes=${bytes}${rest.length > 0 ? "=" : ""}${rest.join("")}`;
}

function overdrafts(limits: Figures, usage: Figures): string[] {
  return Object.entries({ count: "countHardLimit", bytes: "byteHardLimit" }).flatMap(([soft, hard]) => {
    const used = usage[soft] ?? 0;
    const over = [limits[soft] ?? NONE, limits[hard] ?? NONE].some((limit) => limit > NONE && limit < used);
    return over ? `[Warning]: the ${soft} quota you create is less than the existing ${soft}:${used}` : [];
  });
}
