import type { LearnerHandler } from "./learner-handler.ts";

/** A leader's learners, by their ids. */
export class Learners extends Map<number, LearnerHandler> {
  constructor(private readonly selfId: number) {
    super();
  }

  /** This server, and the followers in step with it that pass the test. */
  followers(test: (learner: LearnerHandler) => boolean = () => true): number[] {
    const ids = [this.selfId];
    for (const learner of this.values()) if (learner.isInStep && test(learner)) ids.push(learner.id);
    return ids;
  }
}
