import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { CHECKOUT, run, scratchDirectory } from "../support/run.ts";
import { freePorts, getJson, JVM_FLAGS, pythonPackage, startDaemon } from "./daemons.ts";

const LOOPBACK_KEYS = [
  "jobmanager.rpc.address",
  "jobmanager.bind-host",
  "rest.address",
  "rest.bind-address",
  "taskmanager.host",
  "taskmanager.bind-host",
];

/** Flink's start scripts work these out, and this package has only the jars. */
const RESOURCES = {
  "taskmanager.cpu.cores": 1,
  "taskmanager.memory.task.heap.size": "128m",
  "taskmanager.memory.task.off-heap.size": "0m",
  "taskmanager.memory.framework.heap.size": "128m",
  "taskmanager.memory.framework.off-heap.size": "128m",
  "taskmanager.memory.managed.size": "16m",
  "taskmanager.memory.network.min": "64m",
  "taskmanager.memory.network.max": "64m",
  "taskmanager.memory.jvm-metaspace.size": "256m",
  "taskmanager.memory.jvm-overhead.min": "192m",
  "taskmanager.memory.jvm-overhead.max": "192m",
};

/** A JobManager and a TaskManager that run one job. Their ZooKeeper clients have Flink's default settings. */
export async function startFlinkJob(connectString: string) {
  const directory = scratchDirectory();
  const classpath = `${join(pythonPackage("apache-flink-libraries", "2.3.0"), "pyflink/lib/*")}:${directory}`;
  const source = join(CHECKOUT, "test/systems/EndlessJob.java");
  expect(await run("javac", ["-proc:none", "-cp", classpath, "-d", directory, source])).toMatchObject({ code: 0 });

  const [restPort] = await freePorts();
  const settings = {
    ...Object.fromEntries(LOOPBACK_KEYS.map((key) => [key, "127.0.0.1"])),
    ...RESOURCES,
    "rest.port": restPort,
    // The usual ten seconds for its own calls are too few when four JVMs start on a small machine.
    "pekko.ask.timeout": "2 min",
    "pekko.lookup.timeout": "2 min",
    "high-availability.type": "zookeeper",
    "high-availability.zookeeper.quorum": connectString,
    "high-availability.storageDir": `file://${directory}/state`,
    "execution.checkpointing.dir": `file://${directory}/checkpoints`,
  };
  const lines = Object.entries(settings).map(([key, value]) => `${key}: ${value}\n`);
  writeFileSync(join(directory, "config.yaml"), lines.join(""));
  const java = [
    "java",
    "-Xmx512m",
    ...JVM_FLAGS,
    // Flink 2 needs this, and its own config file would give it.
    "--add-opens=java.base/java.util=ALL-UNNAMED",
    `-Djava.io.tmpdir=${directory}`,
    "-Dlog4j2.level=INFO",
    "-cp",
    classpath,
  ];
  const start = (name: string, main: string, ...words: string[]) =>
    startDaemon(name, [...java, `org.apache.flink.${main}`, "--configDir", directory, ...words]);
  const jobManager = start(
    "Flink's JobManager",
    "container.entrypoint.StandaloneApplicationClusterEntryPoint",
    "--job-classname",
    "EndlessJob",
  );
  const taskManager = start("Flink's TaskManager", "runtime.taskexecutor.TaskManagerRunner");

  async function describe() {
    const [{ id }] = (await getJson(restPort, "/jobs")).jobs;
    const { state, timestamps } = await getJson(restPort, `/jobs/${id}`);
    const { completed, restored } = (await getJson(restPort, `/jobs/${id}/checkpoints`)).counts;
    return { run: { state, since: timestamps.RUNNING, restored }, checkpoints: completed };
  }
  const hasCheckpoint = async () => (await describe()).checkpoints > 0;
  await Promise.all([jobManager.until(hasCheckpoint), taskManager.until(hasCheckpoint)]);
  return { daemons: [jobManager, taskManager], describe };
}
