/** Ways round the grants. */

import { GRANT_SEEDS } from "../granter.ts";
import type { PlantedFault } from "./fault.ts";

const PENDING = "core/state/prepare/pending-grants.js";

const inSeeds = (name: string, rule: string, ...edits: PlantedFault["edits"]): PlantedFault => {
  return { name, rule, step: GRANT_SEEDS, edits };
};

export const GRANT_FAULTS: readonly PlantedFault[] = [
  inSeeds("reads are not held to grants", "ACLs", [
    "core/frontend/reads.js",
    "level = store.grants?.levelOf",
    "level = undefined?.levelOf",
  ]),
  inSeeds("writes are not held to grants", "ACLs", [PENDING, "isAllowed ? Code.Ok", "true ? Code.Ok"]),
  inSeeds("a write is judged by the applied grants, not by those in flight", "ACLs", [
    PENDING,
    "this.changed ?? this.store",
    "this.store",
  ]),
  inSeeds("a parent of a grant can be created", "ACLs", [
    "core/state/prepare/node-writes.js",
    "this.grants.levelAt(path) < Level.write",
    "false",
  ]),
  inSeeds("a grant of /a covers /a0", "ACLs", ["core/auth/grants.js", "end === path.end ||", "end <= path.end ||"]),
  inSeeds("a watch outlives its grant", "watch order", [
    "core/state/watches/watches.js",
    "if (span &&",
    "if (false &&",
  ]),
  inSeeds("a restored watch tells of a node outside the grants", "watch order", [
    "core/frontend/reads.js",
    "(!grants ||",
    "(true ||",
  ]),
  {
    name: "a member that is cut off goes by the grants that it knows",
    scenario: "revoke-while-cut-off",
    rule: "grants",
    edits: [["core/frontend/route.js", "return ageMs < GRANTS_LEASE_MS;", "return true;"]],
  },
  {
    name: "a removed user keeps its locks until its next request",
    scenario: "remove-lock-holders",
    rule: "grants",
    edits: [["core/server/replica.js", "this.clients.reviewUsers();", ""]],
  },
  {
    name: "a client that is sent away keeps its locks by coming back",
    scenario: "remove-lock-holders",
    rule: "grants",
    edits: [["core/frontend/user-gate.js", "hasEphemerals ||", ""]],
  },
  {
    name: "grants are made beside a member that would ignore them",
    scenario: "grants-beside-an-old-member",
    rule: "grants",
    edits: [["core/zab/leader/broadcast.js", "return !servers;", "return true;"]],
  },
  {
    name: "a member that would ignore the grants may be elected",
    scenario: "old-member-after-grants",
    rule: "grants",
    edits: [
      ["core/zab/peer.js", "!features.grants", "false"],
      ["core/zab/learner/discovery.js", "!link.features.grants", "false"],
      ["core/zab/learner/learner.js", "!link.features.grants", "false"],
    ],
  },
  {
    name: "a member that would ignore the grants may follow",
    scenario: "old-member-after-grants",
    rule: "grants",
    edits: [
      ["core/zab/leader/leader.js", "!info.features.grants", "false"],
      ["core/zab/leader/leader.js", "!learner.features.grants", "false"],
    ],
  },
];
