/** What several views share: links, tables, figures, and the way to the server. */

import type { SessionView } from "../core/admin/views/sessions.ts";
import { browser, type Child, type Element, element, filled } from "./dom.ts";

const REQUEST_TIMEOUT_MS = 10_000;
export const NONE = "–";

export type Place = Readonly<Record<string, string>>;

/** The page's state is all in the address, so that a node can be linked to. */
export function currentPlace(): Place {
  return Object.fromEntries(new URLSearchParams(browser.location.hash.slice(1)));
}

export function link(place: Place, ...children: Child[]): Element {
  return filled(element("a", ...children), { href: `#${new URLSearchParams(place)}` });
}

export async function ask<Answer>(name: string, query: Place = {}): Promise<Answer> {
  const url = `dashboard/api/${name}?${new URLSearchParams(query)}`;
  const response = await fetch(url, { signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) }).catch(() => {
    throw new Error("This server does not answer.");
  });
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()) as Answer;
}

/** A heading that starts with # is of a column of figures. */
export function table(headings: readonly string[], rows: readonly Child[][], ifEmpty = ""): Element {
  if (rows.length === 0) return element("p.empty", ifEmpty);
  const kind = (column: number): string => (headings[column]?.startsWith("#") ? ".number" : "");
  const head = headings.map((heading, column) => element(`th${kind(column)}`, heading.replace(/^#/, "")));
  const body = rows.map((row) => element("tr", ...row.map((cell, column) => element(`td${kind(column)}`, cell))));
  return element("table", element("thead", element("tr", ...head)), element("tbody", ...body));
}

export function pager(place: Place, last: string | undefined, remaining: number): Child {
  const hasMore = remaining > 0 && last !== undefined;
  if (!hasMore && !place.after) return undefined;
  return element(
    "p.pager",
    Boolean(place.after) && link({ ...place, after: "" }, "First page"),
    hasMore && link({ ...place, after: last }, `Next page (${count(remaining)} more)`),
  );
}

export function badge(kind: string, text = kind): Element {
  return element(`span.badge.${kind}`, text);
}

export function sessionLink({ id }: SessionView): Element {
  return link({ view: "sessions", contains: id }, element("code", id));
}

export function whereabouts({ connection, openedOn }: SessionView): string {
  return connection ? `${connection.client} at server ${connection.server}` : `opened on server ${openedOn}`;
}

export function count(value: number): string {
  return value.toLocaleString("en");
}

export function brief(value: number): string {
  return value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
}

export function bytes(value: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  return `${Number((value / 1024 ** power).toPrecision(3))} ${["B", "KB", "MB", "GB", "TB"][power]}`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${ms} ms`;
  if (ms < 120_000) return `${Number((ms / 1000).toFixed(1))} s`;
  if (ms < 7_200_000) return `${Math.floor(ms / 60_000)} min`;
  return ms < 172_800_000 ? `${Math.floor(ms / 3_600_000)} h` : `${Math.floor(ms / 86_400_000)} days`;
}

/** Swedish has the ISO form: 2026-12-25 20:51:12. */
export function time(wallMs: number): string {
  return new Date(wallMs).toLocaleString("sv");
}
