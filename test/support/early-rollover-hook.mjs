/** Loaded into a server by `node --import`. It ends each epoch at 2,000 txns, since four billion would take hours. */

import { register } from "node:module";
import { isMainThread } from "node:worker_threads";

if (isMainThread) register(import.meta.url);

export async function load(url, context, nextLoad) {
  const loaded = await nextLoad(url, context);
  if (loaded.format !== "module") return loaded;
  return { ...loaded, source: String(loaded.source).replace("rolloverCounter: MAX_COUNTER", "rolloverCounter: 2000") };
}
