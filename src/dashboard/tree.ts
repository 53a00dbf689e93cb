import type { NodeView } from "../core/admin/views/nodes.ts";
import type { SessionView } from "../core/admin/views/sessions.ts";
import { type Child, type Element, element } from "./dom.ts";
import { ask, badge, bytes, count, link, type Place, pager, sessionLink, table, time, whereabouts } from "./parts.ts";

const HEX_BYTES = 2048;

/** By bit, lowest first. */
const PERMISSIONS = ["read", "write", "create", "delete", "admin"];

export function breadcrumbs(path: string): Child[] {
  const names = path.split("/").filter((name) => name !== "");
  const crumbs = names.map((name, index) =>
    link({ view: "tree", path: `/${names.slice(0, index + 1).join("/")}` }, name),
  );
  return [link({ view: "tree" }, "root"), ...crumbs.flatMap((crumb) => [element("span.faint", "/"), crumb])];
}

export async function treeView(place: Place): Promise<Child[]> {
  const node = await ask<NodeView>("node", { path: "/", ...place });
  const acl = node.acl.map(({ scheme, id, perms }) => [
    element("code", `${scheme}:${id}`),
    PERMISSIONS.filter((_, bit) => perms & (1 << bit)).join(", "),
  ]);
  const stat = Object.entries(node.stat).map(([field, value]) => {
    return element(
      "div",
      element("dt", field),
      element("dd", field.endsWith("time") ? time(Number(value)) : `${value}`),
    );
  });
  return [
    element(
      "div.columns",
      childList(node, place),
      element(
        "div.stack",
        node.owner && element("section", element("h2", "Ephemeral, owned by"), ownerOf(node.owner)),
        element("section", element("h2", `Data · ${bytes(node.stat.dataLength)}`), ...dataOf(node)),
        element("section", element("h2", "Stat"), element("dl.stat", ...stat)),
        element("section.acl", element("h2", "ACL"), table(["Who", "May"], acl)),
      ),
    ),
  ];
}

function childList({ path, children, remaining, hidden, stat }: NodeView, place: Place): Element {
  // With some left out, the first that is shown may not be the first.
  const isWholeStart = !place.after && !place.contains && hidden === 0;
  const first = isWholeStart ? children.find(({ name, owner }) => owner && /\d{10}$/.test(name)) : undefined;
  const rows = children.map((child) => [
    element(
      "span",
      link({ view: "tree", path: `${path === "/" ? "" : path}/${child.name}` }, element("code", child.name)),
      child === first && badge("leader", "first in line"),
    ),
    child.owner && ownerOf(child.owner),
    bytes(child.dataLength),
    count(child.numChildren),
  ]);
  return element(
    "section",
    element("h2", `Children · ${count(stat.numChildren)}`),
    table(["Name", "Owner", "#Data", "#Children"], rows, place.contains ? "None matches the filter." : "None to show."),
    pager(place, children.at(-1)?.name, remaining),
    hidden > 0 && element("p.empty", `Not shown: ${count(hidden)} that an anonymous client may not read.`),
  );
}

function ownerOf(session: SessionView): Element {
  return element("span.owner", sessionLink(session), element("div.faint", whereabouts(session)));
}

function dataOf({ base64, stat }: NodeView): Child[] {
  if (!base64) return [element("p.empty", base64 === null ? "Null." : "Empty.")];
  const data = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(data, { stream: data.length < stat.dataLength });
  const isText = !/[^\P{Cc}\t\r\n]|\ufffd/u.test(text);
  const shown = isText ? data : data.subarray(0, HEX_BYTES);
  return [
    element("pre", isText ? text : Array.from(shown, (byte) => byte.toString(16).padStart(2, "0")).join(" ")),
    shown.length < stat.dataLength && element("p.empty", `Only the first ${bytes(shown.length)} are shown.`),
  ];
}
