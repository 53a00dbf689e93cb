import { numberText, type Row, type Run, rowsOf, type Summary } from "./results.ts";
import type { Kind } from "./rig.ts";
import { SHORT_WARMUP } from "./rig.ts";

const HEADINGS: Readonly<Record<Kind, string>> = {
  zookeeper: "ZooKeeper",
  baseline: "Baseline",
  etcd: "etcd",
  zabra: "Zabra",
};

/** The figures that have targets, then all the others, in Markdown. */
export function markdownOf(run: Run): string {
  const { machine, servers, rounds, warmup, seconds, repeats } = run.setup;
  const rows = rowsOf(run);
  const rival = servers.baseline ? "baseline" : "zookeeper";
  const failures = Object.entries(run.scenarios).flatMap(([name, { failures }]) =>
    Object.entries(failures).map(([kind, cause]) => `- **${name} failed on ${kind}**: ${cause.split("\n")[0]}`),
  );
  const sections = [
    [machine, ...Object.values(servers)].map((line) => `- ${line}`).join("\n"),
    `Medians of ${rounds} round(s), with the least and the most in brackets. ` +
      `Ratios are Zabra over ${HEADINGS[rival]}. ` +
      `Warm-up ${warmup} s (at most ${SHORT_WARMUP} s except for ZooKeeper), measured load ${seconds} s, ${repeats} failover(s) or start(s) a round.`,
    table(
      rows.filter((row) => row.target),
      rival,
      ["Target", "Met"],
    ),
    table(
      rows.filter((row) => !row.target),
      rival,
      [],
    ),
    failures.join("\n"),
  ];
  return `${sections.filter(Boolean).join("\n\n")}\n`;
}

function table(rows: readonly Row[], rival: Kind, targetColumns: readonly string[]): string {
  if (rows.length === 0) return "";
  const kinds: Kind[] = rows.some((row) => row.etcd) ? [rival, "etcd", "zabra"] : [rival, "zabra"];
  return [
    ["Scenario", "Figure", ...kinds.map((kind) => HEADINGS[kind]), "Ratio", ...targetColumns],
    ["---", "---", ...kinds.map(() => "---:"), "---:", ...targetColumns.map(() => "---")],
    ...rows.map(({ scenario, size, figure, ratio, target, met, ...summaries }) => [
      size ? `${scenario} (${size})` : scenario,
      figure,
      ...kinds.map((kind) => spreadText(summaries[kind])),
      ratio === undefined ? "" : numberText(ratio),
      ...(target ? [`${target.is} ${target.ratio}`, met === undefined ? "" : met ? "yes" : "**no**"] : []),
    ]),
  ]
    .map((cells) => `| ${cells.join(" | ")} |`)
    .join("\n");
}

function spreadText(spread: Summary | undefined): string {
  if (!spread) return "";
  const range = spread.least === spread.most ? "" : ` (${numberText(spread.least)} to ${numberText(spread.most)})`;
  return numberText(spread.median) + range;
}
