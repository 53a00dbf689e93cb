import { Op } from "../../src/protocol/codes.ts";
import { Reader } from "../../src/protocol/jute.ts";
import { decodeTxn } from "../../src/protocol/txns.ts";
import { SimRandom } from "../sim/random.ts";
import { digestId, RandomRequests, USERS } from "./random-requests.ts";
import { Caller, Rig } from "./store-rig.ts";

/** Runs seeded writes of sessions that come and go through a rig. `afterEach` decides when txns are applied. */
export function randomHistory(seed: number, count: number, afterEach: (rig: Rig) => unknown = (rig) => rig.commit()) {
  const random = new SimRandom(seed);
  const requests = new RandomRequests(random);
  const rig = new Rig();
  const callers = [rig.caller, rig.caller, rig.caller];
  for (let step = 0; step < count; step++) {
    const seat = random.between(0, callers.length - 1);
    if (random.chance(0.04)) {
      rig.prepare({ op: Op.closeSession }, callers[seat]);
      callers[seat] = new Caller(BigInt(step + 1), [{ scheme: "digest", id: digestId(random.pick(USERS)) }]);
      rig.open(callers[seat]);
    } else {
      const txn = decodeTxn(new Reader(rig.prepare(requests.write(), callers[seat])));
      if ("ephemeral" in txn) requests.remember(txn.path);
    }
    afterEach(rig);
  }
  rig.commit();
  return rig;
}
