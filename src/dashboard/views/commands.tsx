import { useMemo, useState } from "preact/hooks";
import type { CommandList, CommandView } from "../../core/admin/views/answers.ts";
import { indentedJson } from "../format.ts";
import { api, useLive } from "../live.ts";
import { Card, Frame, LiveCard } from "../parts/frame.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { hrefOf } from "../place.ts";

const MAX_SHOWN_CHARACTERS = 200_000;

const CAUTIONS: Readonly<Record<NonNullable<CommandView["caution"]>, string>> = {
  resets: "It wipes figures, so no click runs it. Run it from a terminal:",
  printsPaths: "It can be very long, so the dashboard does not show it. Run it from a terminal:",
};

export function CommandsView({ chosen }: { chosen: string | undefined }) {
  const live = useLive<CommandList>(api("commands"));
  const [clicks, setClicks] = useState(0);
  const columns: Column<CommandView>[] = [
    {
      heading: "Name",
      width: 16,
      cell: ({ name }) => (
        <a href={hrefOf({ view: "commands", name })} onClick={() => setClicks(clicks + 1)}>
          <code>{name}</code>
        </a>
      ),
    },
    { heading: "Word", width: 5, cell: ({ word }) => word && <code>{word}</code> },
    { heading: "What it shows or does", cell: ({ about }) => about },
  ];
  const command = live.answer?.commands.find(({ name }) => name === chosen);
  const address = new URL(`.${live.answer?.url}/${command?.name}`, location.href).href;
  // The answer stays text, since parsing it would round its longs. The fragment is not sent, and makes it ask anew.
  const asked = command && !command.caution ? `${address}#${clicks}` : undefined;
  const answer = useLive(asked, { everyMs: Infinity, read: (response) => response.text() });
  const own = answer.source?.startsWith(`${address}#`) ? answer : { isFresh: false, problem: answer.problem };
  return (
    <Frame live={live} age={asked ? own : live}>
      {({ commands }) => (
        <div class={command ? "pair second-first" : undefined}>
          <Card title="Commands" id="commands">
            <Table columns={columns} items={commands} keyOf={({ name }) => name} />
          </Card>
          {command?.caution ? (
            <Card title={command.name} id="answer">
              <p class="note">{CAUTIONS[command.caution]}</p>
              <pre>curl {address}</pre>
            </Card>
          ) : (
            command && (
              <LiveCard<string> title={command.name} id="answer" live={own}>
                {(text) => <Answer text={text} address={address} />}
              </LiveCard>
            )
          )}
        </div>
      )}
    </Frame>
  );
}

function Answer({ text, address }: { text: string; address: string }) {
  const indented = useMemo(() => indentedJson(text) ?? text, [text]);
  return (
    <div>
      <pre>{indented.slice(0, MAX_SHOWN_CHARACTERS)}</pre>
      <p class="note">
        {indented.length > MAX_SHOWN_CHARACTERS && "Only the start is shown. "}
        <a href={address}>Open as JSON</a>
      </p>
    </div>
  );
}
