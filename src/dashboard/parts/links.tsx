/** The ways from one view to another. */

import { Fragment } from "preact";
import type { SessionView, SilentMember } from "../../core/admin/views/answers.ts";
import { api } from "../live.ts";
import { amend, goTo, hrefOf, type Place } from "../place.ts";

/** Blanks at the end of a name or in a row, and characters that take no room. */
const INVISIBLE = /((?<=^|\/) +| +(?=$|\/)| {2,}|(?! )[\p{Cf}\p{Z}])/u;

/** Marks what could not be seen, and leaves the text as it is for copying. */
export function Visible({ text }: { text: string }) {
  const marked = (run: string) =>
    [...run].map((character, index) => (
      <span
        key={index}
        class="blank"
        title={`U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`}
      >
        {character}
      </span>
    ));
  return <>{text.split(INVISIBLE).map((part, index) => (index % 2 === 0 ? part : marked(part)))}</>;
}

export function Name({ name }: { name: string }) {
  return (
    <code>
      <Visible text={name} />
    </code>
  );
}

export function NodeLink({ path, name = path }: { path: string; name?: string }) {
  return (
    <a href={hrefOf({ view: "tree", path })}>
      <Name name={name} />
    </a>
  );
}

export function SessionLink({ id }: { id: string }) {
  return (
    <a href={hrefOf({ view: "sessions", id })}>
      <code class="id">{id}</code>
    </a>
  );
}

export function whereabouts({ connection, openedOn }: SessionView): string {
  return connection
    ? `${connection.user ? `${connection.user}, ` : ""}${connection.client} at server ${connection.server}`
    : `opened on server ${openedOn}`;
}

/** Says why some of these sessions have no address. */
export function AddressNote(props: {
  sessions: readonly (SessionView | undefined)[];
  silent: readonly SilentMember[];
}) {
  if (props.sessions.every((session) => !session || session.connection)) return null;
  const causes = props.silent.map(({ server, cause }) => `Server ${server} does not tell: ${cause}.`);
  return (
    <p class="note">
      {causes.length === 0
        ? "A session without an address had no connection to any member when they were last asked."
        : `Only the member that a client is connected to knows its address, and that member's dashboard shows it. ${causes.join(" ")}`}
    </p>
  );
}

export function Breadcrumbs({ place, path }: { place: Place; path: string }) {
  const names = path.split("/").filter((name) => name !== "");
  const crumbs = names.map((name, index) => ({ name, path: `/${names.slice(0, index + 1).join("/")}` }));
  return (
    <nav id="crumbs" aria-label="Path">
      <a href={hrefOf(place)}>root</a>
      {crumbs.map(({ name, path }) => (
        <Fragment key={path}>
          <span class="faint">/</span>
          <a href={hrefOf({ ...place, path })}>
            <Visible text={name} />
          </a>
        </Fragment>
      ))}
    </nav>
  );
}

export function Filter({ place, hint }: { place: Place; hint: string }) {
  return (
    <input
      type="search"
      aria-label="Filter"
      placeholder={hint}
      value={place.contains ?? ""}
      onInput={({ currentTarget }) => amend({ ...place, contains: currentTarget.value, after: "" })}
    />
  );
}

/** Chooses the figure that a view is ordered by. */
export function Choice({ place, chosen, options }: { place: Place; chosen: string; options: readonly string[] }) {
  return (
    <div class="choice">
      {options.map((by) => (
        <button key={by} type="button" aria-pressed={by === chosen} onClick={() => amend({ ...place, by })}>
          By {by}
        </button>
      ))}
    </div>
  );
}

/** For a path from a log or a chat, which often comes with blanks around it or a slash at its end. */
export function PathBox({ view }: { view: string }) {
  return (
    <input
      aria-label="Go to a path"
      placeholder="Go to a path"
      enterKeyHint="go"
      onKeyDown={async ({ key, currentTarget: { value } }) => {
        if (key !== "Enter") return;
        const [typed = "", trimmed = ""] = [value.trimStart(), value.trim()].map(
          (text) => `/${text.replace(/^\/|\/$/g, "")}`,
        );
        // A name may really end in a blank.
        const isExact =
          typed !== trimmed &&
          (await fetch(api("node", { path: typed })).then(
            ({ ok }) => ok,
            () => false,
          ));
        goTo({ view, path: isExact ? typed : trimmed });
      }}
    />
  );
}
