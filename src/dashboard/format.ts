export { counted } from "../base/counted.ts";

export const NONE = "–";

const MAX_INDENTS = 20;
const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];

export function count(value: number): string {
  return Math.round(value).toLocaleString("en");
}

export function brief(value: number): string {
  return value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
}

/** Only decimals are rounded away, so that no digit shown is false. */
export function bytes(value: number): string {
  const power = Math.min(BYTE_UNITS.length - 1, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  const scaled = value / 1024 ** power;
  const maximumFractionDigits = power === 0 || scaled >= 100 ? 0 : 1;
  return `${scaled.toLocaleString("en", { maximumFractionDigits })} ${BYTE_UNITS[power]}`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 120_000) return `${Number((ms / 1000).toFixed(ms < 10_000 ? 1 : 0))} s`;
  if (ms < 7_200_000) return `${Math.floor(ms / 60_000)} min`;
  return ms < 172_800_000 ? `${Math.floor(ms / 3_600_000)} h` : `${Math.floor(ms / 86_400_000)} days`;
}

/** Swedish has the ISO form: 2026-12-25 20:51:12 CET. */
export function time(wallMs: number): string {
  return new Date(wallMs).toLocaleString("sv", { dateStyle: "short", timeStyle: "long" });
}

export function timeOfDay(wallMs: number): string {
  return new Date(wallMs).toLocaleTimeString("sv", { timeStyle: "long" });
}

/** With a capital and a full stop, to stand among other sentences. */
export function sentence(text: string): string {
  return `${text.charAt(0).toUpperCase()}${text.slice(1).replace(/\.?$/, ".")}`;
}

const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g;

/** Undefined for what is no JSON object or array. Only blanks change, since parsing would round longs and drop keys. */
export function indentedJson(text: string): string | undefined {
  try {
    if (typeof JSON.parse(text) !== "object") return undefined;
  } catch {
    return undefined;
  }
  let depth = 0;
  const lineAt = (level: number) => `\n${"  ".repeat(Math.min(level, MAX_INDENTS))}`;
  return text.replace(JSON_TOKEN, (token) => {
    if (token === "{" || token === "[") return token + lineAt(++depth);
    if (token === "}" || token === "]") return lineAt(--depth) + token;
    return token === "," ? token + lineAt(depth) : token === ":" ? ": " : token.trim();
  });
}
