import { existsSync } from "node:fs";
import { chromium } from "playwright-core";
import type { TestServer } from "../support/servers.ts";

const CHROMIUM = process.env.CHROMIUM ?? "/usr/bin/chromium";

export function launchChromium() {
  if (!existsSync(CHROMIUM)) throw new Error("Install Chromium (apt-get install chromium), or name it in CHROMIUM");
  return chromium.launch({ executablePath: CHROMIUM });
}

export const originOf = (server: TestServer) => `http://127.0.0.1:${server.ports.admin}/`;
