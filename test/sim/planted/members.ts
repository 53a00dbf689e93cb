import type { PlantedFault } from "./fault.ts";

export const MEMBER_FAULTS: readonly PlantedFault[] = [
  {
    name: "an empty member votes although it has heard of a history",
    scenario: "replaced-volume",
    rule: "committed txns survive",
    edits: [["core/storage/storage.js", "get isEmpty() {", "get isEmpty() { return false;"]],
  },
  {
    name: "empty members found an ensemble without trying the others",
    scenario: "four-new-members",
    rule: "one leader per epoch",
    edits: [["core/zab/extras/founding.js", "this.present.add(member.id)", "undefined"]],
  },
  {
    name: "an edited list counts at once",
    scenario: "three-to-five",
    rule: "one ensemble",
    edits: [
      ["core/zab/peer.js", "roster.load();", ""],
      ["core/storage/storage.js", "get isEmpty() {", "get isEmpty() { return false;"],
    ],
  },
  {
    name: "a list of one counts at once",
    scenario: "list-cut-to-one",
    rule: "committed txns survive",
    edits: [["core/zab/peer.js", "roster.load();", ""]],
  },
  {
    name: "a member takes the membership of one with an older history",
    scenario: "stale-members",
    rule: "one ensemble",
    edits: [["core/zab/roster.js", "!isStale || ", "true || "]],
  },
  {
    name: "a restored member counts members under repair while a voter is missing",
    scenario: "restored-late",
    rule: "the backup is no later history",
    edits: [["core/zab/leader/discovery.js", "(identity.isRecovering ||", "(identity.isRestored ||"]],
  },
  {
    name: "a restored member has no ensemble id",
    scenario: "restored-beside-data",
    rule: "two histories stay apart",
    edits: [["core/storage/restore.js", 'notes.set("ensembleId", ensembleIdText(id));', ""]],
  },
  {
    name: "empty members do not give way to a restored one",
    scenario: "restored-on-one",
    rule: "progress",
    edits: [["core/zab/extras/ensemble-identity.js", "this.isRecovering || this.isRestored", "this.isRecovering"]],
  },
  {
    name: "members under repair make up any quorum",
    scenario: "replaced-volume",
    rule: "committed txns survive",
    edits: [["core/zab/roster.js", " && !this.committed.isQuorum(rest)", ""]],
  },
  {
    name: "an observer does not vote for the change that promotes it",
    scenario: "observer-promoted",
    rule: "progress",
    edits: [["core/zab/roster.js", "this.isPromoted = true;", "return hasChanged;"]],
  },
  {
    name: "a second reconfig takes the place of a first that is committed",
    scenario: "two-changes",
    rule: "no change is forgotten",
    edits: [["core/zab/learner/broadcast.js", 'roster.activate(before, "before the next txn");', ";"]],
  },
  {
    name: "NEWLEADER withdraws a change whose txn stays in the log",
    scenario: "open-change-kept",
    rule: "no change is forgotten",
    edits: [["core/zab/learner/synchronization.js", "epochOf(open) !== epoch", "true"]],
  },
  {
    name: "a snapshot is durable before the members that it holds",
    scenario: "change-in-snapshot",
    rule: "no change is forgotten",
    edits: [["core/zab/learner/synchronization.js", "roster.propose(members);", ";"]],
  },
  {
    name: "a snapshot is durable before the change that it discards is withdrawn",
    scenario: "discarded-change",
    rule: "no discarded change returns",
    edits: [["core/zab/learner/synchronization.js", "|| isOver", ""]],
  },
  {
    name: "a server that no list names is synced",
    scenario: "unlisted-server",
    rule: "strangers stay out",
    edits: [["core/zab/extras/list-edits.js", "isNamed(id) {", "isNamed(id) { return true;"]],
  },
];
