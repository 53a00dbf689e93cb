/** The page's state is all in its address, so that any view can be linked to, and Back works. */

import { useLayoutEffect, useState } from "preact/hooks";

export type Place = Readonly<Record<string, string>>;

/** Where the reader was in one entry of the browser's history. */
interface Bookmark {
  readonly scrollY: number;
  readonly focusedHref: string | undefined;
}

export function hrefOf(place: Place): string {
  return `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value !== ""))}`;
}

export function goTo(place: Place): void {
  location.hash = hrefOf(place);
}

/** Changes the address without adding a step to the history, and without scrolling. */
export function amend(place: Place): void {
  history.replaceState(history.state, "", hrefOf(place));
  dispatchEvent(new PopStateEvent("popstate"));
}

/**
 * The current place. The browser would restore the scroll before the view is drawn, and knows nothing of the focus
 * within one document, so both are restored here.
 */
export function usePlace(): Place {
  const [{ entry, place }, setVisit] = useState(currentVisit);
  const [bookmarks] = useState(() => new Map<number, Bookmark>());

  useLayoutEffect(() => {
    history.scrollRestoration = "manual";
    const main = document.querySelector("main");
    const bookmark = bookmarks.get(entry);
    const links = [...document.querySelectorAll<HTMLAnchorElement>("main a")];
    const link = links.find(({ href }) => href === bookmark?.focusedHref);
    const isFocusLost = bookmarks.size > 0 && document.activeElement === document.body;
    (link ?? (isFocusLost ? main : undefined))?.focus({ preventScroll: true });
    scrollTo(0, bookmark?.scrollY ?? 0);

    // Following a link takes the focus from it before `popstate`.
    let focused = document.activeElement;
    const onFocus = (): void => {
      focused = document.activeElement;
    };
    const onMove = (): void => {
      const next = currentVisit();
      if (next.entry !== entry) {
        bookmarks.set(entry, { scrollY, focusedHref: focused instanceof HTMLAnchorElement ? focused.href : undefined });
        // A tab or a pager is still there in the next view.
        if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
      }
      setVisit(next);
    };
    const listening = new AbortController();
    addEventListener("focusin", onFocus, listening);
    addEventListener("popstate", onMove, listening);
    return () => listening.abort();
  }, [entry]);

  return place;
}

/** An entry of the history gets a number when it is first seen. */
function currentVisit(): { entry: number; place: Place } {
  if (typeof history.state !== "number") history.replaceState(Math.random(), "");
  return { entry: history.state, place: Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
}
