/** The one way in which a view gets its data: asked for again and again, with its age and what went wrong. */

import { useEffect, useRef, useState } from "preact/hooks";

const POLL_MS = 1000;
/** After this long without an answer the page says so, and goes on waiting. */
const PATIENCE_MS = 2000;
const TIMEOUT_MS = 30_000;
/** The pause is this many times the server's work on the answer, so an open view takes at most 2% of its time. */
const PAUSE_PER_WORK = 50;
const REMEMBERED_ANSWERS = 30;
/** No login, and headers that are too large. They befall every request, whatever it asks for. */
const GENERAL_REFUSALS = [401, 431];

export interface Live<Answer> {
  readonly answer?: Answer;
  /** The address that gave the answer. While another page of a list loads, it is that of the page before. */
  readonly source?: string;
  /** When the answer or the refusal came, by the browser's clock. */
  readonly atMs?: number;
  /** The server's reason to show nothing, such as a missing node. It replaces the answer. */
  readonly refusal?: string;
  /** The refusal's status in HTTP. */
  readonly status?: number;
  /** Why no fresh answer comes. The last one stays, as it may be all that the operator has. */
  readonly problem?: string;
  /** False while all that there is to show comes from an earlier visit, or from before a problem. */
  readonly isFresh: boolean;
  /** Newer answers are kept back, as they would take away what the reader has selected. */
  readonly isHeld?: boolean;
}

interface Options<Answer> {
  /** The least pause between requests. Infinity asks until there is one answer. */
  readonly everyMs?: number;
  readonly patienceMs?: number;
  readonly read?: (response: Response) => Promise<Answer>;
}

/** So that Back has a view to scroll to at once. */
const remembered = new Map<string, Live<unknown>>();

export function api(route: string, query: Readonly<Record<string, string>> = {}): string {
  return `dashboard/api/${route}?${new URLSearchParams(query)}`;
}

/** What `url` answers, held still while text is selected. Without one, nothing is asked. */
export function useLive<Answer>(url: string | undefined, options: Options<Answer> = {}): Live<Answer> {
  return useHeld(usePolled(url, options));
}

/** When `url` changes, the answer before stays until the next. So give each subject a component of its own, by `key`. */
export function usePolled<Answer>(url: string | undefined, options: Options<Answer> = {}): Live<Answer> {
  const [state, setState] = useState<{ url: string; live: Live<Answer> }>();
  const before = (remembered.get(url ?? "") as Live<Answer> | undefined) ?? state?.live;
  const live = state && state.url === url ? state.live : { ...before, isFresh: false };

  useEffect(() => {
    if (url === undefined) return;
    const leaving = new AbortController();
    let latest = live;
    void poll(url, options, leaving.signal, (change) => {
      if (leaving.signal.aborted) return;
      latest = change.atMs === undefined ? { ...latest, ...change } : change;
      if (change.atMs !== undefined) remember(url, change);
      setState({ url, live: latest });
    });
    return () => leaving.abort();
  }, [url]);

  return live;
}

export function useHeld<Answer>(live: Live<Answer>): Live<Answer> {
  const shown = useRef(live);
  const isSelecting = getSelection()?.isCollapsed === false;
  if (isSelecting && shown.current.isFresh && shown.current !== live && shown.current.source === live.source) {
    return { ...shown.current, problem: live.problem, isFresh: live.isFresh, isHeld: true };
  }
  shown.current = live;
  return live;
}

async function poll<Answer>(
  url: string,
  { everyMs = POLL_MS, patienceMs = PATIENCE_MS, read = (response) => response.json() }: Options<Answer>,
  signal: AbortSignal,
  report: (change: Live<Answer>) => void,
): Promise<void> {
  let hasFailed = false;
  while (!signal.aborted) {
    const warn = (): void => report({ isFresh: false, problem: "The server is slow to answer, or has stopped." });
    const patience: number | undefined = hasFailed ? undefined : setTimeout(warn, patienceMs);
    const { live, workMs = 0 } = await ask(url, read, signal);
    clearTimeout(patience);
    report(live);
    hasFailed = live.problem !== undefined;
    if (everyMs === Infinity && !hasFailed) return;
    await new Promise((wake) => setTimeout(wake, hasFailed ? POLL_MS : Math.max(everyMs, workMs * PAUSE_PER_WORK)));
    if (document.hidden) {
      report({ isFresh: false });
      await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
    }
  }
}

async function ask<Answer>(
  url: string,
  read: (response: Response) => Promise<Answer>,
  signal: AbortSignal,
): Promise<{ live: Live<Answer>; workMs?: number }> {
  try {
    const response = await fetch(url, { signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]) });
    if (response.ok) {
      const live = { answer: await read(response), source: url, atMs: Date.now(), isFresh: true };
      return { live, workMs: Number(/work;dur=([\d.]+)/.exec(response.headers.get("Server-Timing") ?? "")?.[1] ?? 0) };
    }
    // The server gives its reasons in plain text. Anything else is the page of a proxy.
    const isPlain = response.headers.get("Content-Type")?.startsWith("text/plain");
    const cause = isPlain ? (await response.text()).trim() : "";
    if (cause && response.status < 500 && !GENERAL_REFUSALS.includes(response.status))
      return {
        live: { refusal: cause, status: response.status, source: url, atMs: Date.now(), isFresh: true },
      };
    return { live: { isFresh: false, problem: cause || `A proxy answers with status ${response.status}.` } };
  } catch {
    return { live: { isFresh: false, problem: "This server does not answer." } };
  }
}

function remember(url: string, live: Live<unknown>): void {
  remembered.delete(url);
  remembered.set(url, live);
  for (const oldest of [...remembered.keys()].slice(0, -REMEMBERED_ANSWERS)) remembered.delete(oldest);
}
