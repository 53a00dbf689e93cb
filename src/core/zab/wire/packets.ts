/** The packets on a link between a leader and a learner. Each group says where its packets are handled. */

export const Packet = {
  // Phase 1, in discovery.ts. The paper calls them CEPOCH, NEWEPOCH and ACK-E.
  followerInfo: 11,
  observerInfo: 16,
  leaderInfo: 17,
  ackEpoch: 18,

  // Phase 2, in synchronization.ts. UPTODATE is the paper's COMMIT-LD, and its ACK-LD is an `ack`.
  diff: 13,
  trunc: 14,
  snap: 15,
  newLeader: 10,
  upToDate: 12,
  /** Follows a SNAP's signature, with the CRC-32 of its body. It needs `Features.digestChecks`. */
  snapChecksum: 102,

  // Phase 3, in broadcast.ts. An observer gets one INFORM in place of a PROPOSAL and a COMMIT.
  request: 1,
  proposal: 2,
  ack: 3,
  commit: 4,
  inform: 8,
  commitAndActivate: 9,
  informAndActivate: 19,
  /** The leader counts its pings in rounds, so `ReadBarriers` sends them. */
  ping: 5,
  revalidate: 6,
  sync: 7,
  /** In place of a run of PROPOSALs, their txns, each after its length. It needs `Features.batches`. */
  proposals: 131,
  /** From the leader, once after UPTODATE: "you now have all that came while you were synced." */
  caughtUp: 111,

  // The rest pass only between Zabra members. Most are handled in extras/.
  /** From a learner that has had nothing else to send: "I am still here." */
  heartbeat: 110,
  /** From the leader: "my log is on disk up to here, and you and I are a quorum." See `FollowerCommits`. */
  durable: 130,
  /** "Do you still have a quorum?", and the answer once that is proved. See `ReadBarriers`. */
  confirm: 100,
  /** In place of LEADERINFO. See `JoinCheck`. */
  refusal: 101,
  ensembleId: 105,
  /** Before NEWLEADER, the leader's digests. Later, its question how a learner's compare, and the answer. */
  digest: 103,
  aclDigest: 123,
  /** A quorum agrees on another tree than the learner's. See `DigestVote`. */
  resync: 104,
  /** In place of LEADERINFO, and again at each beat: "no list names you". See `Outsiders`. */
  outsider: 106,
  /** From a learner after UPTODATE, the list in its zoo.cfg. See `ListEdits`. */
  list: 107,
  /** From a learner, an operator's wish that the leader hand over. From the leader, why it will not. */
  transfer: 112,
  /** From the leader, who leads next. See `LeaderTransfer`. */
  handover: 113,
  /** This and the next two are those of `SessionSharing`. */
  sessionKey: 120,
  deadlines: 121,
  lastDeadlines: 122,
} as const;

export const PROTOCOL_VERSION = 0x10000;
export const SNAP_SIGNATURE = "BenWasHere";
export const NO_ZXID = -1n;
