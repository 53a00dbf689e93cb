export const LIVENESS_FAULTS = [
  {
    name: "an observer's sender keeps a cursor that never moves",
    rule: "bounded memory",
    edits: [["core/zab/leader/learner-handler.js", "this.isObserver ? commits : ", ""]],
  },
] as const;
