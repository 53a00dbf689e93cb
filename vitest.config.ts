import { defineConfig } from "vitest/config";

/** Node would parse the machine's extra certificates at each of the thousands of starts. The README sets a profile. */
const realProcesses = {
  testTimeout: 120_000,
  hookTimeout: 120_000,
  env: { NODE_EXTRA_CA_CERTS: "", ZABRA_PROFILE: "" },
};
const PLANTED = "test/sim/planted.test.ts";

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      { test: { name: "unit", include: ["src/**/*.test.ts", "test/*.test.ts"], testTimeout: 60_000 } },
      { test: { name: "sim", include: ["test/sim/**/*.test.ts"], exclude: [PLANTED], ...realProcesses } },
      { test: { name: "planted", include: [PLANTED], testTimeout: 600_000 } },
      { test: { name: "process", include: ["test/process/**/*.test.ts", "examples/**/*.test.ts"], ...realProcesses } },
      { test: { name: "interop", include: ["test/interop/**/*.test.ts"], ...realProcesses } },
      { test: { name: "crash", include: ["test/crash/**/*.test.ts"], ...realProcesses } },
      { test: { name: "browser", include: ["test/browser/**/*.test.ts"], ...realProcesses } },
      { test: { name: "monitoring", include: ["test/monitoring/*.test.ts"], ...realProcesses } },
      { test: { name: "systems", include: ["test/systems/**/*.test.ts"], fileParallelism: false, ...realProcesses } },
      { test: { name: "kubernetes", include: ["test/kubernetes/*.test.ts"], ...realProcesses, testTimeout: 900_000 } },
    ],
  },
});
