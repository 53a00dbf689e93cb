import type { SessionPage } from "../core/admin/views/sessions.ts";
import { type Child, element } from "./dom.ts";
import { ask, count, duration, link, NONE, type Place, pager, sessionLink, table, whereabouts } from "./parts.ts";

export async function sessionsView(place: Place): Promise<Child[]> {
  const { sessions, remaining } = await ask<SessionPage>("sessions", place);
  const rows = sessions.map((session) => [
    sessionLink(session),
    whereabouts(session),
    session.timeoutMs === undefined ? NONE : duration(session.timeoutMs),
    count(session.ephemerals),
  ]);
  const chosen = sessions.find(({ id }) => id === place.contains);
  return [
    element(
      "section",
      element("h2", "Sessions"),
      table(["Session", "Client", "#Timeout", "#Ephemerals"], rows, "There are none."),
      pager(place, sessions.at(-1)?.id, remaining),
    ),
    chosen && element("section", element("h2", "Its ephemeral nodes"), await ephemeralsOf(chosen.id)),
  ];
}

function ephemeralsOf(session: string): Promise<Child> {
  const row = (path: string): Child[] => [link({ view: "tree", path }, element("code", path))];
  return ask<string[]>("ephemerals", { session }).then(
    (paths) => table(["Path"], paths.map(row), "It has none that an anonymous client may read."),
    (error: Error) => element("p.empty", error.message),
  );
}
