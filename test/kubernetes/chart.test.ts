import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:tls";
import { afterAll, describe, expect, test } from "vitest";
import { Authority } from "../../src/node/issuing/authority.ts";
import { writeProfile } from "../../src/node/issuing/profile-file.ts";
import { SMALL_JVM } from "../support/java.ts";
import { scratchDirectory } from "../support/run.ts";
import { api } from "./api.ts";
import { Kubelet } from "./kubelet.ts";
import { podSpec, Release, succeeds, until } from "./release.ts";

const PREFIX = `test${process.pid}-`;
const kubelet = new Kubelet(PREFIX);
afterAll(() => kubelet.stop());

async function emptyNamespace(title, name = undefined) {
  const release = new Release(kubelet, PREFIX + title, name);
  await release.createNamespace();
  release.removeAtEnd();
  return release;
}

async function withClient(title) {
  const release = await emptyNamespace(title);
  await succeeds(release.helm("install"));
  await release.settles(3);
  const profile = await release.addUser();
  return { release, profile, client: await release.startClient(profile) };
}

const curl = (release, line) =>
  release.container(0).exec(["curl", "-sS", "--cacert", "/conf/admin.cfg", ...line.split(" ")]);

describe("with no values", () => {
  test("three locked members have metrics, take plain clients by one value, and go at an uninstall", async () => {
    const release = await emptyNamespace("default");
    await succeeds(release.helm("install"));
    await release.settles(3);
    const client = await release.startClient(await release.addUser());
    const plainly = (line) =>
      release
        .container(0)
        .exec(["env", "-u", "ZABRA_PROFILE", "zabra", ...line.split(" "), "--server", "localhost:2181"]);
    expect(await succeeds(curl(release, "--cert /conf/admin.cfg https://localhost:7000/metrics"))).toContain(
      "znode_count",
    );
    expect((await curl(release, "--fail https://localhost:7000/metrics")).stderr).toMatch(/40[13]/);
    await release.zabra(0, "grant anyone /app rw");
    expect((await plainly("export /app")).code).not.toBe(0);

    await succeeds(release.helm("upgrade", "plainClients=true"));
    await release.settles(3);
    await (await release.startClient()).expectUnharmed();
    await client.expectUnharmed();
    await release.zabra(0, "revoke anyone /app");
    expect((await plainly("export /app")).code).not.toBe(0);

    await succeeds(release.helm("uninstall"));
    await until(
      "the pods to go",
      async () => !(await release.api("GET", "pods?labelSelector=app!=client")).items.length,
    );
    await succeeds(release.helm("install"));
    await release.settles(3);
    await client.expectKept();
  });

  test("the members follow replicas, and come back after the loss of a volume", async () => {
    const { release, client } = await withClient("scale");
    const first = release.container(0);
    for (const replicas of [5, 1, 3]) {
      await succeeds(release.helm("upgrade", `replicas=${replicas}`));
      await release.settles(replicas);
      await client.expectUnharmed();
    }
    expect(release.container(0)).toBe(first);

    const synced = release.logs(0, "has no data");
    await succeeds(release.kubectl("delete pvc/data-zabra-0 pod/zabra-0"));
    await synced;
    await release.settles(3);
    await client.expectUnharmed();

    // While a member that stays is down, the quorum needs the one that is to go.
    const mend = release.breakPod(1);
    const logged = [0, 2].map((number) => release.log(number).length);
    await succeeds(release.helm("upgrade", "replicas=2"));
    await until("a refusal", () => [0, 2].some((number, at) => release.log(number).includes("Refused:", logged[at])));
    await client.expectUnharmed();
    mend();
    await release.settles(2);
    await client.expectUnharmed();
  });

  test("no empty ensemble is founded while a pod that may have data is down", async () => {
    const release = await emptyNamespace("empty");
    await succeeds(release.helm("install"));
    // The first pod is restarted before there has been a quorum.
    await until("the first member", () => release.log(0).includes("Listening"));
    const late = [0, 1, 2].map((number) => release.breakPod(number));
    for (const mend of late) mend();
    await release.settles(3);

    const mend = release.breakPod(2);
    await succeeds(release.kubectl("delete pvc data-zabra-0 data-zabra-1 --wait=false"));
    const waits = [release.logs(0, "and zabra-2 may have some"), release.logs(1, "no other member answers")];
    await succeeds(release.kubectl("delete pod zabra-0 zabra-1 --force --grace-period 0"));
    await Promise.all(waits);
    const started = [0, 1].map((number) => release.logs(number, "Listening"));
    mend();
    await Promise.all(started);
    for (const number of [0, 1])
      expect(await succeeds(release.container(number).exec(["cat", "/conf/zoo.cfg"]))).toContain("db.autocreate=false");
  });

  test("an upgrade and a drain wait while a member is down", async () => {
    const { release, client } = await withClient("wait");
    const mend = release.breakPod(0);
    await until("the budget to be used up", async () => {
      const { status } = await api("GET", `/apis/policy/v1/namespaces/${release.namespace}/poddisruptionbudgets/zabra`);
      return status.currentHealthy === 2;
    });
    const drain = async (timeout) => {
      const { nodeName } = (await release.api("GET", "pods/zabra-1")).spec;
      const flags = `--pod-selector app.kubernetes.io/name=zabra --delete-emptydir-data --timeout ${timeout}`;
      const result = await release.kubectl(`drain ${nodeName} ${flags}`);
      await succeeds(release.kubectl(`uncordon ${nodeName}`));
      return result;
    };
    expect((await drain("15s")).stderr).toContain("disruption budget");

    const needed = [release.container(1), release.container(2)];
    const waits = release.logs(2, "which is no quorum");
    await succeeds(release.helm("upgrade", "settings.maxClientCnxns=200"));
    await waits;
    await client.goesOn();
    expect(needed.map(({ isRunning }) => isRunning)).toEqual([true, true]);
    mend();
    await release.settles(3);
    expect(needed.map(({ isRunning }) => isRunning)).toEqual([false, false]);
    expect(await succeeds(drain("200s"))).toContain("pod/zabra-1 evicted");
    await release.settles(3);

    // Deleted all at once, they take turns.
    let fewest = 3;
    await succeeds(release.kubectl("delete pod zabra-0 zabra-1 zabra-2 --wait=false"));
    await until("all to be replaced", async () => {
      const up = [0, 1, 2].filter((number) => kubelet.container(release.namespace, `zabra-${number}`));
      fewest = Math.min(fewest, up.length);
      return !(await release.api("GET", "pods")).items.some(({ metadata }) => metadata.deletionTimestamp);
    });
    expect(fewest).toBe(2);
    await release.settles(3);
    await client.expectUnharmed();
  });

  test("the runbook repairs a member, and recovers a lost quorum", async () => {
    const { release, profile, client } = await withClient("runbook");
    const stop = async (value, numbers) => {
      const stopped = numbers.map((number) => release.logs(number, "has the annotation"));
      await succeeds(release.kubectl(`annotate statefulset zabra zabra/stopped=${value}`));
      await Promise.all(stopped);
    };
    const start = async () => {
      await succeeds(release.kubectl("annotate statefulset zabra zabra/stopped-"));
      await release.settles(3);
    };
    const damaged = release.logs(1, "acceptedEpoch");
    await succeeds(release.container(1).exec(["sh", "-c", "echo junk > /volume/data/version-2/acceptedEpoch"]));
    release.container(1).kill("SIGKILL");
    await damaged;
    await stop("zabra-1", [1]);
    await release.zabra(1, "repair /conf/zoo.cfg");
    await start();
    await client.expectUnharmed();

    const known = client.written();
    await client.goesOn();
    await succeeds(release.kubectl("delete pvc data-zabra-0 data-zabra-1 --wait=false"));
    const empty = [0, 1].map((number) => release.logs(number, "has no data"));
    await succeeds(release.kubectl("delete pod zabra-0 zabra-1 --force --grace-period 0"));
    await Promise.all(empty);
    await stop("all", [0, 1, 2]);
    await release.zabra(2, "recover /conf/zoo.cfg");
    for (const number of [0, 1]) await release.zabra(number, "repair /conf/zoo.cfg");
    await start();
    await client.expectKept(known);
    await (await release.startClient(profile)).expectUnharmed();
  });
});

test("a scheduled backup starts a new release, after the old one is destroyed", async () => {
  const { release, client } = await withClient("backup");
  const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  await release.api("POST", "persistentvolumeclaims", { metadata: { name: "backups" }, spec });
  const known = client.written();
  await succeeds(release.helm("upgrade", "backup.claim=backups", "backup.schedule=* * * * *"));
  await until(
    "a backup",
    async () => (await release.api("GET", "pods?fieldSelector=status.phase=Succeeded")).items.length,
  );
  await client.expectUnharmed();

  await client.stop();
  await succeeds(release.helm("uninstall"));
  const values = ["backup.claim=backups", "backup.restore=newest"];
  expect((await release.helm("install", ...values)).stderr).toContain("data-zabra-0 exists");
  await succeeds(release.kubectl("delete secret/zabra-keys pvc/data-zabra-0 pvc/data-zabra-1 pvc/data-zabra-2"));
  await succeeds(release.helm("install", ...values));
  await release.settles(3);
  await client.expectKept(known);
  await (await release.startClient(await release.addUser("set"))).expectUnharmed();
});

test("an upgrade after a failed restore starts no empty ensemble", async () => {
  const release = await emptyNamespace("failed");
  const unseen = await release.helm("install", "backup.claim=backups", "backup.restore=newest");
  expect(unseen.stderr).toContain("must name a claim that exists");
  const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  await release.api("POST", "persistentvolumeclaims", { metadata: { name: "backups" }, spec });
  expect((await release.helm("install", "backup.claim=backups", "backup.restore=mistyped")).code).not.toBe(0);
  expect((await release.helm("upgrade", "backup.restore=newest")).stderr).toContain("zabra-restore did not finish");
});

test("values stay text", async () => {
  const release = await emptyNamespace("text");
  expect((await release.helm("install", 'clusterDomain=a"b')).stderr).toContain("clusterDomain");
  const text = '$$ $(POD_NAME) "a": b';
  await succeeds(release.helm("install", `settings.note=${text}`, "nodeSelector.on=none"));
  const { spec } = await api("GET", `/apis/apps/v1/namespaces/${release.namespace}/statefulsets/zabra`);
  const [{ value }] = spec.template.spec.containers[0].env;
  // A real kubelet would expand it.
  expect(value).not.toContain("$");
  expect(JSON.parse(value).settings).toEqual({ note: text });
});

test("a renewed certificate in the user's Secret is taken up with no restart", async () => {
  const release = await emptyNamespace("tls");
  const authority = Authority.create();
  const domain = `${release.namespace}.svc.cluster.local`;
  const issue = async () => {
    const { pem } = authority.issue({ CN: "zabra" }, [`*.zabra-members.${domain}`, `zabra.${domain}`]);
    const [key, certificate] = pem.split(/(?=-----BEGIN)/);
    const stringData = { "tls.key": key, "tls.crt": certificate, "ca.crt": authority.trustPem };
    await succeeds(
      release.kubectl("apply -f -", { apiVersion: "v1", kind: "Secret", metadata: { name: "own" }, stringData }),
    );
    return new X509Certificate(certificate).raw.toString("base64");
  };
  await issue();
  await succeeds(release.helm("install", "tls.secret=own"));
  await release.settles(3);
  await release.zabra(0, "user add app --identity x509:CN=app");
  await release.zabra(0, "grant app /app rw");
  const profile = `${scratchDirectory()}/app.cfg`;
  writeProfile(profile, { servers: `zabra.${domain}:2181`, pem: authority.issue({ CN: "app" }).pem });
  const client = await release.startClient(readFileSync(profile, "utf8"));

  const containers = [0, 1, 2].map((number) => release.container(number));
  const renewed = await issue();
  for (const number of [0, 1, 2]) {
    const address = { host: `zabra-${number}.zabra-members.${domain}`, port: 2181 };
    await until("the new certificate", async () => {
      const socket = connect({ ...address, ca: authority.trustPem });
      await once(socket, "secureConnect");
      const shown = socket.getPeerCertificate().raw.toString("base64");
      socket.destroy();
      return shown === renewed;
    });
  }
  await client.expectUnharmed();
  expect(containers.map(({ isRunning }) => isRunning)).toEqual([true, true, true]);
});

test("the volumes of a ZooKeeper laid out as by Bitnami's chart are taken over", async () => {
  const release = await emptyNamespace("bitnami", "old-zookeeper");
  const { name, namespace } = release;
  const labels = { app: "zookeeper" };
  const host = (number) => `${name}-${number}.${name}-headless.${namespace}.svc.cluster.local`;
  const config = [
    ...["dataDir=/bitnami/zookeeper/data", "clientPort=2181", "tickTime=2000", "initLimit=10", "syncLimit=5"],
    ...["admin.enableServer=false", "quorumListenOnAllIPs=true"],
    ...[0, 1, 2].map((number) => `server.${number + 1}=${host(number)}:2888:3888;2181`),
  ];
  const script = `cd /bitnami/zookeeper && mkdir -p data && echo $((\${POD##*-} + 1)) > data/myid && echo "$0" > zoo.cfg
    exec /usr/lib/jvm/default-java/bin/java ${SMALL_JVM.join(" ")} -cp '/usr/share/java/zookeeper.jar' \
      org.apache.zookeeper.server.quorum.QuorumPeerMain zoo.cfg`;
  const container = {
    command: ["sh", "-c", script, config.join("\n")],
    env: [{ name: "POD", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } }],
    volumeMounts: [{ name: "data", mountPath: "/bitnami/zookeeper" }],
  };
  const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "8Gi" } } };
  await api("POST", `/apis/apps/v1/namespaces/${namespace}/statefulsets`, {
    metadata: { name },
    spec: {
      ...{
        serviceName: `${name}-headless`,
        replicas: 3,
        podManagementPolicy: "Parallel",
        selector: { matchLabels: labels },
      },
      template: { metadata: { labels }, spec: podSpec(container) },
      volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claim }],
    },
  });
  const service = { selector: labels, ports: [{ port: 2181 }] };
  await release.api("POST", "services", { metadata: { name }, spec: service });
  await release.api("POST", "services", {
    metadata: { name: `${name}-headless` },
    spec: { ...service, clusterIP: "None" },
  });
  const client = await release.startClient();

  await succeeds(
    release.kubectl(`delete statefulset/${name} service/${name} service/${name}-headless --cascade=foreground`),
  );
  expect((await release.helm("install", `name=${name}`, "replicas=1")).stderr).toContain(`data-${name}-1 exists`);
  await succeeds(release.helm("install", `name=${name}`, "plainClients=true", "settings.requireGrants=false"));
  await release.settles(3);
  await client.expectKept();
  await (await release.startClient()).expectUnharmed();

  const expectRefusal = async (number, change, message) => {
    const refused = release.logs(number, message);
    await succeeds(release.container(number).exec(["sh", "-c", `cd /volume/data && ${change}`]));
    release.container(number).kill("SIGKILL");
    await refused;
  };
  await expectRefusal(0, "echo 7 > myid", "ERROR This pod is server 1, but its volume is that of server 7");
  await expectRefusal(1, "rm zabra-pod version-2/log.*", "has snapshots, but no logs");
});
