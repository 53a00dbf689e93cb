import type { Command } from "commander";
import { wholeNumberFrom } from "../common/whole-number.ts";
import { PodCertificate, writeConfig } from "./files.ts";
import { placesUpTo, readRelease } from "./release.ts";

export function define(pod: Command): void {
  pod
    .command("profile")
    .description("write the operator's profile, for a backup")
    .action(() => void new PodCertificate(readRelease(), 1));
  pod
    .command("config")
    .description("write the first member's zoo.cfg, for a restore")
    .argument("<replicas>", "the number of members", wholeNumberFrom(1))
    .action((replicas: number) => {
      const release = readRelease();
      writeConfig(release, 1, "CN=nobody", { places: placesUpTo(release, replicas) });
    });
}
