import type { Address } from "../../../base/ports.ts";
import { hex, type Zxid } from "../../../base/zxid.ts";
import type { Member } from "../../config/member.ts";
import type { Replica } from "../../server/replica.ts";
import { memberAddresses } from "../insight/standing.ts";
import { leaderId, leadership, shownZxid } from "../subject.ts";
import type { MemberView } from "./answers.ts";

/** What a member said in `srvr`, which Zabra and ZooKeeper answer alike. Null is what it did not say. */
export interface MemberStatus extends Omit<MemberView, "id" | "host" | "isSelf" | "zxid"> {
  readonly zxid: Zxid | null;
}

const NOTHING_KNOWN = { epoch: null, zxid: null, lag: null } as const;

/** Where the other members take clients, as far as that can be told. */
export function clientAddresses({ roster, config }: Replica): Map<number, Address> {
  const members = memberAddresses([...(roster?.committed.members.values() ?? [])], config.clientAddress?.port);
  return new Map(
    members.flatMap(({ id, host, port }) =>
      id === config.serverId || port === undefined ? [] : [[id, { host, port }]],
    ),
  );
}

export function ownReport(replica: Replica): MemberStatus {
  const { mode, roster, database } = replica;
  return {
    role: mode,
    epoch: roster ? database.currentEpoch : 0,
    zxid: shownZxid(replica),
    lag: replica.writeProcessor ? 0 : null,
    trouble: replica.trouble,
    note: replica.clients.connections.usedUpLimit,
  };
}

/** `reports` has this server's own, and those of the members that could be asked. */
export function memberViews(replica: Replica, reports: ReadonlyMap<number, MemberStatus>): MemberView[] {
  const { roster, config } = replica;
  const members: Pick<Member, "id" | "host">[] = roster
    ? [...roster.committed.members.values()].sort((a, b) => a.id - b.id)
    : [{ id: config.serverId, host: config.clientAddress?.host ?? "" }];
  return members.map(({ id, host }) => {
    const isSelf = id === config.serverId;
    const told = reports.get(id);
    const report = isSelf ? (told ?? ownReport(replica)) : judge(replica, id, told);
    return {
      ...report,
      id,
      host,
      isSelf,
      trouble: told?.trouble,
      zxid: report.zxid === null ? null : hex(report.zxid),
    };
  });
}

/** A live link proves more than a report, since a client port may be out of reach or speak only TLS. */
function judge(replica: Replica, id: number, report: MemberStatus | undefined): MemberStatus {
  const epoch = replica.database.currentEpoch;
  const leader = leadership(replica);
  const link = leader?.learners.get(id);
  // A link outlives a member that hangs by syncLimit, so its silence is worth telling.
  const note = report?.role === "down" ? `its client port: ${report.note}` : report?.note;
  if (leader && link) {
    if (link.step !== "upToDate") return { ...NOTHING_KNOWN, role: "syncing" };
    // An observer acknowledges nothing.
    if (link.isObserver) return { role: "observer", epoch, zxid: report?.zxid ?? null, lag: report?.lag ?? null, note };
    const start = BigInt(epoch) << 32n;
    const behind = shownZxid(replica) - (link.ackedZxid > start ? link.ackedZxid : start);
    return { role: "follower", epoch, zxid: link.ackedZxid, lag: Math.max(0, Number(behind)), note };
  }
  if (id === leaderId(replica) && report?.role !== "leader") return { role: "leader", epoch, zxid: null, lag: 0, note };
  if (report && !(leader && report.role === "unknown")) return report;
  if (leader) return { ...NOTHING_KNOWN, role: "down", note: "it has no link to this leader" };
  return {
    ...NOTHING_KNOWN,
    role: "unknown",
    note: `server.${id} names no plain client port; see the leader's dashboard`,
  };
}
