/** Where a container keeps its data. What is on the volumes decides, since variables get copied from other services. */

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { FatalError, orFatal } from "../../base/assert.ts";
import type { Variables } from "./plan.ts";

export const BITNAMI_DATA_DIR = "/bitnami/zookeeper/data";
/** Our image always sets the two variables to these, so these values say nothing of what the user wants. */
const DATA_DIR = "/data";
const LOG_DIR = "/datalog";

export interface Directories {
  readonly dataDir: string;
  readonly dataLogDir: string;
}

export interface Volumes {
  /** The names in the directory's `version-2`, if it has one. */
  files(directory: string): readonly string[] | undefined;
  mountPoints(): readonly string[];
}

export const nodeVolumes: Volumes = {
  files(directory) {
    const path = join(directory, "version-2");
    return orFatal(`${path}: cannot be read`, () => (existsSync(path) ? readdirSync(path) : undefined));
  },
  mountPoints() {
    const table = "/proc/self/mounts";
    return existsSync(table) ? (readFileSync(table, "utf8").match(/(?<=^\S+ )\S+/gm) ?? []) : [];
  },
};

export class DirectoryChoice {
  constructor(
    private readonly value: Variables,
    private readonly volumes: Volumes,
  ) {}

  /** Under Docker /data is always a volume, if only a nameless one. One at Bitnami's path was put there on purpose. */
  get isBitnamiLayout(): boolean {
    return this.holdsData(BITNAMI_DATA_DIR) || (!this.holdsData(DATA_DIR) && this.isOnVolume(BITNAMI_DATA_DIR));
  }

  get isOfficialLayout(): boolean {
    return this.holdsLogs(LOG_DIR);
  }

  directories(isBitnami: boolean): Directories {
    const startsAtBitnami = isBitnami && !this.value("ZOO_DATA_DIR") && !this.holdsData(DATA_DIR);
    const usual = this.isBitnamiLayout || startsAtBitnami ? BITNAMI_DATA_DIR : DATA_DIR;
    const dataDir = this.chosen("ZOO_DATA_DIR") ?? usual;
    // Whoever set up the container for Bitnami's image has mounted nothing at /datalog.
    const logsApart = this.holdsLogs(LOG_DIR) || !(isBitnami || this.isBitnamiLayout || this.holdsLogs(dataDir));
    return { dataDir, dataLogDir: this.chosen("ZOO_DATA_LOG_DIR") ?? (logsApart ? LOG_DIR : dataDir) };
  }

  /** Takes the directories of the finished zoo.cfg, which ZOO_CFG_EXTRA and its like may have changed. */
  refuseMove({ dataDir, dataLogDir }: Directories): void {
    const check = (variable: string, directory: string, usual: string[], holds: (other: string) => boolean): void => {
      const chosen = this.chosen(variable);
      const isUsed = this.holdsData(directory);
      if (isUsed && (chosen === directory || !usual.includes(directory))) return;
      const other = [...usual, chosen ?? directory].find((each) => each !== directory && holds(each));
      if (other !== undefined && holds(directory)) {
        const advice = "Move version-2 out of the one that is out of date";
        throw new FatalError(`${variable}: both ${directory} and ${other} hold a server's data. ${advice}`);
      }
      const advice = `Remove the variable that names ${directory}, or create ${directory}/version-2 to start there`;
      if (other !== undefined)
        throw new FatalError(`${variable}: the data is in ${other}, not ${directory}. ${advice}`);
      if (!isUsed && this.isOnVolume(BITNAMI_DATA_DIR) && !this.isOnVolume(directory)) {
        throw new FatalError(`${variable}: ${directory} is on no volume, but ${BITNAMI_DATA_DIR} is. ${advice}`);
      }
    };
    check("ZOO_DATA_DIR", dataDir, [DATA_DIR, BITNAMI_DATA_DIR], (other) => this.holdsData(other));
    check("ZOO_DATA_LOG_DIR", dataLogDir, [dataDir, LOG_DIR], (other) => this.holdsLogs(other));
  }

  private chosen(variable: string): string | undefined {
    const text = this.value(variable);
    const directory = text && resolve(text);
    return directory === (variable === "ZOO_DATA_DIR" ? DATA_DIR : LOG_DIR) ? undefined : directory;
  }

  private holdsData(directory: string): boolean {
    return this.volumes.files(directory) !== undefined;
  }

  private holdsLogs(directory: string): boolean {
    return this.volumes.files(directory)?.some((name) => name.startsWith("log.")) ?? false;
  }

  private isOnVolume(directory: string): boolean {
    return this.volumes.mountPoints().some((mount) => `${directory}/`.startsWith(`${mount}/`));
  }
}
