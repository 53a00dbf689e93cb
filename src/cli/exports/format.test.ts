import { expect, test } from "vitest";
import { walk } from "../common/walk.ts";
import { endLine, headerLine, nodeLine } from "./format.ts";
import { readExport } from "./reader.ts";

const OPEN = [{ scheme: "world", id: "anyone", perms: 31 }];
const NODES = [
  { path: "/a", data: null, acl: OPEN, kind: "container", nextSequence: 7 },
  { path: "/a/b", data: Buffer.of(0xff), acl: [{ scheme: "x509", id: "CN=a:b,O=c", perms: 33 }], kind: "persistent" },
  { path: "/a/b/c", data: Buffer.from("\ufeffé\n\u2028"), acl: [{ ...OPEN[0], perms: 0 }], kind: "ttl", ttlMs: 5 },
  { path: "/a/b-2", data: Buffer.alloc(0), acl: OPEN, kind: "ephemeral" },
];
const LINES = [headerLine({}), ...NODES.map(nodeLine), endLine(NODES.length)];
const TEXT = LINES.join("");

/** In pieces that split lines and characters. */
async function read(content) {
  const bytes = Buffer.from(content);
  async function* chunks() {
    for (let at = 0; at < bytes.length; at += 7) yield bytes.subarray(at, at + 7);
  }
  const nodes = [];
  for await (const batch of readExport(chunks(), "file")) nodes.push(...batch);
  return nodes;
}

test("nodes come back exactly, however the file was saved", async () => {
  const respelled = LINES.map((line) => JSON.stringify(JSON.parse(line), null, 1).replaceAll("\n", " ")).join("\n");
  for (const text of [TEXT, `\ufeff${TEXT.replaceAll("\n", " \r\n\r\n")}`, respelled])
    expect(await read(text)).toEqual(NODES);
});

test("a file in another encoding, or with bare CRs, is refused with the cause", async () => {
  await expect(read(Buffer.from(`\ufeff${TEXT}`, "utf16le"))).rejects.toThrow(/line 1: .*UTF-8/);
  const unchecked = TEXT.replace(/,"check":"\w+"/g, "");
  await expect(read(Buffer.from(unchecked, "latin1"))).rejects.toThrow(/line 4: .*UTF-8/);
  await expect(read(unchecked.replace("é", "\\ud800"))).rejects.toThrow(/line 4: .*surrogate/);
  await expect(read(TEXT.replaceAll("\n", "\r"))).rejects.toThrow(/line 1: .*bare CR/);
});

test.each([['{"toString":0}'], ['["world:anyone:r"]']])("an ACL entry such as %s is refused by line", async (entry) => {
  const text = TEXT.replace(/,"check":"\w+"/g, "").replace('"world:anyone:cdrwa"', entry);
  await expect(read(text)).rejects.toThrow("file, line 2: an ACL entry does not have the form");
});

test("a file that is cut anywhere is refused", async () => {
  for (let length = 0; length < TEXT.length - 1; length++) {
    await expect(read(TEXT.slice(0, length))).rejects.toThrow(/^file, line \d: /);
  }
});

test("a changed byte in a node's line is refused with that line", async () => {
  const bytes = Buffer.from(TEXT);
  for (let at = LINES[0].length, line = 2; line <= 5; at++) {
    const changed = Buffer.from(bytes).fill(bytes[at] ^ 1, at, at + 1);
    await expect(read(changed)).rejects.toThrow(`file, line ${line}: `);
    if (bytes[at] === 10) line++;
  }
});

test.each([
  [[0, 1, 3, 4, 5], "line 3: /a/b/c does not follow its parent"],
  [[0, 1, 2, 3, 5], "line 5: the end line counts 4 nodes, but 3"],
  [[0, 1, 2, 2, 3, 5], "line 4: /a/b is repeated or out of order"],
  [[0, 1, 2, 3, 4, 5, 0], "line 7: it comes after the end"],
  [[1, 2, 3, 4, 5], "line 1: it is not the header"],
])("the lines %j are refused", (order, message) =>
  expect(read(order.map((index) => LINES[index]).join(""))).rejects.toThrow(message),
);

test("a line without its check may be edited", async () => {
  const edited = TEXT.replace(/"data":"",(.*),"check":"\w+"/, '"data":"new",$1');
  expect(`${(await read(edited))[3].data}`).toBe("new");
});

test("a walk is depth-first, passes over nodes that have gone, and reads little ahead", async () => {
  const namesOf = (path) =>
    Array.from({ length: [0, 600, 3, 2, 0][path.split("/").length - 1] }, (_, index) => `${index}`);
  const isGone = (path) => path.endsWith("/7");
  const inOrder = (path) =>
    isGone(path) ? [] : [path, ...namesOf(path).flatMap((name) => inOrder(`${path}/${name}`))];
  let reads = 0;
  const paths = [];
  const readNode = async (path) => (isGone(path) ? undefined : ++reads && { path, names: namesOf(path) });
  for await (const nodes of walk("/t", readNode)) {
    paths.push(...nodes.map(({ path }) => path));
    expect(reads - paths.length).toBeLessThanOrEqual(750);
  }
  expect(paths).toEqual(inOrder("/t"));
});
