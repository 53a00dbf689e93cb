/** The admin server's commands about the ensemble. They have no four-letter word. */

import { counterOf, epochOf, hex } from "../../base/zxid.ts";
import { javaAddressText } from "../config/hosts.ts";
import type { Member } from "../config/member.ts";
import type { Replica } from "../server/replica.ts";
import { isSyncedObserver } from "./metrics.ts";
import { type JsonObject, LazyObject } from "./output.ts";
import { hasQuorum, leaderId, learnersOf, shownZxid } from "./subject.ts";

export function leaderJson(replica: Replica): JsonObject {
  const id = leaderId(replica);
  if (id === undefined) return { error: "server is not initialized" };
  return { is_leader: replica.mode === "leader", leader_id: id, leader_ip: replica.roster?.member(id)?.host ?? "" };
}

export function observersJson(replica: Replica): JsonObject {
  const observers = (learnersOf(replica) ?? []).filter(isSyncedObserver);
  return {
    synced_observers: observers.length,
    observers: observers.map(({ id, channel }) => ({
      remote_socket_address: `/${javaAddressText(channel.stream.remote)}`,
      sid: id,
    })),
  };
}

export function votingViewJson({ roster }: Replica): JsonObject {
  const voters = [...(roster?.committed.members.values() ?? [])].filter(({ role }) => role === "participant");
  const view = (member: Member): JsonObject => ({
    server_addresses: [javaAddressText({ host: member.host, port: member.quorumPort })],
    election_addresses: [javaAddressText({ host: member.host, port: member.electionPort })],
    client_address: member.client ? javaAddressText(member.client) : "",
    learner_type: member.role,
  });
  return { current_config: new LazyObject(voters.map((member) => [member.id, view(member)])) };
}

export function zabStateJson(replica: Replica): JsonObject {
  const { roster, peer, config } = replica;
  if (!roster) return { voting: false, zabstate: "" };
  const zxid = shownZxid(replica);
  return {
    myid: config.serverId,
    is_leader: replica.mode === "leader",
    voting: roster.committed.isVoter(config.serverId),
    last_zxid: hex(zxid),
    zab_epoch: epochOf(zxid),
    zab_counter: counterOf(zxid),
    zabstate: hasQuorum(replica) ? "broadcast" : peer?.role ? "synchronization" : "election",
  };
}
