import { Code, Op, Permission } from "../../protocol/codes.ts";
import { DecodeError, Reader, type Writer } from "../../protocol/jute.ts";
import { writeNodeKind } from "../../protocol/node-kind.ts";
import { operationOf } from "../../protocol/operations.ts";
import { childOf } from "../../protocol/paths.ts";
import { writeAcl, writeString } from "../../protocol/records.ts";
import {
  readMultiHeader,
  readRequest,
  type SetWatchesRequest,
  type WatchRequest,
  writeMultiEnd,
  writeMultiHeader,
} from "../../protocol/requests.ts";
import { readOutcomesRequest, readReplay, writeOutcomes, writeReplayed } from "../../protocol/resumption.ts";
import { Span } from "../../protocol/span.ts";
import { isAllowed } from "../auth/acl.ts";
import { type Grants, Level } from "../auth/grants.ts";
import { userOf, withoutHash } from "../auth/schemes.ts";
import type { Config } from "../config/config.ts";
import type { Listing } from "../state/tree/listing.ts";
import { NO_NODE, type NodeId, ROOT } from "../state/tree/records.ts";
import { SiblingPaths } from "../state/tree/sibling-paths.ts";
import { nodeKindOf } from "../state/tree/stat.ts";
import type { Store } from "../state/tree/store.ts";
import type { Tree } from "../state/tree/tree.ts";
import type { Watcher, Watches } from "../state/watches/watches.ts";
import { changeWatch, type Missed, restoreWatches, TOO_MANY_WATCHES } from "./reads-watches.ts";
import { type MayRead, outcomesOfWrites, replayEvents } from "./write-outcomes.ts";

/**
 * A list of children or a multiRead that grows past this, or past `jute.maxbuffer` if that is more, gets a
 * MarshallingError. One small multiRead could otherwise ask for a large node 50,000 times.
 */
export const MAX_REPLY_BYTES = 256 * 1024 ** 2;

/** What `access` says of a node above the caller's grants. It is never sent. */
const ON_THE_WAY = 1;

/** Answers the requests that need only this server's tree and watches. */
export class Reads {
  /** Names that have been gathered ahead of their request. See `Listings`. */
  listing: Listing | undefined;
  private readonly path = new Span();
  private readonly peeked = new Reader();

  constructor(
    private readonly config: Config,
    private readonly watches: Watches,
    readonly maxReplyBytes = Math.max(MAX_REPLY_BYTES, config.maxPacketBytes),
  ) {}

  /**
   * Returns the reply's code, and appends its body if that is Ok. For any other op it returns undefined and touches
   * nothing. Events that setWatches finds to have been missed go to `missed`. Throws DecodeError.
   */
  answer(tree: Tree, op: number, body: Reader, watcher: Watcher, out: Writer, missed: Missed): number | undefined {
    const { store } = tree;
    switch (op) {
      case Op.getData:
        return this.getData(store, this.path.read(body), body.boolean(), watcher, out);
      case Op.exists:
        return this.exists(store, this.path.read(body), body.boolean(), watcher, out);
      case Op.getChildren:
      case Op.getChildren2:
        return this.getChildren(store, op, this.path.read(body), body.boolean(), watcher, out);
      case Op.getACL:
        return this.getAcl(store, this.path.read(body), watcher, out);
      case Op.getAllChildrenNumber:
        return this.countDescendants(store, this.path.read(body), watcher, out);
      case Op.getEphemerals:
        return getEphemerals(tree, body.string(), watcher, out);
      case Op.whoAmI:
        out.vector(watcher.identities, (_, identity) => out.string(identity.scheme).string(userOf(identity)));
        return Code.Ok;
      case Op.multiRead:
        return this.multiRead(store, body, watcher, out);
      case Op.setWatches:
      case Op.setWatches2: {
        const request = readRequest(op, body) as SetWatchesRequest;
        return restoreWatches(tree, this.watches, request, watcher, this.mayReadFor(tree, watcher), missed);
      }
      case Op.addWatch:
      case Op.checkWatches:
      case Op.removeWatches:
        return changeWatch(tree, this.watches, readRequest(op, body) as WatchRequest, watcher, out);
      case Op.recallWrites:
      case Op.replayEvents:
        return this.catchUp(tree, op, body, watcher, out);
      default:
        return undefined;
    }
  }

  /** The path, if the request would list more than this many names. The body stays unread, and may be malformed. */
  listsMoreThan(count: number, { store }: Tree, op: number, body: Reader, watcher: Watcher): string | undefined {
    if ((op !== Op.getChildren && op !== Op.getChildren2) || store.nodes.count <= count) return undefined;
    try {
      this.path.read(this.peeked.point(body, body.offset, body.end));
    } catch (error) {
      if (error instanceof DecodeError) return undefined;
      throw error;
    }
    const node = store.nodes.find(this.path);
    const isWide = node !== NO_NODE && store.nodes.childCount(node) > count;
    if (!isWide || this.access(store, this.path, node, Permission.read, watcher) !== Code.Ok) return undefined;
    return this.path.toString();
  }

  private catchUp(tree: Tree, op: number, body: Reader, watcher: Watcher, out: Writer): number {
    const { journal, lastZxid } = tree;
    if (!journal) return Code.Unimplemented;
    if (op === Op.recallWrites)
      writeOutcomes(out, outcomesOfWrites(journal, watcher.sessionId, readOutcomesRequest(body)));
    else writeReplayed(out, replayEvents(journal, lastZxid, readReplay(body), this.mayReadFor(tree, watcher)));
    return Code.Ok;
  }

  private mayReadFor({ grants }: Tree, { identities }: Watcher): MayRead {
    const { skipAcl, security } = this.config;
    return (path, acl) =>
      (!grants || grants.levelOf(identities, Span.of(path)) >= Level.read) &&
      (!acl || skipAcl || isAllowed(acl, Permission.read, identities, security));
  }

  private getData(store: Store, path: Span, watch: boolean, watcher: Watcher, out: Writer): number {
    const { nodes } = store;
    const node = nodes.find(path);
    const code = this.access(store, path, node, Permission.read, watcher);
    if (code !== Code.Ok) return code;
    if (watch && !this.watches.add(path.toString(), "data", watcher)) return TOO_MANY_WATCHES;
    const data = nodes.data(node);
    store.namespaces.read(path, data.length);
    nodes.showStat(node, data.write(out));
    return Code.Ok;
  }

  private exists(store: Store, path: Span, watch: boolean, watcher: Watcher, out: Writer): number {
    const node = store.nodes.find(path);
    if (node === NO_NODE && path.hasNul()) return Code.BadArguments;
    const code = this.access(store, path, node, Permission.read, watcher, !watch);
    if (code === ON_THE_WAY) return showWay(store, Op.exists, path, watcher, out);
    if (code === Code.NoAuth) return code;
    if (watch && !this.watches.add(path.toString(), "data", watcher)) return TOO_MANY_WATCHES;
    if (code !== Code.Ok) return code;
    store.nodes.showStat(node, out);
    store.namespaces.read(path, 0);
    return Code.Ok;
  }

  private getChildren(store: Store, op: number, path: Span, watch: boolean, watcher: Watcher, out: Writer): number {
    const { nodes } = store;
    const node = nodes.find(path);
    const code = this.access(store, path, node, Permission.read, watcher, !watch);
    if (code === ON_THE_WAY) return showWay(store, op, path, watcher, out);
    if (code !== Code.Ok) return code;
    const start = out.length;
    const { listing } = this;
    const fits = listing?.isOf(store, node) ? listing.show(out) : nodes.showChildren(node, out, this.maxReplyBytes);
    if (!fits) return discard(out, start, Code.MarshallingError);
    if (watch && !this.watches.add(path.toString(), "child", watcher)) return discard(out, start, TOO_MANY_WATCHES);
    // ZooKeeper counts the names, without their number and their lengths.
    store.namespaces.read(path, out.length - start - 4 * (1 + nodes.childCount(node)));
    if (op === Op.getChildren2) nodes.showStat(node, out);
    return Code.Ok;
  }

  private getAcl(store: Store, path: Span, watcher: Watcher, out: Writer): number {
    const node = store.nodes.find(path);
    const code = this.access(store, path, node, Permission.read | Permission.admin, watcher);
    if (code !== Code.Ok) return code;
    const acl = store.acl(node);
    if (this.access(store, path, node, Permission.admin, watcher) === Code.Ok) acl.write(out);
    else out.vector(acl.entries.map(withoutHash), writeAcl);
    store.nodes.showStat(node, out);
    if (watcher.isZabraClient) writeNodeKind(out, nodeKindOf(store.nodes.stat(node)));
    return Code.Ok;
  }

  private countDescendants(store: Store, path: Span, watcher: Watcher, out: Writer): number {
    const { nodes } = store;
    const top = nodes.find(path);
    const code = this.access(store, path, top, Permission.read, watcher);
    if (code !== Code.Ok) return code;
    let count = 0;
    if (top === ROOT) count = nodes.count - 1;
    else for (let node = nodes.firstChild(top); node !== NO_NODE; node = nodes.nextBelow(top, node)) count++;
    out.int(count);
    return Code.Ok;
  }

  /** Each part succeeds or fails alone. Their watch flags are ignored, as in ZooKeeper. */
  private multiRead(store: Store, body: Reader, watcher: Watcher, out: Writer): number {
    const start = out.length;
    for (let op = readMultiHeader(body); op !== undefined; op = readMultiHeader(body)) {
      if (operationOf(op)?.partOf !== Op.multiRead) return discard(out, start, Code.MarshallingError);
      const path = this.path.read(body);
      body.boolean();
      const partStart = out.length;
      writeMultiHeader(out, op, Code.Ok);
      const code =
        op === Op.getData
          ? this.getData(store, path, false, watcher, out)
          : this.getChildren(store, op, path, false, watcher, out);
      if (code === Code.MarshallingError || out.length - start > this.maxReplyBytes) {
        return discard(out, start, Code.MarshallingError);
      }
      if (code !== Code.Ok) {
        out.length = partStart;
        writeMultiHeader(out, Op.error, code).int(code);
      }
    }
    writeMultiEnd(out);
    return Code.Ok;
  }

  /** The grants come first, so that outside them a node that exists and one that does not get the same answer. */
  private access(
    store: Store,
    path: Span,
    node: NodeId,
    permissions: number,
    { identities }: Watcher,
    showsWay = false,
  ): number {
    const level = store.grants?.levelOf(identities, path) ?? Level.write;
    if (level < (showsWay ? Level.way : permissions & Permission.read ? Level.read : Level.write)) return Code.NoAuth;
    if (node === NO_NODE) return Code.NoNode;
    const isOpen = this.config.skipAcl || store.acl(node).allows(permissions, identities, this.config.security);
    return !isOpen ? Code.NoAuth : level === Level.way ? ON_THE_WAY : Code.Ok;
  }
}

/** The real Stat would tell of other users' nodes, so this one has only the number of children that are shown. */
function showWay(store: Store, op: number, path: Span, { identities }: Watcher, out: Writer): number {
  const onWay = [...(store.grants as Grants).namesOnWay(identities, path)];
  const names = onWay.filter((name) => store.find(childOf(path.toString(), name)) !== NO_NODE);
  if (op !== Op.exists) out.vector(names, writeString);
  if (op === Op.getChildren) return Code.Ok;
  out.long(0n).long(0n).long(0n).long(0n).int(0).int(0).int(0).long(0n).int(0).int(names.length).long(0n);
  return Code.Ok;
}

function getEphemerals({ store }: Tree, prefix: string, watcher: Watcher, out: Writer): number {
  const wanted = Span.of(/^\/?$/.test(prefix.trim()) ? "" : prefix);
  const paths = new SiblingPaths(store.nodes);
  const countAt = out.reserve(4);
  let count = 0;
  for (const node of store.ephemerals.of(watcher.sessionId)) {
    const path = paths.of(node);
    if (!path.startsWith(wanted)) continue;
    if (store.grants && store.grants.levelOf(watcher.identities, path) < Level.read) continue;
    path.write(out);
    count++;
  }
  out.view.setInt32(countAt, count);
  return Code.Ok;
}

function discard(out: Writer, start: number, code: number): number {
  out.length = start;
  return code;
}
