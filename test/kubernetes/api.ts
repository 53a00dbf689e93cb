import { readFileSync } from "node:fs";
import { request } from "node:https";
import { text } from "node:stream/consumers";

export const API_PORT = 6443;
/** Each pod has one of the network's hosts to itself. */
export const HOST_COUNT = 24;

/** Calls the API server of KUBECONFIG as its administrator. */
export async function api(method: string, path: string, body?: object) {
  const { clusters, users } = JSON.parse(readFileSync(process.env.KUBECONFIG as string, "utf8"));
  const { server, "certificate-authority": authority } = clusters[0].cluster;
  const headers = {
    authorization: `Bearer ${users[0].user.token}`,
    "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
  };
  const sent = body && JSON.stringify(body);
  const [status, answer] = await new Promise<[number, string]>((resolve, reject) =>
    request(server + path, { method, headers, ca: readFileSync(authority) }, (response) =>
      text(response).then((answer) => resolve([response.statusCode ?? 0, answer]), reject),
    )
      .on("error", reject)
      .setHeader("content-length", Buffer.byteLength(sent ?? ""))
      .end(sent),
  );
  if (status >= 300) throw new Error(`${method} ${path}: ${status} ${answer}`);
  return answer.startsWith("{") ? JSON.parse(answer) : answer;
}
