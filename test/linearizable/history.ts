/** What the clients asked and were told, and Porcupine's verdict on it. */

import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { CHECKOUT } from "../support/run.ts";

/** Where `install` puts it. */
const JUDGE = join(CHECKOUT, "build/linearizable/judge");

/** judge/model.go says what each op does with these. */
export interface Input {
  op: string;
  value?: string;
  number?: number;
}

export interface Output {
  error?: string;
  value?: string;
  number?: number;
}

export interface Call {
  /** Its row in the picture. */
  client: number;
  name: string;
  object: string;
  input: Input;
  /** Missing if nobody knows whether the call took effect. */
  output?: Output;
  start: number;
  end?: number;
}

/** Microseconds since 1970, to match the servers' logs, but on one clock that never goes back. */
export const now = () => Math.round((performance.timeOrigin + performance.now()) * 1000);

export class History {
  readonly calls: Call[] = [];
  readonly faults: { name: string; start: number; end: number }[] = [];

  /** Returns the objects that Porcupine did not find linearizable, each with "Illegal", or "Unknown" if it gave up. */
  async judge(directory: string) {
    writeFileSync(join(directory, "history.json"), JSON.stringify({ ...this, end: now() }));
    const { stdout } = await promisify(execFile)(JUDGE, [directory]);
    return Object.entries<string>(JSON.parse(stdout)).filter(([, verdict]) => verdict !== "Ok");
  }
}
