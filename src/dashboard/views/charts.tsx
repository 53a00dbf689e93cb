import { useRef } from "preact/hooks";
import type { Overview, Tally } from "../../core/admin/views/answers.ts";
import { brief, NONE, timeOfDay } from "../format.ts";
import type { Live } from "../live.ts";

const MIN_SPAN_MS = 20_000;
const MAX_SPAN_MS = 180_000;
/** Between samples further apart than this, the server was silent or the page hidden, and the line has a gap. */
const MAX_STEP_MS = 5000;

export interface Sample extends Overview {
  readonly atMs: number;
}

/** A figure for the time between two samples. Undefined leaves a gap. */
type Series = readonly [label: string, value: (before: Overview, after: Overview) => number | undefined];

const rate = (label: string, total: (sample: Overview) => number): Series => [
  label,
  (before, after) => {
    const events = total(after) - total(before);
    return events >= 0 ? (events * 1000) / (after.uptimeMs - before.uptimeMs) : undefined;
  },
];

const mean = (label: string, tally: (sample: Overview) => Tally): Series => [
  label,
  (before, after) => {
    const events = tally(after).count - tally(before).count;
    return events > 0 ? (tally(after).totalMs - tally(before).totalMs) / events : undefined;
  },
];

export const THROUGHPUT = [
  rate("reads", ({ reads }) => reads.count),
  rate("writes", ({ writes }) => writes.count),
  rate("txns of the ensemble", ({ txns }) => txns),
  rate("pings", ({ pings }) => pings.count),
];

export const LATENCY = [
  mean("read", ({ reads }) => reads),
  mean("write", ({ writes }) => writes),
  mean("fsync", ({ fsyncs }) => fsyncs),
];

/** The server's answers of the last minutes, oldest first. */
export function useSamples({ answer, atMs }: Live<Overview>): readonly Sample[] {
  const samples = useRef<readonly Sample[]>([]);
  if (answer && atMs !== undefined && atMs !== samples.current.at(-1)?.atMs) {
    samples.current = [...samples.current.filter((sample) => atMs - sample.atMs <= MAX_SPAN_MS), { ...answer, atMs }];
  }
  return samples.current;
}

export function Chart({ series, unit, samples }: { series: Series[]; unit: string; samples: readonly Sample[] }) {
  const endMs = samples.at(-1)?.atMs ?? 0;
  const startMs = Math.min(endMs - MIN_SPAN_MS, samples[1]?.atMs ?? endMs);
  const lines = series.map(([label, value]) => ({
    label,
    points: samples.slice(1).map((after, index) => {
      const before = samples[index] ?? after;
      // An uptime that went back means a restart, and counters that began again.
      const isUnbroken = after.uptimeMs > before.uptimeMs && after.atMs - before.atMs <= MAX_STEP_MS;
      return {
        x: (100 * (after.atMs - startMs)) / (endMs - startMs),
        value: isUnbroken ? value(before, after) : undefined,
      };
    }),
  }));
  const top = roundUp(Math.max(0, ...lines.flatMap(({ points }) => points.map(({ value }) => value ?? 0))));

  return (
    <>
      <p class="legend">
        {lines.map(({ label, points }, index) => {
          const latest = points.at(-1)?.value;
          return (
            <span key={label} class={`series${index}`}>
              {label} <b>{latest === undefined ? NONE : brief(latest) + unit}</b>
            </span>
          );
        })}
      </p>
      <div class="chart" aria-hidden="true">
        <div class="scale">
          {[top, top / 2, 0].map((value) => (
            <span key={value}>{brief(value)}</span>
          ))}
        </div>
        <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
          <path class="grid" d="M0 0H100M0 50H100M0 100H100" />
          {lines.map(({ label, points }, index) => (
            <path key={label} class={`series${index}`} d={pathOf(points, top)} />
          ))}
        </svg>
        <div class="times">
          <span>{timeOfDay(startMs)}</span>
          <span>{timeOfDay(endMs)}</span>
        </div>
      </div>
    </>
  );
}

function pathOf(points: readonly { x: number; value: number | undefined }[], top: number): string {
  const steps = points.map(({ x, value }, index) => {
    if (value === undefined) return "";
    const point = `${x.toFixed(2)} ${(100 - (100 * value) / top).toFixed(2)}`;
    return points[index - 1]?.value === undefined ? `M${point}h0` : `L${point}`;
  });
  return steps.join("");
}

/** The top of the scale: a round figure whose half is round too. */
function roundUp(value: number): number {
  if (value === 0) return 1;
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return ([1, 2, 3, 4, 6, 8].find((step) => step * magnitude >= value) ?? 10) * magnitude;
}
