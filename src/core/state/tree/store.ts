import type { SessionId } from "../../../base/zxid.ts";
import { Writer } from "../../../protocol/jute.ts";
import { Span } from "../../../protocol/span.ts";
import { GRANTS_NODE, Grants } from "../../auth/grants.ts";
import { decodeUsers, GRANTS_ACL } from "../../auth/users.ts";
import type { Config } from "../../config/config.ts";
import { AccessList, AclTable } from "./acl-table.ts";
import { Digest } from "./digest.ts";
import { Ephemerals } from "./ephemerals.ts";
import { Namespaces } from "./namespaces.ts";
import { Nodes } from "./nodes.ts";
import { ACL, CONTENT_CRC, CRC, EXTRA, NO_EXTRA, type NodeId } from "./records.ts";
import { Kind, StoredStat } from "./stat.ts";

export const GRANTS_ACCESS = new AccessList(GRANTS_ACL);

/** A snapshot or a listing in progress. */
export interface ChangeObserver {
  /** A removal counts as a change too. */
  beforeChange?(node: NodeId): void;
  beforeRemove?(node: NodeId): void;
  added?(node: NodeId): void;
}

/**
 * All that a snapshot holds, and the steps that change it. They keep the digest, the counts and open snapshots right.
 * A change of a node starts with `edit`, which lends a copy of its Stat, and ends with `seal`, which stores that.
 */
export class Store {
  readonly nodes: Nodes;
  readonly acls = new AclTable();
  readonly ephemerals = new Ephemerals();
  readonly sessions = new Map<SessionId, number>();
  readonly digest: Digest;
  /** For the metrics, and in no snapshot. */
  readonly namespaces = new Namespaces();
  /**
   * Zabra's own digest of ACLs: the 32-bit sum, over the nodes that `digest` covers, of each one's CRC times the weight
   * of its ACL. The product ties an ACL to its node, and needs no bytes to be read again. It is in no txn or file.
   */
  aclDigest = 0;
  observers: readonly ChangeObserver[] = [];
  /** Of all paths and data. */
  contentBytes = 0;
  /** Containers and TTL nodes. */
  reapableCount = 0;
  /** Undefined while the ensemble is open, and ACLs alone decide. */
  grants: Grants | undefined;
  /** What holds while there is no list of users. */
  readonly defaultGrants: Grants | undefined;
  private readonly pathBytes = new Writer();
  private readonly edited: StoredStat;

  constructor(config: Config) {
    this.nodes = new Nodes(config.extendedTypesEnabled);
    this.edited = new StoredStat(config.extendedTypesEnabled);
    this.digest = new Digest(config.digestEnabled);
    this.grants = this.defaultGrants = config.security.requireGrants ? new Grants([]) : undefined;
  }

  find(path: string): NodeId {
    return this.nodes.find(Span.of(path));
  }

  /** Lent until the next call. The root's is empty. */
  pathOf(node: NodeId, into: Span): Span {
    this.pathBytes.length = 0;
    this.nodes.appendPath(node, this.pathBytes);
    return into.point(this.pathBytes, 0, this.pathBytes.length);
  }

  pathText(node: NodeId): string {
    return this.pathOf(node, new Span()).toString() || "/";
  }

  acl(node: NodeId): AccessList {
    return this.acls.get(this.nodes.records.get(node, ACL));
  }

  /** Takes over one use of the ACL. */
  add(parent: NodeId, path: Span, nameStart: number, data: Span, aclId: number, stat: StoredStat): NodeId {
    const { nodes, observers } = this;
    const node = nodes.add(parent, path, nameStart, data);
    nodes.records.set(node, ACL, aclId);
    nodes.records.set(node, CONTENT_CRC, this.digest.contentCrc(path, data));
    this.contentBytes += path.length + data.length;
    if (observers.length > 0) for (const observer of observers) observer.added?.(node);
    const { kind } = stat;
    if (kind === Kind.ephemeral) this.ephemerals.add(stat.owner, node);
    else if (kind !== Kind.persistent) this.reapableCount++;
    this.seal(node, path, stat);
    return node;
  }

  edit(node: NodeId): StoredStat {
    if (this.observers.length > 0) for (const observer of this.observers) observer.beforeChange?.(node);
    return this.nodes.records.readStat(node, this.edited);
  }

  setData(node: NodeId, path: Span, data: Span): void {
    this.contentBytes += data.length - this.nodes.dataLength(node);
    this.nodes.setData(node, data);
    this.nodes.records.set(node, CONTENT_CRC, this.digest.contentCrc(path, data));
  }

  /** Takes over one use of the ACL. */
  setAcl(node: NodeId, aclId: number): void {
    const { records } = this.nodes;
    const crc = records.get(node, CRC);
    const oldId = records.get(node, ACL);
    this.addToAclDigest(oldId, -crc | 0);
    this.acls.release(oldId);
    records.set(node, ACL, aclId);
    this.addToAclDigest(aclId, crc);
  }

  seal(node: NodeId, path: Span, stat: StoredStat): void {
    const { records } = this.nodes;
    records.writeStat(node, stat);
    if (path.equals(GRANTS_NODE)) this.readGrants(node);
    if (this.digest.covers(path)) this.setCrc(node, stat.crc(records.get(node, CONTENT_CRC)));
  }

  /** The node must have no children. */
  remove(node: NodeId, path: Span): void {
    const { nodes, observers } = this;
    if (observers.length > 0) {
      for (const observer of observers) observer.beforeRemove?.(node);
      this.edit(node);
    }
    if (path.equals(GRANTS_NODE)) this.grants = this.defaultGrants;
    if (nodes.records.get(node, EXTRA) !== NO_EXTRA) {
      const stat = nodes.stat(node);
      const { kind } = stat;
      if (kind === Kind.ephemeral) this.ephemerals.remove(stat, node);
      else if (kind !== Kind.persistent) this.reapableCount--;
    }
    this.setCrc(node, 0);
    this.acls.release(nodes.records.get(node, ACL));
    this.contentBytes -= path.length + nodes.dataLength(node);
    nodes.remove(node);
  }

  private setCrc(node: NodeId, crc: number): void {
    const { records } = this.nodes;
    const words = records.pageOf(node);
    const at = records.startOf(node);
    const old = words[at + CRC] as number;
    words[at + CRC] = crc;
    this.digest.replace(old, crc);
    this.addToAclDigest(words[at + ACL] as number, (crc - old) | 0);
  }

  /** A list that cannot be read leaves only the operators. */
  private readGrants(node: NodeId): void {
    if (!this.acl(node).encoded.equals(GRANTS_ACCESS.encoded)) return;
    const users = decodeUsers(this.nodes.data(node).toString());
    this.grants = new Grants(typeof users === "string" ? [] : users);
  }

  private addToAclDigest(aclId: number, crcChange: number): void {
    this.aclDigest = (this.aclDigest + Math.imul(crcChange, this.acls.weight(aclId))) | 0;
  }
}
