/**
 * What a link between two members may carry beyond ZooKeeper's protocol. Each member states the version of its
 * features in the handshake, and the link has those of the lower one. ZooKeeper states none, which is version 0.
 */

export const FEATURES_VERSION = 2;

export interface Features {
  /** The members share the key to the sessions' passwords, and the sessions' deadlines. */
  readonly sessionSharing: boolean;
  /** Every byte after the handshake travels in frames with a checksum. */
  readonly frames: boolean;
  /** The members compare their ACLs, which ZooKeeper's digest leaves out. */
  readonly aclDigests: boolean;
  /** The members keep their voters with their data, and take an edited list as a proposal. */
  readonly listEdits: boolean;
}

/** What a member offers before it knows its peer. */
export function ownFeatures(version: number): Features {
  return agreeFeatures(version, { version });
}

/** A peer that sends an extension and names no version in it has version 1. */
export function agreeFeatures(ownVersion: number, extension: { readonly version?: number } | undefined): Features {
  const version = Math.min(ownVersion, extension ? (extension.version ?? 1) : 0);
  return { sessionSharing: version >= 2, frames: version >= 2, aclDigests: version >= 2, listEdits: version >= 2 };
}
