import { spawn } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json, text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { Command } from "commander";
import { FatalError, messageOf } from "../../base/assert.ts";
import type { Action } from "../../core/admin/views/answers.ts";
import { sendText } from "../../node/http/exchange.ts";
import { printable } from "../../node/log.ts";
import { ownError } from "../../node/ports/network.ts";
import { addClientOptions, type ClientOptions, connectOptionsOf, serversOf } from "../common/remote.ts";
import { wholeNumberFrom } from "../common/whole-number.ts";
import { perform } from "./actions.ts";
import { Gate } from "./gate.ts";
import { Tunnel } from "./tunnel.ts";

const MAX_ACTION_BYTES = 1024 * 1024;
const OPENERS: Partial<Record<NodeJS.Platform, string>> = { darwin: "open", win32: "explorer" };

interface DashboardOptions extends ClientOptions {
  readonly server?: string;
  readonly port?: number;
  readonly open: boolean;
}

export function define(command: Command): void {
  command
    .option("--server <host:port,...>", "show the first of these that answers, in place of the profile's")
    .option("--port <port>", "the port on 127.0.0.1 (default: any free one)", wholeNumberFrom(1))
    .option("--no-open", "only print the link");
  addClientOptions(command).action(serveDashboard);
}

async function serveDashboard(options: DashboardOptions): Promise<void> {
  if (options.server === undefined) {
    throw new FatalError(
      "Give a profile with --profile or ZABRA_PROFILE. An open ensemble has the page on its admin port",
    );
  }
  const tunnel = new Tunnel(serversOf(options.server).addresses, async () => {
    const { tls } = await connectOptionsOf(options);
    if (typeof tls === "object" && tls.cert) return tls;
    throw new FatalError("The dashboard takes a profile with a certificate");
  });
  const first = await tunnel.get("/dashboard/api/overview").catch(fatal);
  const answer = await text(first);
  if (first.statusCode !== 200) throw new FatalError(printable(answer.trim()));

  const gate = new Gate();
  const server = createServer((request, response) => {
    response.setHeader("Cache-Control", "no-store").setHeader("X-Content-Type-Options", "nosniff");
    const path = gate.admit(request, response);
    if (path === undefined) return;
    relay(tunnel, path, request, response).catch((error) =>
      response.headersSent ? response.destroy() : sendText(response, 502, messageOf(error)),
    );
  });
  await new Promise<void>((resolve, reject) =>
    server.on("error", reject).listen(options.port ?? 0, "127.0.0.1", resolve),
  ).catch(fatal);
  const link = `http://127.0.0.1:${(server.address() as AddressInfo).port}${gate.entryPath}`;
  console.log(`This link logs one browser in, once. Ctrl-C ends it.\n${link}`);
  if (options.open) openBrowser(link);
}

async function relay(tunnel: Tunnel, path: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
  if (request.method === "GET") {
    const left = new AbortController();
    response.once("close", () => response.writableFinished || left.abort());
    const answer = await tunnel.get(path, left.signal);
    await pipeline(answer, response.writeHead(answer.statusCode ?? 502, answer.headers));
  } else if (request.method !== "POST" || path !== "/dashboard/act") {
    sendText(response, 404, "Not found");
  } else if (Number(request.headers["content-length"]) <= MAX_ACTION_BYTES) {
    sendText(response, 200, await perform((await json(request)) as Action, tunnel));
  } else {
    sendText(response, 413, "The request is too large");
  }
}

/** Every user of the machine can read a command's arguments, so the link goes by way of a private file. */
function openBrowser(link: string): void {
  const folder = mkdtempSync(join(tmpdir(), "zabra-dashboard-"));
  const file = join(folder, "open.html");
  writeFileSync(file, `<meta http-equiv="refresh" content="0; url=${link}">`, { mode: 0o600 });
  process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => process.exit(0));
  const opener = process.env.BROWSER || (OPENERS[process.platform] ?? "xdg-open");
  spawn(opener, [file], { stdio: "ignore", detached: true })
    .on("error", () => console.log(`Open it yourself, as ${opener} could not be run.`))
    .unref();
}

function fatal(error: Error): never {
  throw new FatalError(ownError(error).message);
}
