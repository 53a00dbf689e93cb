/** Starts a control plane in a network of its own, and runs the chart's tests there. The arguments go to vitest. */

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, openSync, rmSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { Authority } from "../../src/node/issuing/authority.ts";
import { keyPem } from "../../src/node/ports/stores.ts";
import { inNetwork } from "../partitions/network.ts";
import { waitFor } from "../support/wait.ts";
import { API_PORT, api, HOST_COUNT } from "./api.ts";

const CONTROLLERS = [
  "statefulset,cronjob,job,disruption,endpointslice,garbagecollector,namespace,serviceaccount",
  "persistentvolume-binder,pvc-protection,pv-protection",
];
const NODE_COUNT = 6;

await inNetwork(HOST_COUNT, async ({ hub }) => {
  // A variable left over from another run could make this process think that it is in the hub.
  if (execFileSync("ip", ["netns", "identify"], { encoding: "utf8" }).trim() !== hub.namespace)
    throw new Error(`This process is not in the network namespace ${hub.namespace}`);
  const directory = mkdtempSync(join(tmpdir(), "zabra-kubernetes-"));
  const file = (name: string, text: string): string => {
    writeFileSync(join(directory, name), text);
    return join(directory, name);
  };
  const authority = Authority.create();
  const token = randomUUID();
  const cluster = {
    server: `https://${hub.ipv4}:${API_PORT}`,
    "certificate-authority": file("ca.crt", authority.trustPem),
  };
  const kubeconfig = {
    clusters: [{ name: "test", cluster }],
    users: [{ name: "test", user: { token } }],
    contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
    "current-context": "test",
  };
  Object.assign(process.env, {
    KUBECONFIG: file("kubeconfig", JSON.stringify(kubeconfig)),
    KUBECACHEDIR: join(directory, "cache"),
    PATH: `${join(homedir(), ".cache/zabra-tests/kubernetes/bin")}:${process.env.PATH}`,
  });
  // `ip netns exec` has given this process mounts of its own, so the machine's files stay as they are.
  execFileSync("mount", ["--bind", file("hosts", "127.0.0.1 localhost\n"), "/etc/hosts"]);
  execFileSync("mount", ["--bind", file("nsswitch.conf", "hosts: files\n"), "/etc/nsswitch.conf"]);

  const children: ChildProcess[] = [];
  const start = (command: string, flags: Record<string, string | number | boolean>): void => {
    const log = openSync(join(directory, `${command}.log`), "a");
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    children.push(spawn(command, args, { stdio: ["ignore", log, log] }));
  };
  process.on("exit", () => {
    for (const child of children) child.kill("SIGKILL");
    if (!process.exitCode) rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
  });
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

  const serving = file("serving.pem", authority.issue({ CN: "kubernetes" }, [hub.ipv4]).pem);
  const signing = file("signing.pem", keyPem(generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey));
  start("etcd", { "data-dir": join(directory, "etcd") });
  start("kube-apiserver", {
    "etcd-servers": "http://127.0.0.1:2379",
    "bind-address": hub.ipv4,
    "advertise-address": hub.ipv4,
    "secure-port": API_PORT,
    "tls-cert-file": serving,
    "tls-private-key-file": serving,
    "token-auth-file": file("tokens", `${token},admin,admin,system:masters\n`),
    "authorization-mode": "RBAC",
    "service-account-issuer": cluster.server,
    "service-account-key-file": signing,
    "service-account-signing-key-file": signing,
    "service-cluster-ip-range": "198.51.100.0/24",
    // The nodes send no heartbeats, so nothing would take the taint of a new node away.
    "disable-admission-plugins": "TaintNodesByCondition",
  });
  console.log(`Starting Kubernetes, with its logs and the pods' in ${directory}`);
  await waitFor(() => api("GET", "/readyz"), "the API server", 600_000);
  const client = { kubeconfig: process.env.KUBECONFIG as string, "leader-elect": false, "secure-port": 0 };
  start("kube-controller-manager", { ...client, controllers: CONTROLLERS.join(), "pvclaimbinder-sync-period": "2s" });
  start("kube-scheduler", client);
  for (let number = 1; number <= NODE_COUNT; number++) {
    const name = `node-${number}`;
    await api("POST", "/api/v1/nodes", {
      metadata: { name, labels: { "kubernetes.io/hostname": name } },
      status: {
        capacity: { cpu: "64", memory: "256Gi", pods: "110" },
        conditions: [{ type: "Ready", status: "True" }],
      },
    });
  }

  const vitest = spawn("npx", ["vitest", "run", "--project", "kubernetes", ...process.argv.slice(2)], {
    stdio: "inherit",
  });
  children.push(vitest);
  process.exitCode = (await once(vitest, "exit"))[0] ?? 1;
  process.exit();
});
