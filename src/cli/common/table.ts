export type Cell = string | number | null | undefined;

/** Columns as wide as their widest cell. What is not known is a dash. */
export function tableText(heading: readonly string[], rows: readonly (readonly Cell[])[]): string {
  const table = [heading, ...rows.map((row) => row.map((cell) => `${cell ?? "-"}`))];
  const widths = heading.map((_, column) => table.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  const line = (row: readonly string[]) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  ");
  return table.map((row) => line(row).trimEnd()).join("\n");
}
