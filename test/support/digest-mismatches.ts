import type { TestServer } from "./servers.ts";

/** Java logs the first of a run of mismatches at once, in this form, and sums up the rest later. */
const MISMATCH = /Message:Digests are not matching|digest mismatch|not match the digest/i;

/**
 * The lines in which servers report a digest mismatch. Apache ZooKeeper raises false alarms over its own fuzzy
 * snapshots, with no Zabra server involved: as it loads one that it wrote, and as it syncs from one that another Apache
 * server sent. Only those are left out.
 */
export function digestMismatches(servers: TestServer[]) {
  const logs = servers.map((server) => server.log());
  const all = logs.join("\n");
  return logs.flatMap((log, index) => {
    const found: string[] = [];
    let isFuzzy = false;
    for (const line of log.split("\n")) {
      const file = /Reading snapshot (\S+)/.exec(line)?.[1];
      const zxid = /Getting a snapshot from leader (\w+)/.exec(line)?.[1];
      if (file) isFuzzy = log.includes(` to ${file}\n`);
      else if (zxid) isFuzzy = all.includes(`send zxid of db as ${zxid},`);
      else if (/Snapshot loaded in|Learner received UPTODATE|Loaded the data/.test(line)) isFuzzy = false;
      else if (MISMATCH.test(line) && !(isFuzzy && line.includes("DataTree"))) {
        found.push(`server ${servers[index].id}: ${line}`);
      }
    }
    return found;
  });
}
