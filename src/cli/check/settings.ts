import { FatalError } from "../../base/assert.ts";
import type { Config } from "../../core/config/config.ts";
import { type LoadedConfig, loadConfig } from "../../core/config/load.ts";
import { wildcardHazard } from "../../core/config/read-ensemble.ts";
import { SettingError } from "../../core/config/settings.ts";
import { adoptConfigScripts, noteReadOnly } from "../../node/config-scripts.ts";
import { openCredentials } from "../../node/credentials.ts";
import { checkImageConfig } from "../../node/image/config.ts";
import { nodeDisk } from "../../node/ports/disk.ts";
import { usesTls } from "../../node/uses-tls.ts";
import { type Findings, reportRefusal } from "./findings.ts";
import { checkKerberos } from "./kerberos.ts";

/** Reads all that a start would, up to the data. Returns the config without its refused settings, if one is left. */
export async function checkSettings(configFile: string, findings: Findings): Promise<Config | undefined> {
  reportRefusal(findings, () => checkImageConfig(configFile, process.env, (text) => findings.note("Warning", text)));
  const loaded = loadPastRefusals(configFile, findings);
  if (!loaded) return undefined;
  const { config } = loaded;
  // A swap of the leader is a failover.
  const hazard = wildcardHazard(config);
  if (hazard) findings.obstacle("Refused", hazard);
  for (const text of loaded.warnings) if (text !== hazard) findings.note("Warning", text);
  if (config.maxPacketBytes > config.javaMaxPacketBytes) {
    const flag = `-Djute.maxbuffer=${config.maxPacketBytes}`;
    const effect = `While any member is ZooKeeper, a request may have ${config.javaMaxPacketBytes} bytes`;
    const back = `Once larger ones have been written, going back needs ${flag} on every server`;
    findings.note("Warning", `${config.file}: jute.maxbuffer: ZooKeeper ignores it in this file. ${effect}. ${back}`);
  }
  for (const text of loaded.ignored) findings.note("Ignored", text);
  const credentials = reportRefusal(findings, () => openCredentials(config));
  if (credentials) await checkKerberos(config, credentials, findings);
  const { adminTls, metricsTls } = config.security;
  if (usesTls(config) || adminTls || metricsTls) await (await import("./tls.ts")).checkTls(config, findings);
  return config;
}

/** A start stops at the first refusal. Leaving that key out and loading again finds the next. */
function loadPastRefusals(configFile: string, findings: Findings): LoadedConfig | undefined {
  const refused: string[] = [];
  for (;;) {
    try {
      adoptConfigScripts(configFile);
      return noteReadOnly(loadConfig(configFile, process.env, nodeDisk, process.cwd(), refused));
    } catch (error) {
      if (!(error instanceof FatalError)) throw error;
      const key = error instanceof SettingError ? error.key : undefined;
      // A key that cannot be done without is now refused for being absent.
      if (key !== undefined && refused.includes(key)) return undefined;
      findings.obstacle("Refused", error.message);
      if (key === undefined) return undefined;
      refused.push(key);
    }
  }
}
