import { numberText, type Run, rowsOf } from "./results.ts";

const WIDTH = 860;
const PLOT = { left: 290, right: 790, top: 64 };
const ROW_HEIGHT = 26;
const COLOURS = { met: "#2563a8", missed: "#d9822b", text: "#1f2933", grid: "#dde2e8" };

/** One bar for each figure that has a target: how many times better than ZooKeeper, on a logarithmic scale. */
export function chartOf(run: Run): string | undefined {
  const bars = rowsOf(run).flatMap(({ scenario, figure, ratio, target, met }) => {
    if (!target || !ratio) return [];
    const better = (ratio: number) => (target.is === "at least" ? ratio : 1 / ratio);
    return [{ label: `${scenario}: ${figure}`, times: better(ratio), goal: better(target.ratio), met }];
  });
  if (bars.length === 0) return undefined;

  const powers = bars.flatMap(({ times, goal }) => [Math.log2(times), Math.log2(goal)]);
  const lowest = Math.floor(Math.min(-1, ...powers));
  const highest = Math.ceil(Math.max(1, ...powers));
  const x = (times: number) =>
    Math.round(PLOT.left + ((Math.log2(times) - lowest) / (highest - lowest)) * (PLOT.right - PLOT.left));
  const bottom = PLOT.top + bars.length * ROW_HEIGHT;
  const height = bottom + 34;

  const grid = Array.from({ length: highest - lowest + 1 }, (_, step) => 2 ** (lowest + step)).flatMap((times) => [
    `<path d="M${x(times)} ${PLOT.top}V${bottom}" stroke="${times === 1 ? COLOURS.text : COLOURS.grid}"/>`,
    text(x(times), bottom + 18, "middle", `${numberText(times)}×`),
  ]);
  const shapes = bars.flatMap(({ label, times, goal, met }, index) => {
    const y = PLOT.top + index * ROW_HEIGHT;
    return [
      text(PLOT.left - 12, y + 17, "end", label),
      `<path d="M${x(1)} ${y + 5}H${x(times)}v16H${x(1)}z" fill="${met ? COLOURS.met : COLOURS.missed}"/>`,
      `<path d="M${x(goal)} ${y + 2}v22" stroke="#000" stroke-width="3"/>`,
      text(WIDTH - 12, y + 17, "end", `${numberText(times)}×`),
    ];
  });
  const title = "How many times better Zabra is than Apache ZooKeeper";
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" role="img" font-family="sans-serif" font-size="13" fill="${COLOURS.text}">`,
    `<title>${title}</title>`,
    `<rect width="${WIDTH}" height="${height}" fill="#fff"/>`,
    `<text x="12" y="26" font-size="17" font-weight="bold">${title}</text>`,
    text(12, 47, "start", "Left of 1×, ZooKeeper wins. A black mark is the target; an orange bar falls short of it."),
    ...grid,
    ...shapes,
    "</svg>\n",
  ].join("\n");
}

function text(x: number, y: number, anchor: string, words: string): string {
  const escaped = words.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  return `<text x="${x}" y="${y}" text-anchor="${anchor}">${escaped}</text>`;
}
