/**
 * What a link between two members may carry beyond ZooKeeper's protocol. Each member states the version of its
 * features in the handshake, and the link has those of the lower one. ZooKeeper states none, which is version 0.
 */

export const FEATURES_VERSION = 3;

/** The version that brought each feature. */
const SINCE = {
  /** The members keep an ensemble id, and a leader tells a learner why it is turned away. */
  ensembleId: 1,
  /** A snapshot has a checksum, and the members settle whose tree is right when their digests differ. */
  digestChecks: 1,
  /** A learner shows that it is alive while it has nothing to send, and is told when it has caught up. */
  heartbeats: 1,
  /** A learner waits by itself until the resume of a session is committed. */
  loggedResumes: 1,
  /** A leader can name the next one. */
  transfer: 1,
  /** Every byte after the handshake travels in frames with a checksum. */
  frames: 2,
  /** The members compare their ACLs, which ZooKeeper's digest leaves out. */
  aclDigests: 2,
  /** The members keep their voters with their data, and take an edited list as a proposal. */
  listEdits: 2,
  /** The members share the key to the sessions' passwords, and the sessions' deadlines. */
  sessionSharing: 2,
  /** The member holds its clients to their grants. */
  grants: 2,
  /** Proposals travel many to a packet, and one ACK or COMMIT stands for all before it. */
  batches: 3,
  /** A follower commits what it and the leader have on disk, and waits by itself for what a `sync` must see. */
  followerCommits: 3,
} as const;

/** Why two members do not work together. */
export const IGNORES_GRANTS = "it runs ZooKeeper or an older Zabra, which would ignore this ensemble's grants";

export type Features = Readonly<Record<keyof typeof SINCE, boolean>> & { readonly version: number };

const BY_VERSION: readonly Features[] = Array.from({ length: FEATURES_VERSION + 1 }, (_, version) => {
  const entries = Object.entries(SINCE).map(([name, since]) => [name, version >= since]);
  return { ...Object.fromEntries(entries), version };
});

/** What a member offers before it knows its peer. What is no version counts as none. */
export function ownFeatures(version: number): Features {
  return BY_VERSION[version] ?? ownFeatures(0);
}

/** A peer that sends an extension and names no version in it has version 1. */
export function agreeFeatures(ownVersion: number, extension: { readonly version?: number } | undefined): Features {
  return ownFeatures(Math.min(ownVersion, extension ? (extension.version ?? 1) : 0));
}
