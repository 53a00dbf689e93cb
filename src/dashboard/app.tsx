/** The dashboard's entry point: the header, and the view that the address names. */

import { type ComponentChildren, render } from "preact";
import { useEffect } from "preact/hooks";
import type { Overview } from "../core/admin/views/answers.ts";
import { duration } from "./format.ts";
import { api, usePolled } from "./live.ts";
import { Actions } from "./parts/actions.tsx";
import { Server } from "./parts/frame.tsx";
import { hrefOf, type Place, usePlace } from "./place.ts";
import { BusiestView } from "./views/busiest.tsx";
import { type Sample, useSamples } from "./views/charts.tsx";
import { CommandsView } from "./views/commands.tsx";
import { TreeView } from "./views/node.tsx";
import { OverviewView } from "./views/overview.tsx";
import { SessionListView, SessionPageView } from "./views/sessions.tsx";
import { UsageView } from "./views/usage.tsx";
import { UsersView } from "./views/users.tsx";

const TABS = {
  overview: "Overview",
  sessions: "Sessions",
  tree: "Tree",
  usage: "Usage",
  busiest: "Busiest",
  users: "Users",
  commands: "Commands",
};

function App() {
  const place = usePlace();
  const server = usePolled<Overview>(api("overview"));
  const samples = useSamples(server);
  const { answer } = server;
  const title = answer ? `Zabra · server ${answer.serverId} · ${server.problem ? "no answer" : answer.mode}` : "Zabra";
  useEffect(() => {
    document.title = title;
  }, [title]);
  const tab = Object.keys(TABS).find((view) => view === place.view) ?? "overview";

  return (
    <Server.Provider value={server}>
      <header>
        <h1>
          <img src="dashboard/icon.svg" alt="" width="26" height="26" />
          Zabra
        </h1>
        <nav aria-label="Views">
          {Object.entries(TABS)
            .filter(([view]) => view !== "users" || answer?.isLocked)
            .map(([view, name]) => (
              <a key={view} href={hrefOf({ view })} aria-current={view === tab ? "page" : undefined}>
                {name}
              </a>
            ))}
        </nav>
        <p class="faint">
          {answer?.visitor && (
            <b id="visitor">{`${answer.visitor.name}${answer.visitor.isOperator ? " (operator)" : ""} · `}</b>
          )}
          {answer && `${server.problem ? "" : `up ${duration(answer.uptimeMs)} · `}version ${answer.version}`}
        </p>
      </header>
      <Actions>
        <main tabIndex={-1}>{viewOf(place, samples)}</main>
      </Actions>
    </Server.Provider>
  );
}

/** Each subject has its own key, so that nothing of one is ever shown under the name of another. */
function viewOf(place: Place, samples: readonly Sample[]): ComponentChildren {
  const { view, path = "/", id, name } = place;
  switch (view) {
    case "sessions":
      return id ? <SessionPageView key={id} id={id} place={place} /> : <SessionListView place={place} />;
    case "tree":
      return <TreeView key={path} path={path} place={place} />;
    case "usage":
      return <UsageView key={path} path={path} place={place} />;
    case "busiest":
      return <BusiestView place={place} />;
    case "users":
      return <UsersView />;
    case "commands":
      return <CommandsView chosen={name} />;
    default:
      return <OverviewView samples={samples} />;
  }
}

render(<App />, document.body.appendChild(document.createElement("div")));
