import { expect, test } from "vitest";
import { statusOf, withLag } from "../../node/survey.ts";
import { parseAcl } from "./acl-commands.ts";
import { complete } from "./complete.ts";
import { hexDump, jsonLine, printable } from "./format.ts";
import { clientSettings } from "./settings.ts";
import { parseArguments, splitWords } from "./words.ts";

test("words are split as zkCli splits them", () => {
  expect(splitWords(`set  /a "b c" '' {"k":"v"} it's`)).toEqual(["set", "/a", "b c", "", '{"k":"v"}', "it's"]);
  expect(() => splitWords(`set /a "b c`)).toThrow("not closed");
});

test("flags stand anywhere, and may be bundled", () => {
  const { flags, operands } = parseArguments(["-es", "/a", "-t50", "-1", "--v=-1", "--", "-x"], "s e t= v=");
  expect([Object.fromEntries(flags), operands]).toEqual([{ e: "", s: "", t: "50", v: "-1" }, ["/a", "-1", "-x"]]);
  expect(parseArguments(["--server", "a", "ls", "-s"], "server=", true).operands).toEqual(["ls", "-s"]);
  expect(() => parseArguments(["-x"], "s")).toThrow("Unrecognized option: -x");
  expect(() => parseArguments(["-v"], "v=")).toThrow("Missing argument");
});

test("an ACL's ids may hold colons, and an x509 name commas", () => {
  expect(parseAcl("digest:u:h=:cd,x509:CN=a,O=b:r")).toEqual([
    { scheme: "digest", id: "u:h=", perms: 12 },
    { scheme: "x509", id: "CN=a,O=b", perms: 1 },
  ]);
});

test.each([
  "",
  "world:anyone",
  "world:anyone:r,oops",
  "world:anyone:r,,ip:127.0.0.1:r",
  "world:anyone:rx",
  "x509:CN=a",
])("the ACL %j is refused whole", (text) =>
  expect(() => parseAcl(text)).toThrow(/does not have the form|Unknown perm/),
);

test("control characters are spelled out, but for line ends and tabs", () => {
  expect(printable("\x1b[2J\x07\x9b\x7f\ré\t\r\n")).toBe("\\x1b[2J\\x07\\x9b\\x7f\\x0dé\t\r\n");
  expect(jsonLine({ data: "\x1b\x9b", zxid: 0x100000002n })).toBe('{"data":"\\u001b\\u009b","zxid":"0x100000002"}');
});

test("a hex dump is Netty's", () => {
  expect(hexDump(Buffer.from("hi\n")).split("\n")).toEqual([
    "         +-------------------------------------------------+",
    "         |  0  1  2  3  4  5  6  7  8  9  a  b  c  d  e  f |",
    "+--------+-------------------------------------------------+----------------+",
    "|00000000| 68 69 0a                                        |hi.             |",
    "+--------+-------------------------------------------------+----------------+",
  ]);
});

test("completion offers commands and children", async () => {
  const children = { "/": ["app", "zookeeper"], "/app": ["one", "only", "two"] };
  const shell = { zk: { children: async (path) => children[path] ?? Promise.reject(new Error("NoNode")) } };
  expect(await complete(shell, "dele")).toEqual({ candidates: ["delete ", "deleteall "], word: "dele" });
  expect(await complete(shell, "ls /z")).toEqual({ candidates: ["zookeeper"], word: "z" });
  expect(await complete(shell, "get -s /app/on")).toEqual({ candidates: ["one", "only"], word: "on" });
  expect((await complete(shell, "ls /none/")).candidates).toEqual([]);
});

test("completion quotes a name that has a blank", async () => {
  const children = { "/": ["app old", "b 1", "b 2", 'say "x"'], "/app old": ["one"] };
  const shell = { zk: { children: async (path) => children[path] } };
  expect(await complete(shell, "get /a")).toMatchObject({ word: "/a", retyped: '"/app old"' });
  expect(await complete(shell, "get /b")).toMatchObject({ word: "/b", retyped: '"/b ' });
  expect(await complete(shell, 'get "/b ')).toEqual({ candidates: ["b 1", "b 2"], word: "b " });
  expect(await complete(shell, "get '/b 2")).toMatchObject({ word: "'/b 2", retyped: "'/b 2'" });
  expect(await complete(shell, 'get "/app old"/')).toMatchObject({ word: '"/app old"/', retyped: '"/app old/one"' });
  expect(await complete(shell, "get /s")).toMatchObject({ retyped: `'/say "x"'` });
});

test("a setting that would encrypt or authenticate is never dropped in silence", async () => {
  const read = (flags: string) => clientSettings(undefined, { CLIENT_JVMFLAGS: flags });
  await expect(read("-Dzookeeper.client.secure=yes")).rejects.toThrow("neither true nor false");
  await expect(read("-Dzookeeper.client.secure=true -Dzookeeper.ssl.crl=true")).rejects.toThrow("not supported");
  await expect(read("-Djava.security.auth.login.config=/no/such/file")).rejects.toThrow("/no/such/file");
  expect(await read("-Xmx1g -Djute.maxbuffer=0x400000")).toEqual({ maxRequestBytes: 4194304, tls: false });
});

test("status counts lag within the leader's epoch", () => {
  const serving = (mode, zxid) => `Connections: 2\nZxid: ${zxid}\nMode: ${mode}\n`;
  const answers = [
    serving("leader", "0x200000005"),
    serving("follower", "0x200000003"),
    serving("observer", "0x100000009"),
    "This ZooKeeper instance is not currently serving requests\n",
    "HTTP/1.1 400 Bad Request\r\n",
  ];
  expect(
    withLag(answers.map((answer) => statusOf("s", answer))).map(({ role, epoch, lag }) => [role, epoch, lag]),
  ).toEqual([
    ["leader", 2, 0],
    ["follower", 2, 2],
    ["observer", 2, 5],
    ["looking", null, null],
    ["down", null, null],
  ]);
});
