import { numberText, type Row, type Run, rowsOf, type Summary } from "./results.ts";

/** The figures that have targets, then all the others, in Markdown. */
export function markdownOf(run: Run): string {
  const { machine, servers, rounds, warmup, seconds, repeats } = run.setup;
  const rows = rowsOf(run);
  const failures = Object.entries(run.scenarios).flatMap(([name, { failures }]) =>
    Object.entries(failures).map(([kind, cause]) => `- **${name} failed on ${kind}**: ${cause.split("\n")[0]}`),
  );
  const sections = [
    [machine, ...Object.values(servers)].map((line) => `- ${line}`).join("\n"),
    `Medians of ${rounds} round(s), with the least and the most in brackets. Ratios are Zabra over ZooKeeper. ` +
      `Warm-up ${warmup} s, measured load ${seconds} s, ${repeats} failover(s) or start(s) a round.`,
    table(
      rows.filter((row) => row.target),
      ["Target", "Met"],
    ),
    table(
      rows.filter((row) => !row.target),
      [],
    ),
    failures.join("\n"),
  ];
  return `${sections.filter(Boolean).join("\n\n")}\n`;
}

function table(rows: readonly Row[], targetColumns: readonly string[]): string {
  if (rows.length === 0) return "";
  return [
    ["Scenario", "Figure", "ZooKeeper", "Zabra", "Ratio", ...targetColumns],
    ["---", "---", "---:", "---:", "---:", ...targetColumns.map(() => "---")],
    ...rows.map(({ scenario, size, figure, zookeeper, zabra, ratio, target, met }) => [
      size ? `${scenario} (${size})` : scenario,
      figure,
      spreadText(zookeeper),
      spreadText(zabra),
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
