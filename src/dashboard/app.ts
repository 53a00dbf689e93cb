/** The dashboard's entry point in the browser. */

import type { MemberView } from "../core/admin/views/members.ts";
import type { Overview } from "../core/admin/views/overview.ts";
import { chartSample } from "./charts.ts";
import { browser, byId, element, filled, show } from "./dom.ts";
import { showMembers, showOverview } from "./overview.ts";
import { ask, currentPlace, link } from "./parts.ts";
import { sessionsView } from "./sessions.ts";
import { breadcrumbs, treeView } from "./tree.ts";

const POLL_MS = 1000;
const TYPING_PAUSE_MS = 200;
const TABS = { overview: "Overview", sessions: "Sessions", tree: "Tree" };

let visit = 0;
let typing: ReturnType<typeof setTimeout> | undefined;

/** Sessions and nodes are read when asked for, so that a list does not move under the pointer. */
async function navigate(): Promise<void> {
  const place = currentPlace();
  const view = place.view === "tree" || place.view === "sessions" ? place.view : "overview";
  const thisVisit = ++visit;
  show(
    "tabs",
    ...Object.entries(TABS).map(([tab, name]) =>
      filled(link({ view: tab }, name), { "aria-current": `${tab === view}` }),
    ),
  );
  byId("overview").hidden = view !== "overview";
  byId("browser").hidden = view === "overview";
  if (view === "overview") return;
  if (typing === undefined) byId("filter").value = place.contains ?? "";
  show("crumbs", ...(view === "tree" ? breadcrumbs(place.path ?? "/") : []));
  const content = await (view === "tree" ? treeView : sessionsView)(place).catch((error: Error) => [
    element("section", element("p.empty", error.message)),
  ]);
  if (thisVisit === visit) show("content", ...content);
}

/** Each poll has its own loop, so that a member that is slow to answer holds up nothing else. */
async function poll(action: () => Promise<void>): Promise<void> {
  if (!browser.document.hidden) await action();
  setTimeout(() => poll(action), POLL_MS);
}

async function refreshOverview(): Promise<void> {
  try {
    const sample = await ask<Overview>("overview");
    showOverview(sample);
    chartSample(sample);
  } catch (error) {
    show("alarm", `${(error as Error).message} What is shown is from its last answer.`);
  }
}

async function refreshMembers(): Promise<void> {
  // The overview's poll raises the alarm.
  if (!byId("overview").hidden) await ask<MemberView[]>("members").then(showMembers, () => undefined);
}

byId("filter").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => {
    typing = undefined;
    browser.location.hash = `${new URLSearchParams({ ...currentPlace(), contains: byId("filter").value, after: "" })}`;
  }, TYPING_PAUSE_MS);
});
byId("refresh").addEventListener("click", navigate);
browser.addEventListener("hashchange", navigate);
void navigate();
void poll(refreshOverview);
void poll(refreshMembers);
