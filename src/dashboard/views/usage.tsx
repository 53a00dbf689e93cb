/** What fills the tree, as a picture to drill into and as a table. */

import { useRef } from "preact/hooks";
import type { Amount, Usage } from "../../core/admin/views/answers.ts";
import { childOf } from "../../protocol/paths.ts";
import { bytes, count, counted, NONE } from "../format.ts";
import { api, useLive } from "../live.ts";
import { Card, Frame } from "../parts/frame.tsx";
import { Breadcrumbs, Choice, Name, PathBox, Visible } from "../parts/links.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { hrefOf, type Place } from "../place.ts";
import { type Box, treemap } from "../treemap.ts";
import { waysOnFrom } from "./ended.tsx";

/** Each answer takes a pass over the whole tree. */
const EVERY_MS = 5000;
const WHOLE: Box = { left: 0, top: 0, width: 200, height: 100 };
const COLOURS = 4;

interface Part extends Amount {
  readonly name: string;
  /** Only a child can be drilled into. */
  readonly href?: string;
  /** Its bytes are not known. */
  readonly isProtected?: boolean;
}

export function UsageView({ path, place }: { path: string; place: Place }) {
  const live = useLive<Usage>(api("usage", { path }), { everyMs: EVERY_MS });
  const by = place.by === "bytes" ? "bytes" : "nodes";
  const toolbar = (
    <>
      <Breadcrumbs place={{ view: "usage", by }} path={path} />
      <a href={hrefOf({ view: "tree", path })}>Open in the tree</a>
      <PathBox view="usage" />
      <Choice place={place} chosen={by} options={["nodes", "bytes"]} />
    </>
  );
  return (
    <Frame live={live} toolbar={toolbar} waysOn={waysOnFrom(path)}>
      {(usage) => {
        const parts = partsOf(usage, by);
        return (
          <Card title={amountText(wholeOf(usage))} id="usage">
            {usage.hidden > 0 && by === "bytes" && (
              <p class="note">
                The shares are of the data that you may read. That of {counted(usage.hidden, "protected node")} is not
                counted.
              </p>
            )}
            <Picture key={by} parts={parts.filter((part) => part[by] > 0)} by={by} />
            <Table key={`by ${by}`} columns={columnsOf(wholeOf(usage), by)} items={parts} keyOf={keyOf} />
          </Card>
        );
      }}
    </Frame>
  );
}

/** The tiles keep their places while the pointer is on the picture. */
function Picture({ parts, by }: { parts: readonly Part[]; by: keyof Amount }) {
  const picture = useRef<HTMLDivElement>(null);
  const tiles = useRef<readonly (Part & Box)[]>([]);
  if (!picture.current?.matches(":hover")) {
    const boxes = treemap(
      parts.map((part) => part[by]),
      WHOLE,
    );
    tiles.current = parts.map((part, index) => ({ ...part, ...(boxes[index] ?? WHOLE) }));
  }
  if (tiles.current.length === 0) return null;
  const across = (length: number) => `${(100 * length) / WHOLE.width}%`;
  return (
    // The table says the same to the keyboard and to a screen reader.
    <div class="treemap" ref={picture} aria-hidden="true">
      {tiles.current.map((tile, index) => {
        const now = parts.find((part) => keyOf(part) === keyOf(tile));
        const amount = now ? amountText(now) : "no longer listed";
        const style = {
          left: across(tile.left),
          width: across(tile.width),
          top: `${tile.top}%`,
          height: `${tile.height}%`,
        };
        return (
          <a
            key={keyOf(tile)}
            href={tile.href}
            tabIndex={-1}
            class={tile.href && `series${index % COLOURS}`}
            style={style}
            title={`${tile.name}: ${amount}`}
          >
            <b>
              <Visible text={tile.name} />
            </b>
            <span>{amount}</span>
          </a>
        );
      })}
    </div>
  );
}

function wholeOf({ nodes, bytes, hidden }: Usage): Amount {
  return { nodes: nodes + hidden, bytes };
}

/** Together they are the whole. */
function partsOf({ path, children, rest, ownBytes, hidden }: Usage, by: keyof Amount): Part[] {
  const parts: Part[] = [
    ...children.map((child) => ({ ...child, href: hrefOf({ view: "usage", by, path: childOf(path, child.name) }) })),
    { name: "This node itself", nodes: 1, bytes: ownBytes },
    { ...rest, name: counted(rest.children, "other") },
    { name: "Protected", nodes: hidden, bytes: 0, isProtected: true },
  ];
  return parts.filter(({ nodes }) => nodes > 0).sort((a, b) => b[by] - a[by]);
}

function columnsOf(whole: Amount, by: keyof Amount): Column<Part>[] {
  const share = (part: Part) => (whole[by] > 0 ? part[by] / whole[by] : 0);
  return [
    {
      heading: "Child",
      cell: ({ name, href }) =>
        href ? (
          <a href={href}>
            <Name name={name} />
          </a>
        ) : (
          name
        ),
    },
    { heading: "Nodes", width: 9, isNumber: true, cell: (part) => count(part.nodes) },
    { heading: "Data", width: 8, isNumber: true, cell: (part) => (part.isProtected ? NONE : bytes(part.bytes)) },
    {
      heading: "Share",
      width: 6,
      isNumber: true,
      cell: (part) => (part.isProtected && by === "bytes" ? NONE : `${(100 * share(part)).toFixed(1)}%`),
    },
  ];
}

function keyOf({ href, name }: Part): string {
  return href ?? name.replace(/^[\d,]+/, "");
}

function amountText({ nodes, bytes: size, isProtected }: Omit<Part, "name">): string {
  return isProtected ? counted(nodes, "node") : `${counted(nodes, "node")} · ${bytes(size)}`;
}
