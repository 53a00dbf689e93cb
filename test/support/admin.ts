import { request as plainRequest } from "node:http";
import { type RequestOptions, request as secureRequest } from "node:https";
import { text } from "node:stream/consumers";
import { Op } from "../../src/protocol/codes.ts";
import { peerAddress, prepareServers, type ServersOptions, type TestServer } from "./servers.ts";
import { OPEN_ACL, type WireClient } from "./wire.ts";

export const ADMIN_ON = { "admin.enableServer": true };
export const PROMETHEUS_PROVIDER = "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider";

/** One request to a loopback port. Unlike fetch, it can set Host. With `ca`, as in a profile's `tls`, it is HTTPS. */
export function http(port: number, path: string, options: RequestOptions = {}, body?: string) {
  const request = options.ca ? secureRequest : plainRequest;
  return new Promise<{ status?: number; headers: Record<string, unknown>; body: string }>((resolve, reject) => {
    request({ host: "127.0.0.1", port, path, agent: false, ...options }, (response) => {
      text(response).then((body) => resolve({ status: response.statusCode, headers: response.headers, body }), reject);
    })
      .on("error", reject)
      .end(body);
  });
}

export async function adminJson(server: TestServer, path: string) {
  return JSON.parse((await http(server.ports.admin, path)).body);
}

/** An ensemble whose `server.N` lines have client addresses. It starts nothing. */
export async function prepareWithClientAddresses(options: ServersOptions) {
  const ensemble = await prepareServers(options);
  const lines = ensemble.members.map((peer) => [`server.${peer.id}`, `${peerAddress(peer)};${peer.address}`]);
  for (const member of ensemble.members) member.configure(Object.fromEntries(lines));
  return ensemble;
}

export async function createMany(client: WireClient, paths: readonly string[]) {
  for (let start = 0; start < paths.length; start += 5000) {
    const parts = paths
      .slice(start, start + 5000)
      .map((path) => ({ op: Op.create, path, data: null, acl: OPEN_ACL, flags: 0 }));
    await client.ok({ op: Op.multi, parts });
  }
}
