import type { Cut, Host } from "./network.ts";

/** The members' hosts, the leader's first and the rest in a random order, and the clients' host. */
export interface Scene {
  readonly members: readonly Host[];
  readonly clients: Host;
}

export interface Fault {
  cuts(scene: Scene): Cut[];
  /** The cuts come and go, a few times a second. */
  readonly flaps?: boolean;
  /** No quorum may be able to work meanwhile. Under any other fault, writes must go through before it ends. */
  readonly mayStall?: boolean;
}

function oneWay(senders: readonly Host[], receivers: readonly Host[], percent?: number): Cut[] {
  return senders.flatMap((from) => receivers.flatMap((to) => (from === to ? [] : { from, to, percent })));
}

function bothWays(some: readonly Host[], others: readonly Host[]): Cut[] {
  return [...oneWay(some, others), ...oneWay(others, some)];
}

/** The size of the largest group that is no quorum. */
function minority(members: readonly Host[]): number {
  return Math.floor((members.length - 1) / 2);
}

const isolateLeader = ({ members }: Scene): Cut[] => bothWays(members.slice(0, 1), members.slice(1));

/** Unless a fault says otherwise, the clients still reach every member, and so also those that are cut off. */
export const FAULTS: Readonly<Record<string, Fault>> = {
  "the leader is cut off": { cuts: isolateLeader },
  "a minority with the leader is cut off, from the clients too": {
    cuts: ({ members, clients }) =>
      bothWays(members.slice(0, minority(members)), [...members.slice(minority(members)), clients]),
  },
  "a minority of followers is cut off": {
    cuts: ({ members }) => bothWays(members.slice(-minority(members)), members.slice(0, -minority(members))),
  },
  "every member is alone": { cuts: ({ members }) => oneWay(members, members), mayStall: true },
  "the leader sends and does not receive": { cuts: ({ members }) => oneWay(members, members.slice(0, 1)) },
  "the leader receives and does not send": { cuts: ({ members }) => oneWay(members.slice(0, 1), members) },
  "two halves are joined by one member": {
    cuts: ({ members }) => bothWays(members.slice(0, minority(members)), members.slice(minority(members) + 1)),
  },
  "the leader's links flap": { cuts: isolateLeader, flaps: true, mayStall: true },
  "a tenth of all packets is lost": {
    cuts: ({ members, clients }) => oneWay([...members, clients], [...members, clients], 10),
  },
};
