/** The passwords that members prove to each other, as a JAAS file has them. */

const MODULE = "org.apache.zookeeper.server.auth.DigestLoginModule required";

export interface MemberSecrets {
  /** The passwords that a member takes, by user. There are two while the secret is being replaced. */
  readonly accepted: Readonly<Record<string, string>>;
  /** The one of those users that it dials as. */
  readonly user: string;
}

export function jaasSectionsOf({ accepted, user }: MemberSecrets): Record<"QuorumServer" | "QuorumLearner", string> {
  const users = Object.entries(accepted).map(([name, password]) => `user_${name}=${JSON.stringify(password)}`);
  const login = `username=${JSON.stringify(user)} password=${JSON.stringify(accepted[user])}`;
  return {
    QuorumServer: `QuorumServer { ${MODULE} ${users.join(" ")}; };`,
    QuorumLearner: `QuorumLearner { ${MODULE} ${login}; };`,
  };
}
