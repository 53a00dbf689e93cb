/** The passwords that members prove to each other, as a JAAS file has them. */

const MODULE = "org.apache.zookeeper.server.auth.DigestLoginModule required";

export interface MemberSecrets {
  /** The passwords that a member takes, by user. There are two while the secret is being replaced. */
  readonly accepted: Readonly<Record<string, string>>;
  /** The one of those users that it dials as. */
  readonly user: string;
}

/** Every member takes the new password, then dials with it, and then takes no older one. */
export const SECRET_STEPS = ["accept", "use", "only"] as const;
export type SecretStep = (typeof SECRET_STEPS)[number];

/** Users are numbered, so that a step that comes late never undoes a later rotation. */
export function userOf(generation: number): string {
  return `member${generation}`;
}

/** 0 for a user that someone else has named. */
export function generationOf(user: string): number {
  return Number(/^member(\d{1,9})$/.exec(user)?.[1] ?? 0);
}

/** Throws if the step does not fit, as when two operators rotate at once. */
export function takeStep(
  { accepted, user }: MemberSecrets,
  step: SecretStep,
  next: string,
  password: string,
): MemberSecrets {
  const generation = generationOf(next);
  if (!SECRET_STEPS.includes(step) || generation === 0 || !/^\w+$/.test(password)) throw new Error("that is no step");
  const known = accepted[next] ?? (step === "accept" ? password : undefined);
  if (known !== password || generation < generationOf(user)) throw new Error("another rotation has come between");
  const kept = Object.entries(accepted).filter(([name]) => step !== "only" || generationOf(name) > generation);
  return { accepted: { ...Object.fromEntries(kept), [next]: password }, user: step === "accept" ? user : next };
}

/** What the sections QuorumServer and QuorumLearner hold. */
export function jaasModulesOf({ accepted, user }: MemberSecrets): { server: string; learner: string } {
  const users = Object.entries(accepted).map(([name, password]) => `user_${name}=${JSON.stringify(password)}`);
  return {
    server: `${MODULE} ${users.join(" ")};`,
    learner: `${MODULE} username=${JSON.stringify(user)} password=${JSON.stringify(accepted[user])};`,
  };
}
