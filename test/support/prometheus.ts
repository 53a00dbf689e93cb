/** A real Prometheus, with the rules and the board that are shipped. */

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { reservePorts } from "../../src/testing/free-ports.ts";
import { http } from "./admin.ts";
import { CHECKOUT, launch, scratchDirectory } from "./run.ts";

export const RULES = join(CHECKOUT, "deploy/alerts.yml");
export const RULES_TEXT = readFileSync(RULES, "utf8");

/** With the variables filled in, as Grafana would. */
export const PANELS = JSON.parse(readFileSync(join(CHECKOUT, "deploy/grafana.json"), "utf8")).panels.flatMap(
  ({ title, targets }) =>
    targets.map(({ expr }) => ({
      title,
      query: expr.replaceAll("$job", "zabra").replaceAll("$__rate_interval", "1m"),
    })),
);

/** Scrapes these ports on loopback, with the profile if they are locked. It ends with its test. */
export async function startPrometheus(ports: number[], rules = RULES_TEXT, profile?: string) {
  const spare = await reservePorts();
  onTestFinished(() => spare.release());
  const directory = scratchDirectory();
  const targets = ports.map((port) => `127.0.0.1:${port}`);
  const tls = profile && { scheme: "https", tls_config: { ca_file: profile, cert_file: profile, key_file: profile } };
  const config = {
    global: { scrape_interval: "500ms", evaluation_interval: "500ms" },
    rule_files: ["alerts.yml"],
    scrape_configs: [{ job_name: "zabra", ...tls, static_configs: [{ targets }] }],
  };
  writeFileSync(join(directory, "alerts.yml"), rules);
  writeFileSync(join(directory, "prometheus.yml"), JSON.stringify(config));
  launch("prometheus", [
    `--config.file=${directory}/prometheus.yml`,
    `--storage.tsdb.path=${directory}/data`,
    `--web.listen-address=127.0.0.1:${spare.ports.admin}`,
  ]);
  const ask = async (query: string) =>
    JSON.parse((await http(spare.ports.admin, `/api/v1/query?${new URLSearchParams({ query })}`)).body).data.result;
  const eventually = (read: () => Promise<unknown>, message?: string) =>
    expect.poll(read, { timeout: 40_000, interval: 200, message });
  const values = (query: string) =>
    eventually(async () => (await ask(query)).map(({ value }) => Number(value[1])), query);
  return { ask, eventually, values };
}
