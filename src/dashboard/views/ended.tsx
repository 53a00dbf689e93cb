/** What became of a node or a session that is no more. */

import { useContext } from "preact/hooks";
import type { Deletion, Horizon, SessionEnd } from "../../core/admin/views/answers.ts";
import { time } from "../format.ts";
import { api, useLive } from "../live.ts";
import { Card, Server } from "../parts/frame.tsx";
import { SessionLink } from "../parts/links.tsx";
import { OwnGrants } from "./users.tsx";

const ENDINGS: Readonly<Record<NonNullable<SessionEnd["found"]>["how"], string>> = {
  closed: "Its client closed it",
  expired: "It expired, or an operator ended it through another member,",
};

/** For a path that cannot be shown. */
export function waysOnFrom(path: string) {
  return { 403: <OwnGrants />, 404: <DeletedNode path={path} /> };
}

function DeletedNode({ path }: { path: string }) {
  const { answer } = useLive<Deletion>(api("deletion", { path }), { everyMs: Infinity });
  const isLocked = useContext(Server).answer?.isLocked;
  if (!answer) return null;
  const word = shellWord(path);
  const [source, target] = isLocked
    ? ["--profile admin.cfg", "--profile admin.cfg"]
    : ["zoo.cfg", "--server HOST:PORT"];
  if (!answer.found) {
    return (
      <Card title="Was it deleted?" id="ended">
        <p class="note">{`This server knows of no deletion${sinceText(answer)}. The logs go further back:`}</p>
        <pre>{`zabra history ${source} ${word}`}</pre>
      </Card>
    );
  }
  const { last, first } = answer.found;
  return (
    <Card title="It was deleted" id="ended">
      <p>
        At <time>{time(last.timeMs)}</time>, in txn <code>{last.zxid}</code>, by{" "}
        {last.session === "0x0" ? "the server" : <SessionLink id={last.session} />}
        {last.client && ` (${last.client})`}
        {last.cause && `: ${last.cause}`}.
      </p>
      {last.cause?.startsWith("its session") ? (
        <p class="note">It was ephemeral, so only its client can make it again.</p>
      ) : (
        <>
          <p class="note">An operator can get it back, with all that was below it:</p>
          <pre>
            {`zabra backup ${source} before.backup --before ${first.zxid}\n`}
            {`zabra export ${word} --backup before.backup > node.jsonl\n`}
            {`zabra import node.jsonl ${target}`}
          </pre>
        </>
      )}
    </Card>
  );
}

export function EndedSession({ id }: { id: string }) {
  const { answer } = useLive<SessionEnd>(api("session-end", { session: id }), { everyMs: Infinity });
  if (!answer) return null;
  const { found } = answer;
  return (
    <Card title={found ? "It has ended" : "Has it ended?"} id="ended">
      <p>
        {found
          ? `${found.operator ? `The operator ${found.operator} ended it` : ENDINGS[found.how]} at ${time(found.timeMs)}.${found.client ? ` Its client was ${found.client}.` : ""}`
          : `This server knows of no end of it${sinceText(answer)}.`}
      </p>
    </Card>
  );
}

function sinceText({ sinceMs }: Horizon): string {
  return sinceMs === undefined ? "" : ` since ${time(sinceMs)}`;
}

/** A client chose the name, and the reader will paste it into a shell. */
function shellWord(text: string): string {
  return /^[\w/.-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
