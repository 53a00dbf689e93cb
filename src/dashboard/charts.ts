import type { Overview, Tally } from "../core/admin/views/overview.ts";
import { type Element, element, show, svg } from "./dom.ts";
import { brief, NONE } from "./parts.ts";

const MIN_SPAN_MS = 20_000;
const MAX_SPAN_MS = 180_000;
const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [560, 170, 42, 8, 150];

/** A figure for the time between two samples. Undefined leaves a gap. */
type Series = readonly [label: string, value: (before: Overview, after: Overview) => number | undefined];

const rate = (label: string, total: (sample: Overview) => number): Series => [
  label,
  (before, after) => ((total(after) - total(before)) * 1000) / (after.uptimeMs - before.uptimeMs),
];

const mean = (label: string, tally: (sample: Overview) => Tally): Series => [
  label,
  (before, after) => {
    const events = tally(after).count - tally(before).count;
    return events > 0 ? (tally(after).totalMs - tally(before).totalMs) / events : undefined;
  },
];

const THROUGHPUT = [
  rate("reads", ({ reads }) => reads.count),
  rate("writes", ({ writes }) => writes.count),
  rate("txns of the ensemble", ({ txns }) => txns),
];
const LATENCY = [
  mean("read", ({ reads }) => reads),
  mean("write", ({ writes }) => writes),
  mean("fsync", ({ fsyncs }) => fsyncs),
];

let samples: Overview[] = [];

export function chartSample(sample: Overview): void {
  // An uptime that went back means a restart, and counters that began again.
  if (sample.uptimeMs <= (samples.at(-1)?.uptimeMs ?? 0)) samples = [];
  samples = [...samples.filter(({ uptimeMs }) => sample.uptimeMs - uptimeMs <= MAX_SPAN_MS), sample];
  show("throughput", ...chart(THROUGHPUT, "/s", sample.uptimeMs));
  show("latency", ...chart(LATENCY, " ms", sample.uptimeMs));
}

function chart(allSeries: readonly Series[], unit: string, nowMs: number): Element[] {
  const lines = allSeries.map(([label, value]) => ({
    label,
    points: samples
      .slice(1)
      .map((after, index) => ({ agoMs: nowMs - after.uptimeMs, value: value(samples[index] ?? after, after) })),
  }));
  const spanMs = Math.max(MIN_SPAN_MS, lines[0]?.points[0]?.agoMs ?? 0);
  const top = roundUp(Math.max(0, ...lines.flatMap(({ points }) => points.map(({ value }) => value ?? 0))));
  const x = (agoMs: number): string => (WIDTH - 2 - (agoMs / spanMs) * (WIDTH - 2 - LEFT)).toFixed(1);
  const y = (value: number): number => BOTTOM - (value / top) * (BOTTOM - TOP);

  const grid = [0, top / 2, top].flatMap((value) => [
    svg("line", { x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }),
    svg("text", { x: LEFT - 8, y: y(value) + 4, "text-anchor": "end" }, brief(value)),
  ]);
  const paths = lines.map(({ points }, series) => {
    const steps = points.map(({ agoMs, value }, index) => {
      if (value === undefined) return "";
      const point = `${x(agoMs)} ${y(value).toFixed(1)}`;
      return points[index - 1]?.value === undefined ? `M${point}h0` : `L${point}`;
    });
    return svg("path", { d: steps.join(""), class: `series${series}` });
  });
  const legend = lines.map(({ label, points }, series) => {
    const latest = points.at(-1)?.value;
    return element(
      `span.series${series}`,
      `${label} `,
      element("b", latest === undefined ? NONE : brief(latest) + unit),
    );
  });
  return [
    element("p.legend", ...legend),
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, "aria-hidden": "true" },
      ...grid,
      svg("text", { x: LEFT, y: HEIGHT - 3 }, `${Math.round(spanMs / 1000)} s ago`),
      svg("text", { x: WIDTH, y: HEIGHT - 3, "text-anchor": "end" }, "now"),
      ...paths,
    ),
  ];
}

/** The top of the scale: a round figure whose half is round too. */
function roundUp(value: number): number {
  if (value === 0) return 1;
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return ([1, 2, 3, 4, 6, 8].find((step) => step * magnitude >= value) ?? 10) * magnitude;
}
