import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/client/index.ts";
import { tryLock } from "../../src/client/recipes/index.ts";
import { startEnsemble } from "../../src/testing/index.ts";
import { launch, run } from "../support/run.ts";

/** Tries one lock, says whether it got it, and holds it until its input ends. */
const KAZOO = `
import sys
from kazoo.client import KazooClient
hosts, path, kind, *patterns = sys.argv[1:]
zk = KazooClient(hosts)
zk.start()
print(getattr(zk, kind)(path, extra_lock_patterns=patterns).acquire(blocking=False), flush=True)
sys.stdin.read()
zk.stop()
`;

test("kazoo's locks and ours keep each other out, as recipes.md says", async () => {
  const ensemble = await startEnsemble();
  onTestFinished(() => ensemble.stop());
  const zk = await connect(ensemble.connectString);
  onTestFinished(() => zk.close());
  const pairs = [
    ["exclusive", "Lock", ["-lock-"]],
    ["write", "ReadLock", ["__WRIT__"]],
    ["read", "WriteLock", ["__WRIT__", "__READ__"]],
  ] as const;
  for (const [mode, kind, patterns] of pairs) {
    const args = ["-c", KAZOO, ensemble.connectString, `/${mode}`, kind];
    const holder = launch("/usr/bin/python3", args);
    await holder.printed(/^True/);
    expect(await tryLock(zk, `/${mode}`, { mode })).toBeUndefined();
    holder.child.stdin.end();
    await holder.ended;
    expect(await tryLock(zk, `/${mode}`, { mode })).toBeDefined();
    expect(await run("/usr/bin/python3", [...args, ...patterns])).toMatchObject({ code: 0, stdout: "False\n" });
  }
});
