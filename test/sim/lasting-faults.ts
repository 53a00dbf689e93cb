/** Faults that never heal. A quorum is left whole, and it must make progress whatever the rest do. */

import type { Machine } from "./machine.ts";
import type { SimRandom } from "./random.ts";
import { QUORUM_PORT } from "./setup.ts";
import type { World } from "./world.ts";

export function blockQuorumPort({ host }: Machine): void {
  host.blockedPorts.add(QUORUM_PORT);
  for (const stream of [...host.streams]) if (stream.local.port === QUORUM_PORT) stream.reset();
}

/** Breaks as many servers as a quorum can spare, most often the leader among them. False if it can spare none. */
export function breakMinority(world: World, random: SimRandom): boolean {
  const { machines, network, timeline, leader } = world;
  const membership = machines[0]?.readConfig().membership;
  if (!membership) return false;
  const cut = (victim: Machine, blocksIn: () => boolean, blocksOut: () => boolean): void => {
    for (const { host } of machines) {
      if (blocksIn()) network.block(host, victim.host);
      if (blocksOut()) network.block(victim.host, host);
    }
  };
  const [always, never, byChance] = [() => true, () => false, () => random.chance(0.5)];
  const faults: Record<string, (victim: Machine) => void> = {
    "stands still": ({ clock }) => clock.pause(),
    "hears nothing": (victim) => cut(victim, always, never),
    "is not heard": (victim) => cut(victim, never, always),
    "has bad links": (victim) => cut(victim, byChance, byChance),
    "has a blocked quorum port": blockQuorumPort,
    "has a hung disk": ({ disk }) => disk.hang(),
  };
  let whole = machines;
  for (const victim of [...(leader && random.chance(0.7) ? [leader] : []), ...random.shuffled(machines)]) {
    const rest = whole.filter((machine) => machine !== victim);
    if (rest.length === whole.length || !membership.isQuorum(rest.map(({ id }) => id))) continue;
    whole = rest;
    const [name, fault] = random.pick(Object.entries(faults));
    timeline.note("fault", `from now on ${victim.name} ${name}`);
    timeline.count("faults", `for good: a server ${name}`);
    fault(victim);
  }
  return whole.length < machines.length;
}
