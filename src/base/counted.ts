/** "1 node", "1,204 nodes". */
export function counted(count: number, noun: string): string {
  return `${Math.round(count).toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
