import { InvalidArgumentError } from "commander";
import type { Moment } from "../../node/history/moment.ts";

const UNIT_MS: Readonly<Record<string, number>> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const ISO_TIME = /^(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?$/;

/** For commander. */
export function toMoment(typed: string): Moment {
  const text = typed.trim();
  if (/^0x[\da-f]{1,16}$/i.test(text)) return { zxid: BigInt(text) };
  const [, count, unit = ""] = /^(\d{1,6})([smhd])$/.exec(text) ?? [];
  if (count) return { timeMs: Date.now() - Number(count) * (UNIT_MS[unit] ?? 0) };
  const [, day] = ISO_TIME.exec(text) ?? [];
  // Date takes 30 February for a day in March.
  const timeMs = day && new Date(day).toJSON()?.startsWith(day) ? Date.parse(text) : Number.NaN;
  if (!Number.isNaN(timeMs)) return { timeMs };
  throw new InvalidArgumentError(
    "It must be a zxid (0x100000002), a time (2026-05-04T14:30:00Z) or an age (90s, 5m, 2h, 1d).",
  );
}
