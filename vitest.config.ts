import { defineConfig } from "vitest/config";

const realProcesses = { testTimeout: 120_000, hookTimeout: 120_000 };

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      { test: { name: "unit", include: ["src/**/*.test.ts", "test/*.test.ts"], testTimeout: 60_000 } },
      { test: { name: "sim", include: ["test/sim/**/*.test.ts"], ...realProcesses } },
      { test: { name: "process", include: ["test/process/**/*.test.ts", "examples/**/*.test.ts"], ...realProcesses } },
      { test: { name: "interop", include: ["test/interop/**/*.test.ts"], ...realProcesses } },
      { test: { name: "crash", include: ["test/crash/**/*.test.ts"], ...realProcesses } },
      { test: { name: "browser", include: ["test/browser/**/*.test.ts"], ...realProcesses } },
      { test: { name: "systems", include: ["test/systems/**/*.test.ts"], ...realProcesses } },
    ],
  },
});
