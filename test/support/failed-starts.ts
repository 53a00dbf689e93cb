import { spawnSync } from "node:child_process";
import { ZABRA_BIN } from "../../src/testing/member.ts";

/** With CHECK_FAILED_STARTS=1, throws if a server ended before it listened although `zabra check` passes its config. */
export function expectCheckToFailToo(configFile: string, code: number | null, log: string, env = process.env) {
  if (!process.env.CHECK_FAILED_STARTS || code !== 1 || /Listening|Serving standalone/.test(log)) return;
  // Check is meant to pass beside the server that is to be replaced.
  if (log.includes("in use by another Zabra process")) return;
  if (spawnSync(process.execPath, [ZABRA_BIN, "check", configFile], { env }).status === 0) {
    throw new Error(`zabra check passes, but the start failed:\n${log}`);
  }
}
