import { parseLines, stringify } from "dot-properties";

/** The entries of a Java properties text, trimmed as ZooKeeper trims them. The last of a repeated key wins. */
export function parseProperties(text: string): Map<string, string> {
  const entries = new Map<string, string>();
  for (const line of parseLines(text)) {
    if (typeof line === "string") continue;
    const [key = "", value = ""] = line;
    entries.set(key.trim(), value.trim());
  }
  return entries;
}

/** One `key=value` line, escaped so that Java reads it back whatever its characters. */
export function propertyLine(key: string, value: string): string {
  return stringify([[key, value]], { keySep: "=", lineWidth: null }).replace(
    /[\u0080-\u00ff]/g,
    (letter) => `\\u00${letter.charCodeAt(0).toString(16)}`,
  );
}

/** The trimmed items of a comma-separated list, without empty ones. */
export function splitList(text: string): string[] {
  return text
    .split(",")
    .map((item) => item.trim())
    .filter((item) => item !== "");
}
