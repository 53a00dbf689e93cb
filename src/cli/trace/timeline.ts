import { unreachable } from "../../base/assert.ts";
import type { TraceEvent } from "../../core/server/tracer.ts";
import type { Witness } from "./witness.ts";

export interface Call {
  readonly command: string;
  readonly address: string;
  readonly sentMs: number;
  readonly answeredMs: number;
  readonly answer: string;
}

type Row = readonly [atMs: number, who: string, what: string];

/** The rows of all members in order of time, counted from the sending of the request. */
export function timelineOf(call: Call, members: readonly Witness[]): string {
  const rows: Row[] = [
    [call.sentMs, "client", `sends "${call.command}" to ${call.address}`],
    ...members.flatMap((member) =>
      member.events.map((event): Row => [event.atMs, nameOf(member), tell(event, member)]),
    ),
    [call.answeredMs, "client", `gets the reply: ${call.answer}`],
  ];
  const width = Math.max(...rows.map(([, who]) => who.length));
  const line = (time: string, who: string, what: string): string =>
    `${time.padStart(7)}  ${who.padEnd(width)}  ${what}`;
  const answering = members.filter((member) => member.silence === undefined);
  const errorMs = Math.max(0, ...answering.map((member) => member.clockErrorMs));
  return [
    line("ms", "who", "what"),
    ...rows.sort(([a], [b]) => a - b).map(([atMs, who, what]) => line((atMs - call.sentMs).toFixed(2), who, what)),
    ...members.flatMap(remarkOn),
    ...(answering.length > 0 ? [`The servers' clocks are matched to within ${errorMs.toFixed(2)} ms.`] : []),
  ].join("\n");
}

function nameOf({ server, mode }: Witness): string {
  return mode === "standalone" ? mode : `${mode} ${server}`;
}

function remarkOn(member: Witness): string[] {
  if (member.silence !== undefined) return [`${member.address} did not answer: ${member.silence}`];
  const hasApplied = member.events.some((event) => event.step === "applied");
  return hasApplied ? [] : [`${member.address} (${nameOf(member)}) had not applied it when the trace ended.`];
}

function tell(event: TraceEvent, { mode }: Witness): string {
  const leads = mode === "leader" || mode === "standalone";
  switch (event.step) {
    case "received":
      return leads ? "receives the request" : "forwards the request to the leader";
    case "logged":
      if (leads) return `proposes ${event.zxid}`;
      return mode === "observer" ? `is informed of ${event.zxid}` : `logs the proposal ${event.zxid}`;
    case "acknowledged":
      return "has it on disk, and acks";
    case "ackReceived":
      return `gets the ack of server ${event.from}`;
    case "committed":
      return `commits, on the acks of ${event.quorum.toSorted((a, b) => a - b).join(" and ")}`;
    case "applied":
      return `applies it; digest ${event.digest}${event.digestAgreed === false ? ", which is NOT the leader's" : ""}`;
    default:
      return unreachable(event);
  }
}
