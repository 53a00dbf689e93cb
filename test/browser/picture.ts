/** Takes the README's picture: `npm run build && npx tsx test/browser/picture.ts`. */

import { setTimeout as sleep } from "node:timers/promises";
import { ADMIN_ON, createMany, prepareWithClientAddresses } from "../support/admin.ts";
import { launchChromium, originOf } from "./chromium.ts";

const LOAD_MS = 30_000;

const ensemble = await prepareWithClientAddresses({ servers: 3, settings: ADMIN_ON });
const browser = await launchChromium();
try {
  const firstLeader = await ensemble.start();
  await Promise.all(ensemble.members.flatMap((member) => [member.connect(), member.connect()]));
  await firstLeader.kill();
  const leader = await ensemble.waitForLeader();
  await ensemble.start();
  const client = await leader.connect();
  await createMany(client, ["/app", ...Array.from({ length: 2000 }, (_, index) => `/app/${index}`)]);

  const page = await browser.newPage({ viewport: { width: 1280, height: 680 } });
  await page.goto(originOf(leader));
  for (const startMs = Date.now(); Date.now() - startMs < LOAD_MS; await sleep(20)) {
    const wave = Array.from(
      { length: 12 + 8 * Math.sin((Date.now() - startMs) / 2500) },
      (_, index) => `/app/${index}`,
    );
    await Promise.all(wave.flatMap((path) => [client.set(path, "a value"), client.get(path), client.get("/app")]));
  }
  await page.screenshot({ path: "docs/images/dashboard.png" });
} finally {
  await browser.close();
  await ensemble.stop();
}
