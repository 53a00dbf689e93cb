/** HDFS's daemons, and the way that they and HBase's are configured. */

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { mavenClasspath } from "../support/maven.ts";
import { scratchDirectory } from "../support/run.ts";
import { startJava } from "./daemons.ts";
import { Service } from "./service.ts";

export const HADOOP_VERSION = "3.5.0";

export const NAME_NODE = "org.apache.hadoop.hdfs.server.namenode.NameNode";
export const NAME_NODE_READY = /Starting services required for \w+ state/;

const LOG4J = `log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{yyyy-MM-dd'T'HH:mm:ss.SSSXXX} %p %c{1}: %m%n
log4j.logger.org.apache.hadoop.hdfs.server.namenode.FSNamesystem.audit=WARN
`;

const ONE_DATA_NODE = {
  "dfs.replication": 1,
  "dfs.datanode.address": "127.0.0.1:0",
  "dfs.datanode.ipc.address": "127.0.0.1:0",
  "dfs.datanode.http.address": "127.0.0.1:0",
  "dfs.datanode.hostname": "localhost",
};

export type Settings = Record<string, string | number | boolean>;

/** Writes the files that Hadoop's programs look for on their class path, and returns their directory. */
export function configure(settings: Settings) {
  const directory = scratchDirectory();
  const properties = Object.entries({ "hadoop.tmp.dir": directory, ...ONE_DATA_NODE, ...settings }).map(
    ([name, value]) => `<property><name>${name}</name><value>${value}</value></property>\n`,
  );
  // Each part's defaults replace what the files before them say, so every file says everything.
  for (const part of ["core", "hdfs", "hbase"]) {
    writeFileSync(join(directory, `${part}-site.xml`), `<configuration>\n${properties.join("")}</configuration>\n`);
  }
  writeFileSync(join(directory, "log4j.properties"), LOG4J);
  // The jars lack the daemons' web pages, and a daemon does not start without a directory for them.
  for (const name of ["hdfs", "journal", "datanode", "static"]) {
    mkdirSync(join(directory, "webapps", name), { recursive: true });
  }
  return directory;
}

export class Hdfs {
  readonly directory: string;
  readonly classpath: string;
  readonly flags: string[];

  constructor(settings: Settings) {
    const parts = ["common", "hdfs", "hdfs-client"];
    const jars = mavenClasspath(parts.map((part) => `org.apache.hadoop:hadoop-${part}:${HADOOP_VERSION}`));
    this.directory = configure(settings);
    this.classpath = `${this.directory}:${jars}`;
    this.flags = [`-Djava.io.tmpdir=${this.directory}`, "--add-opens=java.base/java.lang=ALL-UNNAMED"];
  }

  async run(...words: string[]) {
    expect(await this.#start(words.join(" "), words).ended).toMatchObject({ code: 0 });
  }

  service(name: string, readyLine: RegExp, ...words: string[]) {
    return new Service(() => this.#start(name, words), readyLine);
  }

  startDataNode() {
    const main = "org.apache.hadoop.hdfs.server.datanode.DataNode";
    return this.service("the data node", /successfully registered with NN/, main).start();
  }

  #start(name: string, words: string[]) {
    return startJava(name, this.classpath, [...this.flags, ...words]);
  }
}
