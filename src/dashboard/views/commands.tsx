import type { CommandList, CommandView } from "../../core/admin/views/answers.ts";
import { api, useLive } from "../live.ts";
import { Card, Frame, LiveCard } from "../parts/frame.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { hrefOf } from "../place.ts";

const MAX_SHOWN_CHARACTERS = 200_000;

const CAUTIONS: Readonly<Record<NonNullable<CommandView["caution"]>, string>> = {
  resets: "It wipes figures, and the dashboard changes nothing. Run it from a terminal:",
  printsPaths: "It can be very long, so the dashboard does not show it. Run it from a terminal:",
};

const COLUMNS: Column<CommandView>[] = [
  {
    heading: "Name",
    width: 16,
    cell: ({ name }) => (
      <a href={hrefOf({ view: "commands", name })}>
        <code>{name}</code>
      </a>
    ),
  },
  { heading: "Word", width: 5, cell: ({ word }) => word && <code>{word}</code> },
  { heading: "What it shows or does", cell: ({ about }) => about },
];

export function CommandsView({ chosen }: { chosen: string | undefined }) {
  const live = useLive<CommandList>(api("commands"));
  return (
    <Frame live={live}>
      {({ url, commands }) => {
        const command = commands.find(({ name }) => name === chosen);
        const address = new URL(`.${url}/${command?.name}`, location.href).href;
        return (
          <div class={command ? "pair second-first" : undefined}>
            <Card title="Commands" id="commands">
              <Table columns={COLUMNS} items={commands} keyOf={({ name }) => name} />
            </Card>
            {command?.caution ? (
              <Card title={command.name} id="answer">
                <p class="note">{CAUTIONS[command.caution]}</p>
                <pre>curl {address}</pre>
              </Card>
            ) : (
              command && <Answer key={address} name={command.name} address={address} />
            )}
          </div>
        );
      }}
    </Frame>
  );
}

/** The answer stays text, since parsing it would round its longs. */
function Answer({ name, address }: { name: string; address: string }) {
  const live = useLive(address, { everyMs: Infinity, read: (response) => response.text() });
  return (
    <LiveCard title={name} id="answer" live={live}>
      {(text) => (
        <div>
          <pre>{text.slice(0, MAX_SHOWN_CHARACTERS)}</pre>
          <p class="note">
            {text.length > MAX_SHOWN_CHARACTERS && "Only the start is shown. "}
            <a href={address}>Open as JSON</a>
          </p>
        </div>
      )}
    </LiveCard>
  );
}
