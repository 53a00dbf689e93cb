/** Faults that never heal. A quorum is left whole, and it must make progress whatever the rest do. */

import { later } from "../../src/base/zxid.ts";
import type { Membership } from "../../src/core/config/membership.ts";
import type { Machine } from "./machine.ts";
import type { SimRandom } from "./random.ts";
import { QUORUM_PORT } from "./setup.ts";
import type { World } from "./world.ts";

export function blockQuorumPort({ host }: Machine): void {
  host.blockedPorts.add(QUORUM_PORT);
  for (const stream of [...host.streams]) if (stream.local.port === QUORUM_PORT) stream.reset();
}

/**
 * Whether these servers are a quorum of the latest membership that any of them knows to be committed, and of each
 * later one that any server has. A later one may have been committed, so no leader could do without its quorum.
 */
function areQuorum(world: World, whole: readonly Machine[]): boolean {
  const fit = whole.filter(({ replica }) => replica && !replica.database.repairing && !replica.database.isEmpty);
  const known = fit.flatMap(({ replica }) => replica?.roster?.committed ?? []);
  const all = world.machines.flatMap(({ replica }) => [replica?.roster?.committed, replica?.roster?.proposed]);
  const voters = fit.filter(({ id, replica }) => replica?.roster?.committed.isVoter(id));
  const versions = voters.map(({ replica }) => replica?.roster?.committed.version ?? 0n);
  const floor = versions.reduce(later, 0n);
  // A server that waits to be added has a list of its own, with no version.
  const inForce = (membership: Membership): boolean =>
    membership.version > floor || (membership.version === floor && (floor > 0n || !world.setup.spares));
  const needed = [...all, world.replicas.membership].filter((each) => each !== undefined).filter(inForce);
  // ZooKeeper's observer learns of its promotion only once that is committed. No message can make it vote before.
  const able = fit.filter(({ featuresVersion, replica }) => featuresVersion > 0 || !replica?.roster?.isObserver);
  return known.length > 0 && needed.length > 0 && needed.every((each) => each.isQuorum(able.map(({ id }) => id)));
}

/**
 * Breaks as many servers as a quorum can spare, most often the leader among them. Undefined if it can spare none.
 * The result tells whether the rest are still a quorum, since a reconfig may be on its way to a leader.
 */
export function breakMinority(world: World, random: SimRandom): (() => boolean) | undefined {
  const { machines, network, timeline, leader } = world;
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
    if (rest.length === whole.length || !areQuorum(world, rest)) continue;
    whole = rest;
    const [name, fault] = random.pick(Object.entries(faults));
    timeline.note("fault", `from now on ${victim.name} ${name}`);
    timeline.count("faults", `for good: a server ${name}`);
    fault(victim);
  }
  return whole.length < machines.length ? () => areQuorum(world, whole) : undefined;
}
