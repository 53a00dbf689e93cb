/** What is around every view: which server this is, how old the view is, and any reason to doubt it. */

import { type ComponentChildren, createContext } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import type { Overview } from "../../core/admin/views/answers.ts";
import { duration, sentence, timeOfDay } from "../format.ts";
import type { Live } from "../live.ts";

/** The server's own figures, which are asked for every second whatever the view. */
export const Server = createContext<Live<Overview>>({ isFresh: false });

interface Props<Answer> {
  readonly live: Live<Answer>;
  /** What to say until the first answer. */
  readonly loading?: string;
  /** What follows a refusal, by its status. */
  readonly waysOn?: Readonly<Record<number, ComponentChildren>>;
  readonly children: (answer: Answer) => ComponentChildren;
}

interface FrameProps<Answer> extends Props<Answer> {
  readonly toolbar?: ComponentChildren;
  /** Whose age the bar tells, if the reader came for something else than `live`. */
  readonly age?: Live<unknown>;
  /** What the view lacks. The bar is always in sight. */
  readonly warnings?: readonly string[];
}

export function Frame<Answer>({ live, toolbar, age = live, warnings = [], ...content }: FrameProps<Answer>) {
  const server = useContext(Server);
  const { answer, problem } = server;
  const alarms = alarmsOf(server, live);
  return (
    <>
      <div id="status" class={alarms.length > 0 ? "alarmed" : ""}>
        <p id="identity">
          {answer && <b>server {answer.serverId}</b>}
          {problem ? <Badge kind="down">no answer</Badge> : answer && <Badge kind={answer.mode} />}
        </p>
        <p role="alert">
          {alarms.join(" ")}{" "}
          {!problem && (
            <span class="warning">{[...warnings, ...(answer?.expiry ? [sentence(answer.expiry)] : [])].join(" ")}</span>
          )}
        </p>
        <Age live={age} />
      </div>
      <div class="stack page">
        {toolbar && <div class="toolbar">{toolbar}</div>}
        <div id="content">
          <Loaded live={live} {...content} />
        </div>
      </div>
    </>
  );
}

export function Card(props: { title: string; id?: string; aside?: ComponentChildren; children: ComponentChildren }) {
  return (
    <section id={props.id}>
      <div class="heading">
        <h2>{props.title}</h2>
        {props.aside}
      </div>
      {props.children}
    </section>
  );
}

/** A card with a request of its own, and so with its own age. */
export function LiveCard<Answer>({ title, id, live, children }: Props<Answer> & { title: string; id: string }) {
  const server = useContext(Server);
  return (
    <Card title={title} id={id} aside={<Age live={live} />}>
      {!server.problem && live.problem && <p class="note warning">{live.problem}</p>}
      <Loaded live={live}>{children}</Loaded>
    </Card>
  );
}

export function Badge({ kind, children = kind }: { kind: string; children?: ComponentChildren }) {
  return <span class={`badge ${kind}`}>{children}</span>;
}

function Loaded<Answer>({ live, loading = "Loading…", waysOn, children }: Props<Answer>) {
  const server = useContext(Server);
  const { answer, refusal, problem, isFresh } = live;
  return (
    <div class={isFresh && !server.problem ? "stack" : "stack stale"} aria-busy={!isFresh && !problem}>
      {answer !== undefined ? (
        children(answer)
      ) : (
        <p class="notice">{refusal ?? (problem ? "Waiting for the server…" : loading)}</p>
      )}
      {waysOn?.[live.status ?? 0]}
    </div>
  );
}

function Age({ live: { atMs, isFresh, isHeld, problem } }: { live: Live<unknown> }) {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  if (atMs === undefined) return <p class="age">{problem ? "Nothing yet" : "Loading…"}</p>;
  const ageMs = Date.now() - atMs;
  const age = ageMs < 2000 ? "just now" : `${duration(ageMs - (ageMs % 1000))} ago`;
  if (problem) return <p class="age warning">{`As of ${timeOfDay(atMs)}, ${age}`}</p>;
  if (isHeld) return <p class="age warning">Paused while text is selected. Updated {age}</p>;
  return <p class="age">{`${isFresh ? "" : "Loading… "}Updated ${age}`}</p>;
}

function alarmsOf({ answer, problem }: Live<Overview>, view: Live<unknown>): string[] {
  if (problem) return [problem];
  const alarms: string[] = [];
  if (answer?.mode === "looking" || answer?.mode === "read-only") {
    alarms.push("This server has no quorum, and is looking for a leader. What it shows may be out of date.");
  } else if (view.problem) {
    alarms.push(view.problem);
  }
  if (answer?.trouble) alarms.push(sentence(answer.trouble));
  if (answer?.digestMismatches)
    alarms.push("This server's tree has differed from its leader's. Its log has the first txn.");
  return alarms;
}
