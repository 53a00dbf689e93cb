/** What a grant adds to a read. The port is plain and the reads are pipelined, so that nothing hides the cost. */

import { acl, connect } from "../src/client/index.ts";
import { ANYONE, encodeUsers, GRANTS_ACL, GRANTS_PATH, type User } from "../src/core/auth/users.ts";
import { median } from "./results.ts";
import { type Figures, type Rig, type Scenario, withCpu } from "./rig.ts";
import { PIPELINED } from "./scenarios.ts";

const TURNS = 5;

/** A hundred teams, and the generator, whose subtree is the last of its three. */
const USERS: readonly User[] = Array.from({ length: 101 }, (_, team) => ({
  name: team > 0 ? `team${team}` : ANYONE,
  identities: team > 0 ? [{ scheme: "sasl", id: `team${team}` }] : [],
  grants: [`/team${team}`, `/locks/team${team}`, "/load"].map((path) => ({ path, access: "rw" })),
  limits: {},
}));

/** The same servers read without grants and with them in turns, so that a drift of the machine hits both. */
async function run(rig: Rig): Promise<Figures> {
  if (rig.kind !== "zabra") return {};
  const settings = { "DigestAuthenticationProvider.superDigest": acl.digest("super", "secret").id };
  return rig.withEnsemble({ servers: 3, settings }, async (ensemble) => {
    const { members } = ensemble;
    const read = (seconds: number) => rig.load("ops", members, { ...PIPELINED, "read-percent": 100, seconds });
    const cpuUsPerRead = async (seconds: number): Promise<number> => {
      const [result, cpuUs] = await withCpu(members, () => read(seconds));
      return cpuUs / result.ops;
    };
    await ensemble.settle();
    await rig.load("fill", members);
    const zk = await connect(ensemble.connectString, { auth: [{ scheme: "digest", credential: "super:secret" }] });
    const [open, granted]: [number[], number[]] = [[], []];
    try {
      // The first turn is the warm-up.
      for (let turn = 0; turn <= TURNS; turn++) {
        const seconds = Math.ceil(turn === 0 ? rig.durations.warmup / 2 : rig.durations.seconds / TURNS);
        open.push(await cpuUsPerRead(seconds));
        await zk.create(GRANTS_PATH, encodeUsers(USERS), { acl: GRANTS_ACL });
        granted.push(await cpuUsPerRead(seconds));
        await zk.delete(GRANTS_PATH);
      }
    } finally {
      await zk.close();
    }
    const [without, within] = [median(open.slice(1)), median(granted.slice(1))];
    return {
      "open CPU us/op": without,
      "granted CPU us/op": within,
      "granted CPU % of open": (100 * within) / without,
    };
  });
}

export const READ_GRANTED: Scenario = { run };
