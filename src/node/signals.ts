import type { Log, LogFields } from "../base/ports.ts";

/** Answers signals as ZooKeeper's JVM does, where Node would die or open its debugger. */
export function handleSignals(log: Log, server: { stop(): unknown; state(): LogFields }): void {
  const ignore = (signal: string): void => log.info("Ignoring a signal", { signal });
  for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => server.stop());
  for (const signal of ["SIGUSR1", "SIGUSR2"]) process.on(signal, ignore);
  // Node forgets that nohup had it ignore SIGHUP, but nohup also takes the output away from the terminal.
  process.on("SIGHUP", process.stdout.isTTY ? () => server.stop() : ignore);
  process.on("SIGQUIT", () =>
    log.warn("State at SIGQUIT", { rss_bytes: process.memoryUsage.rss(), ...server.state() }),
  );
}
