/** A namespace under the restricted pod security standard, with what its user types. */

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished } from "vitest";
import { CHECKOUT, run } from "../support/run.ts";
import { api } from "./api.ts";
import type { Kubelet } from "./kubelet.ts";

const CHART = join(CHECKOUT, "deploy/chart");
const WAIT_MS = 240_000;

/** It asks seldom, since most conditions start a program. */
export async function until<T>(what: string, condition: () => T | Promise<T>): Promise<T> {
  let cause: unknown;
  for (const end = Date.now() + WAIT_MS; Date.now() < end; await sleep(1000)) {
    try {
      const result = await condition();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
  }
  throw new Error(`Timed out waiting for ${what}`, { cause });
}

export async function succeeds(ending: ReturnType<typeof run>): Promise<string> {
  const { code, stdout, stderr } = await ending;
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

export class Release {
  private clients = 0;

  constructor(
    private readonly kubelet: Kubelet,
    readonly namespace: string,
    readonly name = "zabra",
  ) {}

  async createNamespace(): Promise<void> {
    const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
    await api("POST", "/api/v1/namespaces", { metadata: { name: this.namespace, labels } });
    await until("the default account", () => this.api("GET", "serviceaccounts/default"));
  }

  /** Its pods go when the test ends, with no regard for their quorum. */
  removeAtEnd(): void {
    onTestFinished(async () => {
      await api("DELETE", `/apis/apps/v1/namespaces/${this.namespace}/statefulsets`);
      await this.api("DELETE", "pods", { gracePeriodSeconds: 0 });
    });
  }

  api(method: string, path: string, body?: object) {
    return api(method, `/api/v1/namespaces/${this.namespace}/${path}`, body);
  }

  kubectl(line: string, input?: object) {
    return run("kubectl", ["-n", this.namespace, ...line.split(" ")], { input: JSON.stringify(input) });
  }

  helm(verb: string, ...values: string[]) {
    const words = { install: [CHART], upgrade: [CHART, "--reuse-values"] }[verb] ?? [];
    return run("helm", [verb, "zabra", ...words, "-n", this.namespace, ...values.flatMap((each) => ["--set", each])]);
  }

  /** Runs the command in that member's pod. */
  zabra(number: number, line: string): Promise<string> {
    return succeeds(this.container(number).exec(["zabra", ...line.split(" ")]));
  }

  container(number: number) {
    const container = this.kubelet.container(this.namespace, `${this.name}-${number}`);
    if (!container) throw new Error(`Pod ${number} does not run`);
    return container;
  }

  log(pod: number | string): string {
    const file = this.kubelet.logFile(this.namespace, typeof pod === "number" ? `${this.name}-${pod}` : pod);
    return existsSync(file) ? readFileSync(file, "utf8") : "";
  }

  /** Resolves when that pod logs the text once more than it has so far. */
  logs(pod: number, text: string) {
    const before = this.log(pod).length;
    return until(`pod ${pod} to log ${text}`, () => this.log(pod).slice(before).includes(text));
  }

  /** Kills the member, and keeps it down until the result is called. */
  breakPod(number: number): () => void {
    const name = `${this.namespace}/${this.name}-${number}`;
    this.kubelet.broken.add(name);
    this.kubelet.container(this.namespace, `${this.name}-${number}`)?.kill("SIGKILL");
    const mend = () => void this.kubelet.broken.delete(name);
    onTestFinished(mend);
    return mend;
  }

  /** So many pods are left, all up to date and ready, and they are the voters. */
  async settles(count: number): Promise<void> {
    await until(`${count} voters`, async () => {
      const set = await api("GET", `/apis/apps/v1/namespaces/${this.namespace}/statefulsets/${this.name}`);
      const { items } = await this.api("GET", "pods?labelSelector=app.kubernetes.io/component=member");
      const isGood = ({ metadata, status }) =>
        !metadata.deletionTimestamp &&
        metadata.labels["controller-revision-hash"] === set.status.updateRevision &&
        status.containerStatuses?.[0]?.ready;
      if (set.status.observedGeneration < set.metadata.generation || items.length !== count || !items.every(isGood))
        return false;
      const members = JSON.parse(await this.zabra(0, "member list --json"));
      expect(members.map(({ id, role }) => /leader|follower/.test(role) && id)).toEqual(
        items.map((_, index) => index + 1),
      );
      return true;
    });
  }

  /** Makes a user as the manual says, and returns its profile. */
  async addUser(verb = "add"): Promise<string> {
    const file = `/tmp/app${this.clients}.cfg`;
    await this.zabra(0, `user ${verb} app --out ${file}`);
    await this.zabra(0, "grant app /app rw");
    return succeeds(this.container(0).exec(["cat", file]));
  }

  /** Without a profile, it has no TLS. */
  async startClient(profile?: string) {
    const name = `client-${++this.clients}`;
    const path = `/app/${name}`;
    await this.api("POST", "secrets", { metadata: { name }, stringData: { "app.cfg": profile ?? "" } });
    const servers = profile ? "" : `${this.name}.${this.namespace}.svc.cluster.local:2181`;
    const container = {
      command: ["node", "/opt/zabra/test/kubernetes/client.mjs", servers, path],
      env: profile ? [{ name: "ZABRA_PROFILE", value: "/secret/app.cfg" }] : [],
      volumeMounts: [{ name: "profile", mountPath: "/secret" }],
    };
    const volumes = [{ name: "profile", secret: { secretName: name } }];
    await this.api("POST", "pods", {
      metadata: { name, labels: { app: "client" } },
      spec: podSpec(container, volumes),
    });
    const written = () => this.log(name).match(/(?<=^wrote )\d+$/gm) ?? [];
    const client = {
      written,
      goesOn: async () => {
        const before = written().length;
        await until("more writes", () => written().length > before + 5);
      },
      expectKept: async (numbers = written()) => {
        const lines = (await this.zabra(0, `export ${path}`)).trim().split("\n");
        const paths = new Set(lines.map((line) => JSON.parse(line).path));
        expect(numbers.filter((number) => !paths.has(`${path}/${number}`))).toEqual([]);
      },
      /** It still writes under its first lock, and all that was acknowledged is there. */
      expectUnharmed: async () => {
        await client.goesOn();
        expect(this.log(name).match(/^noticed.*/gm)).toBeNull();
        await client.expectKept();
      },
      stop: () => this.api("DELETE", `pods/${name}`),
    };
    await client.goesOn();
    return client;
  }
}

export function podSpec(container: object, volumes: object[] = []) {
  const securityContext = { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } };
  const user = { runAsNonRoot: true, runAsUser: 1001, runAsGroup: 1001, fsGroup: 1001 };
  return {
    securityContext: { ...user, seccompProfile: { type: "RuntimeDefault" } },
    containers: [{ name: "main", image: "none", securityContext, ...container }],
    volumes,
  };
}
