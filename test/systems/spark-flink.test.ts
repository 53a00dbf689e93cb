import { expect, test } from "vitest";
import { prepareEnsemble } from "../support/ensembles.ts";
import { changeLeaders, epochOf, USUAL_TIMING } from "../support/leader-changes.ts";
import { waitFor } from "../support/wait.ts";
import { startFlinkJob } from "./flink.ts";
import { startSparkMasters } from "./spark.ts";
import { ROUNDS, TIMEOUT_MS } from "./trial.ts";

const CHANGES = 3 * ROUNDS;

test.skipIf(ROUNDS === 0)(
  `through ${CHANGES} changes of leader, no Spark master exits and no Flink job restarts`,
  {
    timeout: TIMEOUT_MS,
  },
  async () => {
    const ensemble = await prepareEnsemble({ servers: 5, settings: USUAL_TIMING });
    const [one, two, ...victims] = ensemble.members;
    await ensemble.start();
    const connectString = `${one.address},${two.address}`;
    const [spark, flink] = await Promise.all([startSparkMasters(connectString), startFlinkJob(connectString)]);
    const daemons = [...spark.daemons, ...flink.daemons];
    for (const daemon of daemons) daemon.expectOnLoopbackOnly();
    const statuses = await spark.statuses();
    const { run } = await flink.describe();
    expect(run).toMatchObject({ state: "RUNNING", restored: 0 });

    async function expectAllToGoOn() {
      // The first may have been stored before the change.
      const wanted = (await flink.describe()).checkpoints + 3;
      const goesOn = waitFor(async () => (await flink.describe()).checkpoints >= wanted, "Flink's checkpoints");
      await goesOn.finally(() => daemons.map((daemon) => daemon.expectUndisturbed()));
      expect((await flink.describe()).run).toEqual(run);
      expect(await spark.statuses()).toEqual(statuses);
    }

    await changeLeaders(ensemble, victims, CHANGES, async (_, endedEpoch) => {
      await waitFor(async () => (await epochOf(one)) > endedEpoch, "a new leader");
      await expectAllToGoOn();
    });
    await expectAllToGoOn();
    console.info(`${await epochOf(one)} epochs, ${(await flink.describe()).checkpoints} checkpoints`);
  },
);
