import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import type { Paged } from "../../core/admin/views/answers.ts";
import { count } from "../format.ts";
import { hrefOf, type Place } from "../place.ts";

export interface Column<Item> {
  readonly heading: string;
  readonly cell: (item: Item) => ComponentChildren;
  /** In ems, so that no column moves when a figure grows. Those without one share the rest. */
  readonly width?: number;
  readonly isNumber?: boolean;
}

interface Props<Item> {
  readonly columns: readonly Column<Item>[];
  readonly items: readonly Item[];
  readonly keyOf: (item: Item) => string;
  readonly ifEmpty?: string;
}

interface Row<Item> {
  readonly key: string;
  readonly item: Item;
  /** Its item has left the list, and it only keeps the room. */
  readonly isGone?: boolean;
}

/** A table that changes by itself. Only the row under the pointer or the keyboard's focus keeps its place. */
export function Table<Item>({ columns, items, keyOf, ifEmpty }: Props<Item>) {
  const body = useRef<HTMLTableSectionElement>(null);
  const drawn = useRef<readonly Row<Item>[]>([]);
  const elements = [...(body.current?.rows ?? [])];
  const pinnedAt = elements.findLastIndex((row) => row.matches(":hover, :has(:focus-visible)"));
  const heights = elements.slice(0, pinnedAt + 1).map((row) => row.getBoundingClientRect().height);
  const rows = items.map((item) => ({ key: keyOf(item), item }));
  drawn.current = aroundPinned(rows, drawn.current.slice(0, pinnedAt + 1));

  if (drawn.current.length === 0) return <p class="note">{ifEmpty}</p>;
  const classOf = ({ isNumber, width }: Column<Item>) => (isNumber ? "number" : width ? undefined : "wide");
  return (
    <table>
      <thead>
        <tr>
          {columns.map((column) => (
            <th key={column.heading} class={classOf(column)} style={{ width: column.width && `${column.width}em` }}>
              {column.heading}
            </th>
          ))}
        </tr>
      </thead>
      <tbody ref={body}>
        {drawn.current.map(({ key, item, isGone }, place) => (
          <tr key={key} class={isGone ? "gone" : undefined} style={{ height: heights[place] && `${heights[place]}px` }}>
            {columns.slice(0, isGone ? 1 : undefined).map((column, index) => (
              <td
                key={column.heading}
                class={classOf(column)}
                data-label={index > 0 && column.width ? column.heading : undefined}
              >
                {column.cell(item)}
              </td>
            ))}
            {isGone && <td colSpan={columns.length - 1}>no longer in this list</td>}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** The last of `before` stays where it is. Above it are the first of the list, or old rows if those are too few. */
function aroundPinned<Item>(rows: readonly Row<Item>[], before: readonly Row<Item>[]): readonly Row<Item>[] {
  const pinned = before.at(-1);
  if (!pinned) return rows;
  const current = new Map(rows.map((row) => [row.key, row]));
  const now = (row: Row<Item>) => current.get(row.key) ?? { ...row, isGone: true };
  const room = before.length - 1;
  const rank = rows.findIndex(({ key }) => key === pinned.key);
  const top = rows.slice(0, rank < 0 ? room : Math.min(rank, room));
  for (const [place, row] of before.entries()) {
    if (top.length < room && !top.some(({ key }) => key === row.key)) top.splice(place, 0, now(row));
  }
  top.push(now(pinned));
  for (const { key } of top) current.delete(key);
  return [...top, ...current.values()];
}

export function Pager({ place, page: { previous, next, remaining } }: { place: Place; page: Paged }) {
  if (remaining === 0 && previous === undefined) return null;
  const link = (after: string, text: string) => <a href={hrefOf({ ...place, after })}>{text}</a>;
  return (
    <nav class="pager" aria-label="Pages">
      {previous ? link("", "First page") : null}
      {previous !== undefined && link(previous, "Previous page")}
      {remaining > 0 && link(next ?? "", `Next page (${count(remaining)} more)`)}
    </nav>
  );
}
