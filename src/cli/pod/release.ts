/** What a pod knows of its Helm release: from the chart, and from its StatefulSet. */

import { lookup } from "node:dns/promises";
import { readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { get } from "node:https";
import { json } from "node:stream/consumers";
import { FatalError } from "../../base/assert.ts";
import { addressText } from "../../client/connect-string.ts";
import { type Place, parsePlace } from "../../node/issuing/member-folder.ts";

const ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";
const API_TIMEOUT_MS = 5000;
/** An annotation of the StatefulSet: `all`, or the names of the pods whose servers must not run. */
const STOPPED = "zabra/stopped";

/** The chart gives it as JSON, in ZABRA_RELEASE. */
export interface Release {
  readonly name: string;
  readonly namespace: string;
  readonly clusterDomain: string;
  readonly plainClients: boolean;
  /** For zoo.cfg. */
  readonly settings: Readonly<Record<string, string | number | boolean>>;
}

/** What the StatefulSet asks for. One that has been deleted asks for no replicas. */
export interface Wanted {
  readonly replicas: number;
  readonly stopped: readonly string[];
}

export function readRelease(): Release {
  if (!process.env.ZABRA_RELEASE) throw new FatalError("This command is for the pods of Zabra's Helm chart");
  return JSON.parse(process.env.ZABRA_RELEASE);
}

/** Ids count from 1, and pods from 0. */
export function podOf({ name }: Release, id: number): string {
  return `${name}-${id - 1}`;
}

export function idOf(pod: string): number {
  return Number(pod.split("-").at(-1)) + 1;
}

export function placeOf(release: Release, id: number): Place {
  const { name, namespace, clusterDomain } = release;
  return parsePlace(id, `${podOf(release, id)}.${name}-members.${namespace}.svc.${clusterDomain}`);
}

export function placesUpTo(release: Release, count: number): Place[] {
  return Array.from({ length: count }, (_, index) => placeOf(release, index + 1));
}

/** The names of the clients' Service, with the full one last. */
export function serviceNames({ name, namespace, clusterDomain }: Release): string[] {
  return [name, `${name}.${namespace}`, `${name}.${namespace}.svc`, `${name}.${namespace}.svc.${clusterDomain}`];
}

/** The API server is asked, because a changed variable would restart the pod, and a mounted file changes too late. */
export async function askWanted(release: Release, id: number): Promise<Wanted> {
  const { KUBERNETES_SERVICE_HOST: host = "", KUBERNETES_SERVICE_PORT: port } = process.env;
  const path = `/apis/apps/v1/namespaces/${release.namespace}/statefulsets/${release.name}`;
  const options = {
    ca: readFileSync(`${ACCOUNT}/ca.crt`),
    headers: { authorization: `Bearer ${readFileSync(`${ACCOUNT}/token`, "utf8")}` },
    signal: AbortSignal.timeout(API_TIMEOUT_MS),
  };
  const response = await new Promise<IncomingMessage>((resolve, reject) =>
    get(`https://${addressText({ host, port: Number(port) })}${path}`, options, resolve).on("error", reject),
  );
  const { metadata, spec, message } = (await json(response)) as {
    metadata: { annotations?: Record<string, string>; deletionTimestamp?: string };
    spec: { replicas: number };
    message?: string;
  };
  const status = response.statusCode ?? 0;
  // An uninstall takes away the right to ask, and also this pod's name.
  const isUninstalled = [401, 403].includes(status) && (await isUnknown(placeOf(release, id).host));
  if (status === 404 || isUninstalled || metadata.deletionTimestamp) return { replicas: 0, stopped: [] };
  if (status !== 200) throw new Error(`Kubernetes answers ${status}: ${message}`);
  return { replicas: spec.replicas, stopped: metadata.annotations?.[STOPPED]?.match(/[^\s,]+/g) ?? [] };
}

function isUnknown(host: string): Promise<boolean> {
  return lookup(host).then(
    () => false,
    (error) => error.code === "ENOTFOUND",
  );
}
