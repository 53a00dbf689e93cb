import type { TestServer } from "./servers.ts";

/** Java logs the first of a run of mismatches at once, in this form, and sums up the rest later. */
const MISMATCH = /Message:Digests are not matching|digest mismatch|not match the digest/i;

/** The last role's commit thread can outlast the start of the election. */
const NEXT_ROLE = /Peer state changed: (?!looking)|Reading configuration from|Starting Zabra/;

/**
 * The lines in which servers report a digest mismatch. Apache ZooKeeper raises alarms of its own, with no Zabra server
 * involved, and only those are left out:
 * - over a fuzzy snapshot, as it loads one that it wrote or syncs from one that another Apache server sent;
 * - as it leaves a role, when it replays its log without waiting for the thread that applies commits.
 */
export function digestMismatches(servers: TestServer[]) {
  const logs = servers.map((server) => server.log());
  const all = logs.join("\n");
  return logs.flatMap((log, index) => {
    const found: string[] = [];
    let isFuzzy = false;
    let isRacing = false;
    for (const line of log.split("\n")) {
      if (line.includes("FinalRequestProcessor - shutdown of request processor complete")) isRacing = true;
      else if (NEXT_ROLE.test(line)) isRacing = false;
      const file = /Reading snapshot (\S+)/.exec(line)?.[1];
      const zxid = /Getting a snapshot from leader (\w+)/.exec(line)?.[1];
      if (file) isFuzzy = log.includes(` to ${file}\n`);
      else if (zxid) isFuzzy = all.includes(`send zxid of db as ${zxid},`);
      else if (/Snapshot loaded in|Learner received UPTODATE|Loaded the data/.test(line)) isFuzzy = false;
      else if (MISMATCH.test(line) && !((isFuzzy || isRacing) && line.includes("DataTree"))) {
        found.push(`server ${servers[index].id}: ${line}`);
      }
    }
    return found;
  });
}
