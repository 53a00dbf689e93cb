import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

const CACHE = join(homedir(), ".cache", "zabra-tests", "maven");
const GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath";

/**
 * The class path of `artifacts`, each `group:artifact:version[:classifier]`, with all that they need to run except
 * what `excluded` names as `group:artifact`. Only the first call on a machine runs Maven, which may take minutes.
 */
export function mavenClasspath(artifacts: string[], excluded: string[] = []): string {
  const pom = pomOf(artifacts, excluded);
  const name = join(CACHE, createHash("sha256").update(pom).digest("hex").slice(0, 16));
  const known = existsSync(name) ? readFileSync(name, "utf8") : "";
  if (known.split(":").every(existsSync)) return known;

  const own = `${name}.${process.pid}`;
  mkdirSync(CACHE, { recursive: true });
  writeFileSync(`${own}.xml`, pom);
  const mvn = ["mvn", "-B", "-q", "-f", `${own}.xml`, GOAL, "-DincludeScope=runtime", `-Dmdep.outputFile=${own}`];
  // Two Mavens must not write to one local repository at once.
  const run = spawnSync("flock", [join(CACHE, "lock"), ...mvn], { encoding: "utf8" });
  if (run.status !== 0) {
    const why = run.error?.message ?? run.stdout + run.stderr;
    throw new Error(`Maven (apt-get install maven) could not get ${artifacts.join(", ")}:\n${why}`);
  }
  renameSync(own, name);
  return readFileSync(name, "utf8");
}

function pomOf(artifacts: string[], excluded: string[]): string {
  const tag = (name: string, text: string) => `<${name}>${text}</${name}>`;
  const parts = ["groupId", "artifactId", "version", "classifier"];
  const named = (artifact: string) => artifact.split(":").reduce((xml, part, i) => xml + tag(`${parts[i]}`, part), "");
  const exclusions = tag("exclusions", excluded.map((artifact) => tag("exclusion", named(artifact))).join(""));
  const dependencies = artifacts.map((artifact) => tag("dependency", named(artifact) + exclusions)).join("\n");
  return tag("project", tag("modelVersion", "4.0.0") + named("zabra:tests:0") + tag("dependencies", dependencies));
}
