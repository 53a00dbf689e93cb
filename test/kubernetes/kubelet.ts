/**
 * Stands in for the kubelets of all nodes, for the cluster's DNS and for a provisioner of volumes. There is no
 * kube-proxy, so a Service's name leads straight to its ready pods.
 */

import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { chmodSync, existsSync, mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Host, Network } from "../partitions/network.ts";
import { API_PORT, api, HOST_COUNT } from "./api.ts";
import { Container } from "./container.ts";

const DIRECTORY = dirname(process.env.KUBECONFIG as string);
const HOSTS_BYTES = 16_384;
const RESTART_MS = 2000;

interface Pod {
  readonly host: Host;
  readonly directory: string;
  /** The init containers come first. The last is the pod's one container. */
  step: number;
  restarts: number;
  container?: Container;
  restartAt?: number;
  isSignalled?: boolean;
  status?: string;
}

export class Kubelet {
  /** Pods, as `namespace/name`, whose containers do not start, as on a node that is broken. */
  readonly broken = new Set<string>();
  private readonly network = new Network(process.env.ZABRA_TEST_NETWORK as string, HOST_COUNT);
  /** A host goes to the end when its pod is gone, so that the next pod of that name gets another address. */
  private readonly freeHosts = [...this.network.hosts];
  private readonly pods = new Map<string, Pod & { name: string }>();
  private readonly written = new Map<string, string>();
  private isStopped = false;
  private readonly running = this.run();

  /** It runs the pods of the namespaces whose names begin so. */
  constructor(private readonly prefix: string) {}

  container(namespace: string, name: string): Container | undefined {
    const container = [...this.pods.values()].find((pod) => pod.name === `${namespace}/${name}`)?.container;
    return container?.isRunning ? container : undefined;
  }

  /** Of all pods that have had this name. */
  logFile(namespace: string, name: string): string {
    return join(DIRECTORY, `${namespace}.${name}.log`);
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    await this.running;
    for (const { container } of this.pods.values()) container?.kill("SIGKILL");
  }

  private async run(): Promise<void> {
    // A call may fail because its object has just changed, and the next round makes it again.
    const note = (error): void => writeFileSync(join(DIRECTORY, "kubelet.log"), `${error.stack}\n`, { flag: "a" });
    for (await sleep(0); !this.isStopped; await sleep(700)) {
      const paths = ["pods", "persistentvolumeclaims", "secrets?fieldSelector=type!%3Dhelm.sh/release.v1"];
      await Promise.all(
        [...paths.map((path) => `/api/v1/${path}`), "/apis/discovery.k8s.io/v1/endpointslices"].map(this.list),
      )
        .then(async ([pods, claims, secrets, slices]) => {
          this.writeHosts(slices);
          for (const [uid, { container, host }] of this.pods) {
            if (pods.some(({ metadata }) => metadata.uid === uid)) continue;
            container?.kill("SIGKILL");
            this.pods.delete(uid);
            this.freeHosts.push(host);
          }
          await Promise.all([
            ...claims.map((claim) => this.provision(claim).catch(note)),
            ...pods.map((pod) => this.sync(pod, claims, secrets).catch(note)),
          ]);
        })
        .catch(note);
    }
  }

  private readonly list = async (path: string) =>
    (await api("GET", path)).items.filter(({ metadata }) => metadata.namespace.startsWith(this.prefix));

  /** It is one write of the same length, so that no reader finds the file cut short. */
  private writeHosts(slices): void {
    const lines = slices.flatMap(({ metadata: { namespace, labels }, endpoints }) => {
      const service = `${labels["kubernetes.io/service-name"]}.${namespace}.svc.cluster.local`;
      return (endpoints ?? [])
        .filter(({ conditions }) => conditions.ready)
        .flatMap(({ addresses, hostname }) => `${addresses[0]} ${hostname ? `${hostname}.` : ""}${service}\n`);
    });
    writeFileSync("/etc/hosts", `127.0.0.1 localhost\n${lines.join("")}`.padEnd(HOSTS_BYTES), { flag: "r+" });
  }

  private async provision({ metadata: { name, namespace, uid }, spec }): Promise<void> {
    const path = join(DIRECTORY, "volumes", uid);
    if (existsSync(path)) return;
    await api("POST", "/api/v1/persistentvolumes", {
      metadata: { name: uid },
      spec: {
        accessModes: spec.accessModes,
        capacity: spec.resources.requests,
        claimRef: { name, namespace, uid },
        hostPath: { path },
      },
    });
    mkdirSync(path, { recursive: true });
  }

  private async sync({ metadata, spec, status }, claims, secrets): Promise<void> {
    if (!spec.nodeName) return;
    const { namespace, uid, deletionTimestamp } = metadata;
    const name = `${namespace}/${metadata.name}`;
    const path = `/api/v1/namespaces/${namespace}/pods/${metadata.name}`;
    if (deletionTimestamp && !this.pods.get(uid)?.container?.isRunning)
      return api("DELETE", path, { gracePeriodSeconds: 0, preconditions: { uid } });
    if (["Succeeded", "Failed"].includes(status.phase)) return;
    if (!this.pods.has(uid)) {
      const directory = join(DIRECTORY, "pods", uid);
      this.pods.set(uid, { name, directory, host: this.freeHosts.shift() as Host, step: 0, restarts: 0 });
    }
    const pod = this.pods.get(uid) as Pod;
    const steps = [...(spec.initContainers ?? []), spec.containers[0]];
    const isLast = (): boolean => pod.step === steps.length - 1;
    let phase = pod.container && isLast() ? "Running" : "Pending";

    if (deletionTimestamp) {
      pod.isSignalled ||= pod.container?.kill("SIGTERM");
      if (Date.now() > Date.parse(deletionTimestamp)) pod.container?.kill("SIGKILL");
    } else if (pod.container?.exitCode === 0 && !isLast()) {
      Object.assign(pod, { step: pod.step + 1, container: undefined });
    } else if (pod.container && !pod.container.isRunning) {
      pod.restartAt ??= Date.now() + RESTART_MS;
      if (spec.restartPolicy === "Never") phase = pod.container.exitCode === 0 ? "Succeeded" : "Failed";
      else if (Date.now() > pod.restartAt && !this.broken.has(name))
        Object.assign(pod, { container: undefined, restartAt: undefined, restarts: pod.restarts + 1 });
    }

    const named = (objects, wanted: string) =>
      objects.find((each) => each.metadata.namespace === namespace && each.metadata.name === wanted);
    const sources = new Map<string, string>();
    for (const volume of spec.volumes ?? []) {
      const claim = volume.persistentVolumeClaim && named(claims, volume.persistentVolumeClaim.claimName);
      const source = claim ? join(DIRECTORY, "volumes", claim.metadata.uid) : join(pod.directory, volume.name);
      sources.set(volume.name, source);
      mkdirSync(source, { recursive: true });
      if (volume.secret) this.project(source, named(secrets, volume.secret.secretName).data);
      else if (pod.container) continue;
      else if (volume.projected) await this.giveAccount(source, metadata, spec.serviceAccountName);
      else if (claim)
        execFileSync("sh", ["-c", 'chgrp -R $0 "$1" && chmod -R g+rwX "$1"', spec.securityContext.fsGroup, source]);
      else chmodSync(source, 0o777);
    }

    if (!pod.container && !this.broken.has(name)) {
      const { env = [], volumeMounts = [] } = steps[pod.step];
      const variables = {
        KUBERNETES_SERVICE_HOST: this.network.hub.ipv4,
        KUBERNETES_SERVICE_PORT: `${API_PORT}`,
        ...Object.fromEntries(
          env.map((each) => [each.name, each.value ?? metadata[each.valueFrom.fieldRef.fieldPath.split(".")[1]]]),
        ),
      };
      const mounts = volumeMounts.map((each) => ({
        path: each.mountPath,
        source: sources.get(each.name),
        readOnly: each.readOnly,
      }));
      const log = this.logFile(namespace, metadata.name);
      pod.container = new Container(pod.host, steps[pod.step], spec.securityContext, variables, mounts, log);
    }
    await this.report(path, uid, pod, phase, spec.containers[0]);
  }

  private async report(path: string, uid: string, pod: Pod, phase: string, { name, image }): Promise<void> {
    const { container, host, restarts } = pod;
    const ready = phase === "Running" && container?.isRunning === true && container.isReady;
    const state = container?.isRunning
      ? { running: { startedAt: container.startedAt } }
      : { [container ? "terminated" : "waiting"]: { exitCode: container?.exitCode } };
    const text = JSON.stringify([phase, ready, restarts, state]);
    if (text === pod.status) return;
    const status = {
      phase,
      podIP: host.ipv4,
      podIPs: [{ ip: host.ipv4 }],
      conditions: [{ type: "Ready", status: ready ? "True" : "False", lastTransitionTime: new Date().toISOString() }],
      containerStatuses:
        phase === "Pending" ? [] : [{ name, image, imageID: "", ready, restartCount: restarts, state }],
    };
    await api("PATCH", `${path}/status`, { metadata: { uid }, status });
    pod.status = text;
  }

  private async giveAccount(directory: string, { namespace, name, uid }, account: string): Promise<void> {
    const request = { spec: { expirationSeconds: 7200, boundObjectRef: { apiVersion: "v1", kind: "Pod", name, uid } } };
    const { status } = await api("POST", `/api/v1/namespaces/${namespace}/serviceaccounts/${account}/token`, request);
    this.project(directory, { token: btoa(status.token), "ca.crt": readFileSync(join(DIRECTORY, "ca.crt"), "base64") });
  }

  /** The files are links into a folder, which one rename replaces. */
  private project(directory: string, data: Record<string, string>): void {
    if (this.written.get(directory) === JSON.stringify(data)) return;
    const folder = `..${randomUUID()}`;
    mkdirSync(join(directory, folder));
    for (const [name, text] of Object.entries(data)) writeFileSync(join(directory, folder, name), text, "base64");
    symlinkSync(folder, join(directory, "..next"));
    renameSync(join(directory, "..next"), join(directory, "..data"));
    for (const name of Object.keys(data))
      if (!existsSync(join(directory, name))) symlinkSync(join("..data", name), join(directory, name));
    this.written.set(directory, JSON.stringify(data));
  }
}
