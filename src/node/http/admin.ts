import type { ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import { setImmediate as nextTurn } from "node:timers/promises";
import { answerCommand, JSON_COMMANDS } from "../../core/admin/json-commands.ts";
import { slices } from "../../core/admin/output.ts";
import { hasQuorum, type Subject } from "../../core/admin/subject.ts";
import { type Handler, lazily, send, sendText } from "./exchange.ts";

export function adminHandler(subject: Subject): Handler {
  const { replica } = subject;
  const { commandUrl } = replica.config.admin;
  const dashboard = lazily(async () => (await import("./dashboard.ts")).dashboardHandler(subject));
  return async (url, request, response, visit) => {
    const path = url.pathname;
    const diskTrouble = replica.health.of("disk");
    if (diskTrouble && (path === "/healthz" || path === "/readyz")) {
      sendText(response, 503, diskTrouble);
    } else if (path === "/healthz") {
      sendText(response, 200, "ok");
    } else if (path === "/readyz") {
      if (replica.clients.route.isDraining) sendText(response, 503, "stopping");
      else if (replica.roster && !replica.roster.member(replica.roster.selfId)) sendText(response, 503, "not a member");
      else sendText(response, hasQuorum(replica) ? 200 : 503, replica.mode);
    } else if (path === commandUrl || path === `${commandUrl}/`) {
      send(response, 200, "text/html; charset=utf-8", commandIndex(commandUrl, path));
    } else if (path.startsWith(`${commandUrl}/`)) {
      await sendJsonPieces(response, answerCommand(visit, path.slice(commandUrl.length + 1)));
    } else if (path === "/" || path.startsWith("/dashboard/")) {
      await dashboard(url, request, response, visit);
    } else {
      sendText(response, 404, "Not found");
    }
  };
}

/**
 * ZooKeeper's list of links, for the programs that read it. A browser goes on to the dashboard's list, where no click
 * resets anything. That address is relative, so that it works under a proxy's prefix.
 */
function commandIndex(commandUrl: string, path: string): string {
  const top = `./${"../".repeat(path.split("/").length - 2)}`;
  const links = JSON_COMMANDS.map(({ name }) => `<a href="${commandUrl}/${name}">${name}</a>\n<br/>\n`);
  return `<meta http-equiv="refresh" content="0; url=${top}#view=commands">\n${links.join("")}`;
}

async function sendJsonPieces(response: ServerResponse, pieces: Iterable<string>): Promise<void> {
  const rest = slices(pieces);
  let slice = rest.next();
  if (slice.done) return send(response, 200, "application/json", slice.value);
  await pipeline(
    async function* () {
      for (; !slice.done; slice = rest.next()) {
        yield slice.value;
        await nextTurn();
      }
      yield slice.value;
    },
    response.setHeader("Content-Type", "application/json"),
  );
}
