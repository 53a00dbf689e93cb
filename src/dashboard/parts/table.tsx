import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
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
  /** Only a row whose item has left the list has this: the room that it keeps. */
  readonly goneHeight?: number;
}

/**
 * A table that changes by itself, but not under the pointer or the keyboard's focus. The rows down to there keep
 * their places, and one whose item has left says so. The rows below follow the list.
 */
export function Table<Item>({ columns, items, keyOf, ifEmpty }: Props<Item>) {
  const body = useRef<HTMLTableSectionElement>(null);
  const drawn = useRef<readonly Row<Item>[]>([]);
  const elements = [...(body.current?.rows ?? [])];
  const pinnedCount = elements.findLastIndex((row) => row.matches(":hover, :has(:focus-visible)")) + 1;
  const current = new Map(items.map((item) => [keyOf(item), { key: keyOf(item), item }]));
  const pinned = drawn.current
    .slice(0, pinnedCount)
    .map(
      (row, index) => current.get(row.key) ?? { ...row, goneHeight: elements[index]?.getBoundingClientRect().height },
    );
  for (const { key } of pinned) current.delete(key);
  drawn.current = [...pinned, ...current.values()];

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
        {drawn.current.map(({ key, item, goneHeight }) => (
          <tr key={key} class={goneHeight ? "gone" : undefined} style={{ height: goneHeight && `${goneHeight}px` }}>
            {columns.slice(0, goneHeight ? 1 : undefined).map((column, index) => (
              <td
                key={column.heading}
                class={classOf(column)}
                data-label={index > 0 && column.width ? column.heading : undefined}
              >
                {column.cell(item)}
              </td>
            ))}
            {goneHeight && <td colSpan={columns.length - 1}>no longer in this list</td>}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** `next` is what the address gets as `after` for the page that follows. */
export function Pager({ place, next, remaining }: { place: Place; next: string | undefined; remaining: number }) {
  const hasMore = remaining > 0 && next !== undefined;
  if (!hasMore && !place.after) return null;
  return (
    <nav class="pager" aria-label="Pages">
      {place.after ? <a href={hrefOf({ ...place, after: "" })}>First page</a> : null}
      {hasMore && <a href={hrefOf({ ...place, after: next })}>Next page ({count(remaining)} more)</a>}
    </nav>
  );
}
