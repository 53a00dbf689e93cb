import { onTestFinished } from "vitest";
import { reservePorts } from "../../src/testing/free-ports.ts";

/** The first of seven free loopback ports in a row, reserved until the test ends. */
export async function freePortRange() {
  const { ports, release } = await reservePorts();
  onTestFinished(release);
  return ports.client;
}
