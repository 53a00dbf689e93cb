import type { PlantedFault } from "./fault.ts";

const COURSE = "the scenario's course";

export const LIVENESS_FAULTS: readonly PlantedFault[] = [
  {
    name: "an observer's sender keeps a cursor that never moves",
    rule: "bounded memory",
    edits: [["core/zab/leader/synchronization.js", "learner.isObserver ? commits : ", ""]],
  },
  {
    name: "a leader keeps its office on a hung disk",
    scenario: "hung-disk",
    rule: "progress",
    edits: [["core/zab/peer.js", "isStalled && this.wasDiskStalled", "false"]],
  },
  {
    name: "a member stands without trying its disk",
    scenario: "hung-idle-disk",
    rule: COURSE,
    edits: [["core/zab/peer.js", "history.probeDisk(answered)", "ports.clock.after(0, answered)"]],
  },
  {
    name: "a member that nobody can connect to stands again and again",
    scenario: "blocked-quorum-port",
    rule: "progress",
    edits: [["core/zab/peer.js", "election.backOff.withdraw();", ";"]],
  },
  {
    name: "a candidate that never hears its quorum stands again and again",
    scenario: "half-heard-candidate",
    rule: COURSE,
    edits: [["core/zab/election/election.js", "this.backOff.withdraw();", ";"]],
  },
  {
    name: "a leader that hears nobody stands again",
    scenario: "deaf-leader",
    rule: COURSE,
    edits: [["core/zab/peer.js", "this.look(role instanceof Leader)", "this.look(false)"]],
  },
  {
    name: "an election waits for the silent leader",
    scenario: "silent-leader",
    rule: COURSE,
    edits: [["core/zab/election/election.js", "this.silent.add(id);", ""]],
  },
  {
    name: "a follower that waits for its disk sends no heartbeat",
    scenario: "slow-disks",
    rule: COURSE,
    edits: [["core/zab/learner/learner.js", "!link.channel.hasSent", "false"]],
  },
  {
    name: "a learner serves before it has its backlog",
    scenario: "slow-sync",
    rule: COURSE,
    edits: [["core/zab/learner/learner.js", "this.awaitsBacklog || ", ""]],
  },
  {
    name: "initLimit ends a sync that is making progress",
    scenario: "slow-first-sync",
    rule: "progress",
    edits: [["core/zab/leader/leader.js", "[...this.learners.values()].some(isSyncing)", "false"]],
  },
  {
    name: "a handover gives every session a whole new timeout",
    scenario: "handover-deadlines",
    rule: COURSE,
    edits: [["core/sessions/leader-deadlines.js", "session && !session.wasHeard", "false"]],
  },
];
