import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type Client, connect } from "../../src/client/index.ts";
import { type Ensemble, startEnsemble } from "../../src/testing/index.ts";
import { CHECKOUT, launch, run, scratchDirectory, zabra } from "../support/run.ts";
import { ZABRA_BIN } from "../support/servers.ts";

let ensemble: Ensemble;
let zk: Client;

beforeAll(async () => {
  ensemble = await startEnsemble();
  zk = await connect(ensemble.connectString);
});
afterAll(async () => {
  await zk?.close();
  await ensemble?.stop();
});

const cli = (words: string[], input?: string) => zabra(["cli", "-server", ensemble.connectString, ...words], { input });
const openCli = (...words: string[]) =>
  launch(process.execPath, [ZABRA_BIN, "cli", "--server", ensemble.connectString, ...words]);
/** In the script, "$@" is `zabra cli`. */
const inShell = (script: string) =>
  run(
    "bash",
    ["-o", "pipefail", "-c", script, "bash", process.execPath, ZABRA_BIN, "cli", "-server", ensemble.connectString],
    {
      cwd: scratchDirectory(),
    },
  );

describe("zabra cli", () => {
  test("runs one command from its arguments, and exits non-zero on an error", async () => {
    expect(await cli(["create", "/one", "a b"])).toEqual({ code: 0, stdout: "", stderr: "Created /one\n" });
    expect((await cli(["get", "-s", "/one"])).stdout).toMatch(
      /^a b\ncZxid = 0x[\da-f]+\nctime = .*numChildren = 0\n$/s,
    );
    expect(await cli(["get", "/none"])).toEqual({ code: 1, stdout: "", stderr: "Node does not exist: /none\n" });
    expect((await cli(["frobnicate"])).code).toBe(127);
    expect(await cli(["rmr", "/one"])).toMatchObject({ code: 127, stderr: expect.stringContaining("Use deleteall") });
  });

  test("get gives a file the value's bytes, and fails if the file does not take them", async () => {
    await zk.create("/binary", Buffer.of(0xff, 0, 0x1b, 13));
    const hexOf = async (command: string) => (await inShell(`${command} > file && od -An -tx1 file`)).stdout.trim();
    expect(await hexOf('"$@" get /binary')).toBe("ff 00 1b 0d");
    expect(await hexOf('echo get /binary | "$@"')).toBe("ff 00 1b 0d 0a");
    expect(await inShell('"$@" get /binary > /dev/full')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("ENOSPC"),
    });
  });

  test("text that is not UTF-8 is refused, and nothing after it runs", async () => {
    const script = String.raw`# caf\xe9\ncreate /utf8 \xc3\xa9\nset /utf8 \xe9\ndelete /utf8\n`;
    expect(await inShell(`printf '${script}' | "$@"`)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/line 3: .*UTF-8/),
    });
    expect(await inShell(String.raw`"$@" set /utf8 $'\xe9'`)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("UTF-8"),
    });
    expect(`${(await zk.get("/utf8")).data}`).toBe("é");
  });

  test("a script that loses its reader says so, and a last command that does is no failure", async () => {
    expect((await inShell('yes ls / | "$@" | head -1; exit "$((PIPESTATUS[1]))"')).code).toBe(141);
    expect((await inShell('"$@" ls / | true')).code).toBe(0);
  });

  test("every command that walks a subtree gets to the bottom of one 5,000 deep", async () => {
    const paths = Array.from({ length: 5000 }, (_, depth) => "/d".repeat(depth + 1));
    await Promise.all(paths.map((path) => zk.create(path)));
    const counts = await inShell('for words in "ls -R" tree du; do "$@" $words /d | wc -l || exit; done');
    expect(counts).toMatchObject({ code: 0, stdout: "5000\n5000\n3\n" });
    expect([(await cli(["deleteall", "/d"])).code, await zk.exists("/d")]).toEqual([0, null]);
  });

  test("runs a script as saved on Windows, goes on after an error if told to, and closes its session", async () => {
    const script = [
      "\ufeffcreate /t",
      "",
      "# a comment",
      "create /t",
      "create /t/a",
      "create -e /t/a/b",
      "create /t/c",
      "tree /t",
      "quit",
      "delete /t/c",
    ];
    const { code, stdout } = await cli(["--keep-going"], script.join("\r\n"));
    expect([code, stdout]).toEqual([1, "/t\n├── a\n│   └── b\n└── c\n"]);
    expect([await zk.children("/t"), await zk.children("/t/a")]).toEqual([["a", "c"], []]);
  });

  test("a script ends at its first error", async () => {
    await zk.create("/source");
    for (const words of [[], ["--stop-on-error"]]) {
      const { code } = await cli(words, "create /none/copy\ndeleteall /source\n");
      expect([code, await zk.exists("/source")]).toEqual([1, expect.anything()]);
    }
  });

  test("the rest of an unquoted name is not taken for a watch", async () => {
    await zk.create("/app", "new");
    for (const command of ["get", "stat", "ls"]) {
      const result = await cli([], `${command} /app old`);
      expect(result).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining('"/app old"') });
    }
    expect((await cli([], "get /app watch\nset /app 2")).stdout).toMatch(/^new\n.*NodeDataChanged/s);
  });

  test("takes data from a file or standard input, and makes parents", async () => {
    const file = join(scratchDirectory(), "value");
    const bytes = Buffer.from([0xff, 0, 13, 10]);
    writeFileSync(file, bytes);
    expect((await cli(["create", "-p", "/f/a/b", "-f", file, "world:anyone:rw"])).code).toBe(0);
    expect([(await zk.get("/f/a/b")).data, (await zk.getAcl("/f/a/b")).acl[0].perms]).toEqual([bytes, 3]);
    expect((await cli(["set", "/f/a/b", "-f", "-"], "two\nlines\n")).code).toBe(0);
    const refused = await cli(
      ["--keep-going"],
      `set /f/a/b -f -\nset /f/a/b x -f ${file}\nset /f/a/b\nset /f/a/b -f ${file}.none`,
    );
    expect(refused.stderr).toMatch(/^Standard input holds.*\nset path.*\nset path.*\nCannot read.*ENOENT/);
    expect(`${(await zk.get("/f/a/b")).data}`).toBe("two\nlines\n");
  });

  test("du shows what fills a subtree, and deleteall --dry-run what would go", async () => {
    await cli(
      [],
      "create -p /du/many/a 1\ncreate /du/many/b 2\ncreate /du/big 12345\ncreate /du/shut x world:anyone:c",
    );
    expect((await cli(["du", "/du"])).stdout.split("\n")).toEqual([
      "NODES  BYTES  PATH",
      "1      5      /du/big",
      "3      2      /du/many",
      "1      0      /du/shut  (no permission on 1 of these)",
      "6      7      /du in all  (no permission on 1 of these)",
      "",
    ]);
    const { children } = JSON.parse((await cli(["--json", "du", "-c", "-n", "1", "/du"])).stdout);
    expect(children).toEqual([{ path: "/du/many", nodes: 3, bytes: 2, unreadable: 0 }]);
    expect((await cli(["deleteall", "--dry-run", "/du/many"])).stdout).toBe("/du/many\n/du/many/a\n/du/many/b\n");
    expect(await zk.countDescendants("/du")).toBe(5);
  });

  test("prints a line of JSON for each command", async () => {
    const { stdout, stderr } = await cli(["--json"], "create /j x\nget /j\nset -b /j /w==\nget /j\nls /j\nget /none\n");
    expect([
      stderr,
      ...stdout
        .trimEnd()
        .split("\n")
        .map((line) => JSON.parse(line)),
    ]).toMatchObject([
      "",
      { path: "/j", stat: { czxid: expect.stringMatching(/^0x[\da-f]+$/) } },
      { data: "x", encoding: "utf8" },
      { stat: { version: 1 } },
      { data: "/w==", encoding: "base64" },
      { children: [] },
      { error: { code: "NoNode", path: "/none" } },
    ]);
  });

  test("lists and deletes 12,000 children with 100-byte names", async () => {
    const names = Array.from({ length: 12_000 }, (_, index) => `${index}`.padStart(100, "0"));
    await zk.create("/wide");
    await Promise.all(names.map((name) => zk.create(`/wide/${name}`)));
    const { code, stdout } = await cli([], "ls /wide\ndeleteall /wide\n");
    expect([code, stdout === `[${names.join(", ")}]\n`, await zk.exists("/wide")]).toEqual([0, true, null]);
  });

  test("control characters in data cannot drive the terminal", async () => {
    const data = "\x1b]0;title\x07\x9b2J";
    await zk.create("/control", data);
    expect((await inShell('script -qec "$* get /control" /dev/null')).stdout).toBe("\\x1b]0;title\\x07\\x9b2J\r\n");
    await zk.create("/control/a\u2028b\u202e");
    expect((await cli(["ls", "/control"])).stdout).toBe("[a\\u2028b\\u202e]\n");
    const json = (await cli(["--json", "get", "/control"])).stdout.trimEnd();
    expect([JSON.parse(json).data, /\p{Cc}/u.test(json)]).toEqual([data, false]);
  });

  test("watch prints events until its count or a signal", async () => {
    const [counted, endless] = [openCli("watch", "-R", "-n", "2", "/w"), openCli("watch", "/w")];
    await Promise.all([counted.printed(/Watching/), endless.printed(/Watching/)]);
    await zk.create("/w/x", "", { recursive: true });
    expect(await counted.ended).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^created \/w 0x\w+\ncreated \/w\/x 0x\w+\n$/),
    });
    await endless.printed(/children \/w/);
    endless.child.kill("SIGINT");
    expect((await endless.ended).code).toBe(130);
  });

  test("-w and addWatch report events as zkCli does, until they are removed", async () => {
    const script =
      "create /v 1\nget -w /v\nget -w /v\nset /v 2\naddWatch /v\ncreate /v/a\nremovewatches /v\ncreate /v/b\n";
    const { code, stdout } = await cli([], script);
    expect([code, stdout.match(/^WatchedEvent state:SyncConnected type:\w+ path:\S+/gm)]).toEqual([
      0,
      [
        "WatchedEvent state:SyncConnected type:NodeDataChanged path:/v",
        "WatchedEvent state:SyncConnected type:NodeCreated path:/v/a",
      ],
    ]);
  });
});

test("zabra status shows a standalone server as a table", async () => {
  const { code, stdout } = await zabra(["status", "-server", ensemble.connectString]);
  expect(code).toBe(0);
  expect(stdout).toMatch(/^SERVER +ROLE +EPOCH +ZXID +LAG +CONNECTIONS\n127\S+ +standalone +0 +0x[\da-f]+ +0 +\d+\n$/);
});

describe("examples", () => {
  const outputs = {
    "counter.js": "The counter is 5\n",
    "failover.js": "After the leader's death: v2\n",
    "watch.js": ["created ", "created /colour", "changed /colour", "deleted /colour", "deleted ", ""]
      .join("\n")
      .replaceAll(" ", " /example-watch"),
    "workers.js": "first leads: first, second\nsecond leads: second\n",
  };
  test.each(readdirSync(join(CHECKOUT, "examples")).filter((name) => name.endsWith(".js")))(
    "%s runs and exits by itself",
    async (name) => {
      const result = await run(process.execPath, [join(CHECKOUT, "examples", name), ensemble.connectString]);
      expect(result).toEqual({ code: 0, stdout: outputs[name], stderr: "" });
    },
  );
});

test("zabra/testing restarts a server on its data, and the shell says when none answers", async () => {
  await zk.create("/kept", "k");
  await ensemble.stopServer(1);
  await expect(ensemble.leader()).rejects.toThrow("no leader");
  const { code, stderr } = await cli(["-timeout", "300", "--keep-going"], "ls /\nls /\n");
  expect([code, stderr.match(/ConnectionLoss/g)]).toEqual([1, ["ConnectionLoss"]]);
  await ensemble.restartServer(1);
  expect((await zk.get("/kept")).data.toString()).toBe("k");
});
