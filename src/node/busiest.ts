/** Asks a member who keeps it busy. */

import type { Activity } from "../core/admin/views/answers.ts";
import type { Ask } from "./ask-word.ts";
import { refusalIn, type SurveyedMember } from "./survey.ts";

/** A member takes a sample before it answers. */
const ANSWER_TIMEOUT_MS = 4000;

/** Text says why there is none. */
export async function askActivity(ask: Ask, status: SurveyedMember): Promise<Activity | string> {
  if (status.role === "down") return `it is down (${status.note})`;
  if (status.role === "looking" && status.note !== "read-only") return "it is not serving";
  if (!status.standing) return "it is Apache ZooKeeper or an older Zabra, which does not count";
  const answer = await ask("busy", ANSWER_TIMEOUT_MS).catch(() => "");
  if (answer.includes("not in the whitelist") && !answer.startsWith("{"))
    return "its 4lw.commands.whitelist has neither busy nor cons";
  return answer.startsWith("{") && answer.endsWith("}\n")
    ? JSON.parse(answer)
    : (refusalIn(answer) ?? "it did not answer");
}
