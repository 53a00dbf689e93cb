import { clearScreenDown, cursorTo } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { type Command, Option } from "commander";
import { FatalError } from "../../base/assert.ts";
import { counted } from "../../base/counted.ts";
import type { Address } from "../../base/ports.ts";
import type { ConnectOptions } from "../../client/connect.ts";
import { addUp } from "../../core/admin/insight/activity.ts";
import type { Activity, ClientLoad, Load } from "../../core/admin/views/answers.ts";
import type { Config } from "../../core/config/config.ts";
import { isWildcard } from "../../core/config/hosts.ts";
import { askerAt } from "../../node/ask-word.ts";
import { askActivity } from "../../node/busiest.ts";
import { loadHostConfig } from "../../node/config-scripts.ts";
import { askControl } from "../../node/control-socket.ts";
import { printable } from "../../node/log.ts";
import { INCOMPLETE } from "../common/exit-status.ts";
import { finderOf } from "../common/operator.ts";
import { printAll } from "../common/output.ts";
import { addClientOptions, type ClientOptions } from "../common/remote.ts";
import { tableText } from "../common/table.ts";
import { wholeNumberFrom } from "../common/whole-number.ts";
import { jsonLine } from "../shell/format.ts";
import { MemberFinder } from "./members.ts";

const RETRY_MS = 1000;

interface TopOptions extends ClientOptions {
  readonly server?: string;
  readonly sort: keyof Load;
  readonly rows: number;
  readonly count?: number;
  readonly json?: boolean;
}

interface Report extends Activity {
  readonly silent: readonly { readonly server: string; readonly cause: string }[];
}

export function define(command: Command): void {
  command
    .argument("[zoo.cfg]", "the config of a member on this host, which then shows protected paths too")
    .option("--server <host:port,...>", "the client addresses of one or more members (default: localhost:2181)")
    .addOption(
      new Option("--sort <figure>", "what comes first").choices(["requests", "bytes", "watches"]).default("requests"),
    )
    .option("--rows <count>", "how many clients, and how many paths", wholeNumberFrom(1), 10)
    .option(
      "--count <reports>",
      "stop after so many (default: one, but on a terminal none until Ctrl-C)",
      wholeNumberFrom(1),
    )
    .option("--json", "a line of JSON for each report");
  addClientOptions(command).action(showTop);
}

async function showTop(configFile: string | undefined, options: TopOptions, command: Command): Promise<void> {
  const config = configFile === undefined ? undefined : loadHostConfig(configFile).config;
  const named = await finderOf(command, "localhost:2181");
  const settings = named.options;
  const finder = config && !options.server ? new MemberFinder(ownAddress(config, settings), settings) : named;
  const isLive = process.stdout.isTTY && !options.json && options.count === undefined;
  for (let left = options.count ?? (isLive ? Infinity : 1); left > 0; left--) {
    const report = await measure(finder, settings, config);
    // A person keeps watching through an election, but a script must not take silence for calm.
    if (report.seconds === 0 && !isLive)
      throw new FatalError(["No member told its load.", ...report.silent.map(silenceText)].join("\n"));
    if (report.seconds === 0) await sleep(RETRY_MS);
    if (report.silent.length > 0 && !isLive) process.exitCode = INCOMPLETE;
    const first = <Item extends Load>(items: readonly Item[]) =>
      items.toSorted((a, b) => b[options.sort] - a[options.sort]).slice(0, options.rows);
    const shown = { ...report, clients: first(report.clients), paths: first(report.paths) };
    if (isLive) {
      cursorTo(process.stdout, 0, 0);
      clearScreenDown(process.stdout);
    }
    if (!(await printAll([`${options.json ? jsonLine(shown) : reportText(shown)}\n`]))) return;
  }
}

/** The members are found anew each time, since they come and go in an incident. */
async function measure(finder: MemberFinder, settings: ConnectOptions, own: Config | undefined): Promise<Report> {
  const { found, unlocated, whyUnlisted } = await finder.find();
  const ownAnswer =
    own && askControl(own.dataDir, ["busy"]).then((text) => ({ server: "", answer: JSON.parse(text) as Activity }));
  const others = found.filter(({ status }) => !own || status.standing?.id !== own.serverId);
  const answers = await Promise.all([
    ...(ownAnswer ? [ownAnswer] : []),
    ...others.map(async ({ address, status }) => ({
      server: status.server,
      answer: await askActivity(askerAt(address, settings.tls), status),
    })),
  ]);
  const activities = answers.flatMap(({ answer }) => (typeof answer === "string" ? [] : answer));
  const silent = [
    ...answers.flatMap(({ server, answer }) => (typeof answer === "string" ? { server, cause: answer } : [])),
    ...unlocated.map(({ id }) => ({
      server: `server.${id}`,
      cause: "its line names no client port; give its address with --server",
    })),
    ...(whyUnlisted ? [{ server: "any other member", cause: whyUnlisted }] : []),
  ];
  return { ...addUp(activities), silent };
}

function ownAddress({ clientAddress, secureClientAddress }: Config, { tls }: ConnectOptions): Address[] {
  const address = (tls && secureClientAddress) || clientAddress;
  return address ? [{ host: isWildcard(address.host) ? "localhost" : address.host, port: address.port }] : [];
}

function reportText({ seconds, total, clients, paths, silent }: Report): string {
  const heading = ["REQUESTS/S", "BYTES/S", "WATCHES"];
  const figures = ({ requests, bytes, watches }: Load) => [
    Number(requests.toFixed(requests < 10 ? 2 : 0)),
    Math.round(bytes),
    watches,
  ];
  return [
    `${Math.round(total.requests)} requests/s, ${Math.round(total.bytes)} bytes/s, ${total.watches} watches, in the last ${seconds.toFixed(1)} s`,
    ...silent.map(silenceText),
    "",
    tableText(
      [...heading, "SESSION", "CLIENT", "SERVER", "MOST ASKED"],
      clients.map((load) => [
        ...figures(load),
        load.session,
        clientText(load),
        load.server,
        load.path && printable(load.path),
      ]),
    ),
    "",
    tableText(
      [...heading, "PATH"],
      paths.map((load) => [...figures(load), printable(load.path)]),
    ),
  ].join("\n");
}

function clientText({ client, sessions, hasLeft }: ClientLoad): string {
  return hasLeft ? `${client} (${counted(sessions, "session")}, left)` : client;
}

function silenceText({ server, cause }: Report["silent"][number]): string {
  return printable(`Without ${server}: ${cause}`);
}
