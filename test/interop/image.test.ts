/**
 * The image without a Docker engine: the last stage of deploy/Dockerfile is replayed in an empty root, with this
 * machine's /usr for a base, and its entrypoint runs there in a network of its own. That takes root, or sudo.
 */

import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, realpathSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { CHECKOUT, launch, run } from "../support/run.ts";

const STAGE = readFileSync(join(CHECKOUT, "deploy/Dockerfile"), "utf8")
  .split(/^FROM .*/m)
  .at(-1)
  .replaceAll("\\\n", "");
const steps = (name) => [...STAGE.matchAll(new RegExp(`^${name} (.*)`, "gm"))].map(([, rest]) => rest);
const asRoot = (...words) => (process.getuid() === 0 ? [words[0], words.slice(1)] : ["sudo", words]);

/** `volumes` are empty directories of root's, as Docker makes them for bind mounts. */
async function startContainer(variables, volumes, command = JSON.parse(steps("CMD")[0])) {
  const root = mkdtempSync(join(tmpdir(), "zabra-image-"));
  const [workdir] = steps("WORKDIR");
  const path = "/usr/local/bin:/usr/sbin:/usr/bin";
  const env = ["env", "-i", `PATH=${path}`, ...steps("ENV")[0].replace("$PATH", path).split(" ")];
  env.push(...Object.entries(variables).map(([name, value]) => `${name}=${value}`));
  const copies = steps("COPY").map((step) => {
    const [, from, to] = step.split(" ");
    const source = realpathSync(from.replace("/opt/zabra", CHECKOUT));
    if (statSync(source).isFile()) return `mkdir -p .${dirname(to)} && cp ${source} .${to}`;
    if (to.endsWith("/dist")) return `cp -r ${source} .${to} && chmod +x .${to}/cli/main.js`;
    return `mkdir .${to} && mount --bind -o ro ${source} .${to}`;
  });
  const script = `cd ${root}; chmod 755 .; ip link set lo up
    mkdir -p usr etc dev proc tmp local/bin opt/zabra; chmod 1777 tmp
    for name in bin lib lib64 sbin; do ln -s usr/$name $name; done
    echo 127.0.0.1 localhost >etc/hosts
    cp ${process.execPath} local/bin/node
    mount --bind -o ro /usr usr; mount --bind local usr/local; mount --rbind /dev dev; mount --rbind /proc proc
    ${copies.join("\n")}
    chroot . sh -ec '${steps("RUN")
      .filter((step) => !step.includes("apt-get"))
      .join("\n")}'
    for volume in ${volumes.join(" ")}; do mkdir -p volumes$volume; mount --bind volumes$volume .$volume; done
    echo $$ >pid
    exec chroot . env --chdir=${workdir} "$@"`;
  const entrypoint = JSON.parse(steps("ENTRYPOINT")[0]);
  const server = launch(
    ...asRoot("unshare", "--mount", "--net", "bash", "-ec", script, "-", ...env, ...entrypoint, ...command),
  );
  const pid = () => readFileSync(join(root, "pid"), "utf8").trim();
  onTestFinished(async () => {
    if (server.child.exitCode === null && existsSync(join(root, "pid"))) execFileSync(...asRoot("kill", pid()));
    await server.ended;
    execFileSync(...asRoot("rm", "-rf", "--one-file-system", root));
  });
  await server.printed(/Serving standalone/);
  /** As `docker exec` and health checks run. */
  const exec = (line, ...user) =>
    run(...asRoot("nsenter", "-t", pid(), "--mount", "--net", "--root", "--wd", ...user, ...env, "sh", "-c", line));
  const owner = () => /^Uid:\s+(\d+)/m.exec(readFileSync(`/proc/${pid()}/status`, "utf8"))[1];
  return { server, exec, owner };
}

test("a Compose service for the official image: bind mounts, its command and its health check", async () => {
  const variables = {
    ZOO_MY_ID: 3,
    ZOO_SERVER_ID: 3,
    ALLOW_ANONYMOUS_LOGIN: "yes",
    ZOO_4LW_COMMANDS_WHITELIST: "ruok",
  };
  const { exec, owner } = await startContainer(variables, ["/data", "/datalog"], ["zkServer.sh", "start-foreground"]);
  expect(owner()).toBe("1000");
  for (const script of ["zkServer.sh", "./bin/zkServer.sh", "/apache-zookeeper-3.9.5-bin/bin/zkServer.sh"]) {
    expect(await exec(`${script} status`)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Mode: standalone"),
    });
  }
  expect((await exec("zkCli.sh create /a && cat /data/myid && ls /datalog/version-2")).stdout).toMatch(
    /\n3\nlog\.1\n$/,
  );

  // A monitor's user can read neither the data nor the settings that hold secrets.
  await exec("chmod 700 /data; touch /conf/java.env; chmod 600 /conf/java.env");
  const monitor = await exec(
    "zkServer.sh status && zkCli.sh -server localhost: ls /",
    "--setuid=4242",
    "--setgid=4242",
  );
  expect(monitor).toMatchObject({ code: 0, stdout: expect.stringContaining("[a, zookeeper]") });
  expect((await exec("rm /conf/java.env; zabra check /conf/zoo.cfg")).code).toBe(0);
  const check = await exec("zabra check /conf/zoo.cfg", "--setuid=4242", "--setgid=4242");
  expect(check).toMatchObject({ code: 1, stdout: expect.stringContaining("/data: this user cannot keep data") });
});

test("a Compose service for Bitnami's image keeps its data in its volume, and its root for its users", async () => {
  const users = { ZOO_SERVER_USERS: "ann,bob", ZOO_SERVER_PASSWORDS: "one,two" };
  const variables = { ZOO_ENABLE_AUTH: "yes", ...users, ZOO_CLIENT_USER: "bob", ZOO_CLIENT_PASSWORD: "two" };
  const { server, exec, owner } = await startContainer({ ...variables, ZOO_MY_ID: 1 }, ["/bitnami", "/data"]);
  expect(owner()).toBe("1001");
  await server.printed(/The root now belongs/);
  expect((await exec("/opt/bitnami/zookeeper/bin/zkCli.sh create /mine")).code).toBe(0);
  expect((await exec("zabra cli create /anonymous")).stderr).toContain("Insufficient permission");
  const files = (await exec("ls /bitnami/zookeeper/data")).stdout.split("\n");
  expect(files).toEqual(expect.arrayContaining(["myid", "version-2"]));
  expect(files).not.toContain("zabra-root-users");
});
