/** Asks members who keeps them busy. */

import type { Address } from "../base/ports.ts";
import { addUp, measureActivity } from "../core/admin/insight/activity.ts";
import type { Activity, Busiest } from "../core/admin/views/answers.ts";
import { clientAddresses } from "../core/admin/views/members.ts";
import type { Replica } from "../core/server/replica.ts";
import { askWord, type Tls } from "./ask-word.ts";
import { type SurveyedMember, surveyOne } from "./survey.ts";

/** A member takes a sample before it answers. */
const ANSWER_TIMEOUT_MS = 4000;

/** Text says why there is none. */
export async function askActivity(address: Address, status: SurveyedMember, tls?: Tls): Promise<Activity | string> {
  if (status.role === "down") return `it is down (${status.note})`;
  if (status.role === "looking" && status.note !== "read-only") return "it is not serving";
  if (!status.standing) return "it is Apache ZooKeeper or an older Zabra, which does not count";
  const answer = await askWord(address, "busy", ANSWER_TIMEOUT_MS, tls).catch(() => "");
  if (answer.includes("not in the whitelist") && !answer.startsWith("{"))
    return "its 4lw.commands.whitelist has neither busy nor cons";
  return answer.startsWith("{") && answer.endsWith("}\n") ? JSON.parse(answer) : "it did not answer";
}

/** For the dashboard: this member and the others, as anyone may see them. */
export async function busiestView(replica: Replica): Promise<Busiest> {
  const { roster, config } = replica;
  const addresses = clientAddresses(replica);
  const ask = async (server: number): Promise<Activity | string> => {
    if (server === config.serverId) return new Promise((resolve) => measureActivity({ replica }, resolve));
    const address = addresses.get(server);
    return address
      ? askActivity(address, await surveyOne(address))
      : "its server line names no plain client port to ask at";
  };
  const servers = [...new Set([config.serverId, ...(roster?.committed.members.keys() ?? [])])];
  const answers = await Promise.all(servers.map(async (server) => ({ server, answer: await ask(server) })));
  return {
    ...addUp(answers.flatMap(({ answer }) => (typeof answer === "string" ? [] : answer))),
    silent: answers.flatMap(({ server, answer }) => (typeof answer === "string" ? { server, cause: answer } : [])),
  };
}
