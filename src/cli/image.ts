/** What deploy/docker-entrypoint.sh asks: `layout` prints the owner and each directory on a line, `configure` writes files. */

import { messageOf } from "../base/assert.ts";
import { imagePlan, prepareImageConfig } from "../node/image/config.ts";

try {
  if (process.argv[2] === "configure") {
    prepareImageConfig(undefined, process.env);
  } else {
    const plan = imagePlan(process.env);
    if (plan) console.log([plan.owner, ...Object.values(plan.directories)].join("\n"));
  }
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
