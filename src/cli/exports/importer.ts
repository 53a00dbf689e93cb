import type { Client } from "../../client/client.ts";
import { hasCode, ignoring } from "../../client/errors.ts";
import { kindOf } from "../../client/node-kind.ts";
import type { WriteOperation } from "../../client/types.ts";
import { Permission } from "../../protocol/codes.ts";
import { childOf, parentOf } from "../../protocol/paths.ts";
import { type Existing, isSameAcl, lookAt } from "./compare.ts";
import { counterOf, type ExportedNode, sequenceOf } from "./format.ts";
import type { RequestSizes } from "./request-sizes.ts";
import { Scaffold } from "./scaffold.ts";

/** Half of what a server lets all its clients have under way, so that the others are not held up. */
const WRITES_AT_ONCE = 500;
/** About 64 KiB of requests in each multi that raises a sequence counter. */
const STEP_BYTES = 64 * 1024;
const STEP_NAME = "zabra-import-step";

export interface ImportSettings {
  readonly dryRun: boolean;
  readonly overwrite: boolean;
  readonly maxSequenceSteps: number;
  readonly sizes: RequestSizes;
}

export type Difference =
  /** The top of a subtree that the ensemble lacked, with the count of all its nodes. */
  | { readonly change: "create"; readonly path: string; readonly nodes: number }
  | { readonly change: "overwrite" | "keep"; readonly path: string; readonly differs: readonly string[] }
  | { readonly change: "unreadable"; readonly path: string }
  | {
      readonly change: "sequence";
      readonly path: string;
      readonly from: number;
      readonly to: number;
      readonly isRaised: boolean;
    };

/** A node whose subtree is still being imported. */
interface OpenNode {
  readonly node: ExportedNode;
  readonly parent: OpenNode | undefined;
  /** What the importer must be allowed on it for the sake of its children and its counter. */
  readonly toFill: number;
  isNew: boolean;
  hasChild: boolean;
  /** In its subtree, if it is new. */
  createdNodes: number;
  /** No more than the sequence counter that it has in the ensemble. */
  counter: number;
  /** Set if its ACL is to be written after its subtree: the version that it must then have. */
  aclVersion?: number;
}

/**
 * Puts an export's nodes into an ensemble, in the export's order. A session's requests take effect in the order sent,
 * so a child's create need not wait for its parent's. Every step looks at what is there, and so can be run again.
 */
export class Importer {
  readonly counts = { created: 0, same: 0, overwritten: 0, kept: 0, unreadable: 0, ephemeral: 0, unraised: 0 };
  private latest: OpenNode | undefined;
  private scaffold: Scaffold | undefined;
  private underWay: Promise<unknown>[] = [];
  private failure: unknown;

  constructor(
    private readonly zk: Client,
    private readonly settings: ImportSettings,
    private readonly report: (difference: Difference) => void,
  ) {}

  /** `next` is the node after these, which tells whether the last has children. */
  async add(nodes: readonly ExportedNode[], next: ExportedNode | undefined): Promise<void> {
    const toFill = nodes.map((node, index) => {
      const following = nodes[index + 1] ?? next;
      const hasChildren = following !== undefined && parentOf(following.path) === node.path;
      return hasChildren || node.nextSequence ? Permission.create | Permission.delete : 0;
    });
    const { overwrite, sizes } = this.settings;
    const toWrite = (node: ExportedNode) => (overwrite || !sizes.fitsCreate(node) ? Permission.write : 0);
    if (nodes.some((node, index) => Scaffold.isNeededFor(node.acl, (toFill[index] ?? 0) | toWrite(node))))
      this.scaffold ??= await Scaffold.of(this.zk);
    const found = await this.lookAtAll(nodes);
    const finished: OpenNode[] = [];
    for (const [index, node] of nodes.entries()) {
      const parentPath = parentOf(node.path);
      for (; this.latest && this.latest.node.path !== parentPath; this.latest = this.latest.parent)
        finished.push(this.latest);
      if (node.kind === "ephemeral") {
        this.counts.ephemeral++;
        continue;
      }
      const parent = this.latest;
      // The numbered children wait for the counter, so that no other client gets their numbers. But a container or a
      // TTL node may be reaped while it has no child.
      const canRaise = parent && (parent.node.kind === "persistent" || parent.hasChild);
      if (canRaise && sequenceOf(node.path) < (parent.node.nextSequence ?? 0)) await this.raiseCounter(parent);
      const existing = found[index];
      if (parent) parent.hasChild = true;
      if (parent && !existing) parent.counter++;
      const open = {
        node,
        parent,
        toFill: toFill[index] ?? 0,
        isNew: !existing,
        hasChild: false,
        createdNodes: 0,
        counter: 0,
      };
      this.latest = open;
      this.send(existing ? this.reconcile(open, existing) : this.create(open));
      // The top may need parents of its own, which takes several requests. A large node is a full load by itself.
      if (!parent || !sizes.fitsCreate(node) || this.underWay.length >= WRITES_AT_ONCE) await this.settle();
    }
    if (!next) for (; this.latest; this.latest = this.latest.parent) finished.push(this.latest);
    await this.settle();
    for (const open of finished) await this.finish(open);
    await this.settle();
  }

  /** Below a node that was missing there is nothing to look for. */
  private lookAtAll(nodes: readonly ExportedNode[]): Promise<(Existing | undefined)[]> {
    let missing: string | undefined;
    for (let open = this.latest; open; open = open.parent) if (open.isNew) missing = `${open.node.path}/`;
    const isWanted = (node: ExportedNode) => node.kind !== "ephemeral" && !(missing && node.path.startsWith(missing));
    return Promise.all(nodes.map((node) => (isWanted(node) ? lookAt(this.zk, node) : undefined)));
  }

  private async create(open: OpenNode): Promise<void> {
    const { node } = open;
    const fits = this.settings.sizes.fitsCreate(node);
    const acl = this.scaffold?.around(node.acl, open.toFill | (fits ? 0 : Permission.write)) ?? node.acl;
    const options = { acl, container: node.kind === "container", ttlMs: node.ttlMs, recursive: !open.parent };
    try {
      if (!this.settings.dryRun) await this.zk.create(node.path, fits ? node.data : null, options);
    } catch (error) {
      // Another client has made it since the look.
      const existing = hasCode(error, "NodeExists") && (await lookAt(this.zk, node));
      if (!existing) throw error;
      open.isNew = false;
      return await this.reconcile(open, existing);
    }
    if (!fits && !this.settings.dryRun) await this.zk.set(node.path, node.data, { version: 0 });
    if (acl !== node.acl) open.aclVersion = 0;
    open.createdNodes++;
    this.counts.created++;
  }

  private async reconcile(open: OpenNode, { stat, acl, hasSameData, isNull }: Existing): Promise<void> {
    const { path, data, acl: wanted } = open.node;
    // A counter that cannot be read cannot be raised either.
    open.counter = stat ? counterOf(stat) : Number.POSITIVE_INFINITY;
    if (!stat || !acl || hasSameData === undefined) {
      this.counts.unreadable++;
      return this.report({ change: "unreadable", path });
    }
    const { overwrite, dryRun, sizes } = this.settings;
    const kind = kindOf(stat);
    const hasSameKind = !kind || (kind.kind === open.node.kind && kind.ttlMs === open.node.ttlMs);
    // These two are what an interrupted import leaves.
    const isScaffolded = !isSameAcl(acl, wanted) && stat.aversion === 0 && this.scaffold?.isAround(acl, wanted);
    const awaitsData = stat.version === 0 && isNull && !sizes.fitsCreate(open.node);
    const hasSameAcl = isScaffolded || isSameAcl(acl, wanted);
    const differs = Object.entries({ data: !hasSameData && !awaitsData, acl: !hasSameAcl, kind: !hasSameKind })
      .filter(([, isDifferent]) => isDifferent)
      .map(([name]) => name);
    if (isScaffolded) open.aclVersion = 0;
    if (differs.length > 0 && (!overwrite || kind?.kind === "ephemeral")) return this.keep(path, differs);

    // The ACL goes first, since the old one may show the new data to more clients than the file allows.
    if (!hasSameAcl && !dryRun) {
      const interim = this.scaffold?.around(wanted, open.toFill | (hasSameData ? 0 : Permission.write)) ?? wanted;
      const { aversion } = await this.zk.setAcl(path, interim, { version: stat.aversion });
      if (interim !== wanted) open.aclVersion = aversion;
    }
    if (!hasSameData && !dryRun) await this.zk.set(path, data, { version: stat.version });
    const replaced = differs.filter((name) => name !== "kind");
    if (replaced.length > 0) {
      this.counts.overwritten++;
      this.report({ change: "overwrite", path, differs: replaced });
    }
    if (!hasSameKind) this.keep(path, ["kind"]);
    if (differs.length === 0) this.counts[awaitsData ? "created" : "same"]++;
  }

  private keep(path: string, differs: readonly string[]): void {
    this.counts.kept++;
    this.report({ change: "keep", path, differs });
  }

  /**
   * The protocol cannot set a counter, but each create adds one to it. So a child is made and deleted, within one
   * multi, as often as it takes.
   */
  private async raiseCounter(parent: OpenNode): Promise<void> {
    const { path, acl, nextSequence: to = 0 } = parent.node;
    const from = parent.counter;
    if (from >= to) return;
    parent.counter = to;
    const isRaised = to - from <= this.settings.maxSequenceSteps;
    if (!isRaised) this.counts.unraised++;
    if (!isRaised || !parent.isNew) this.report({ change: "sequence", path, from, to, isRaised });
    if (!isRaised || this.settings.dryRun) return;
    const step = childOf(path, STEP_NAME);
    const pair: WriteOperation[] = [
      { op: "create", path: step, acl },
      { op: "delete", path: step },
    ];
    const stepsAtOnce = Math.ceil(STEP_BYTES / (2 * step.length + JSON.stringify(acl).length));
    for (let left = to - from; left > 0; left -= stepsAtOnce) {
      this.sendTo(parent, this.zk.multi(Array.from({ length: Math.min(left, stepsAtOnce) }, () => pair).flat()));
      if (left > stepsAtOnce) await this.settle();
    }
  }

  private async finish(open: OpenNode): Promise<void> {
    await this.raiseCounter(open);
    const { node, parent, isNew, createdNodes, aclVersion } = open;
    const { path, acl } = node;
    if (aclVersion !== undefined && !this.settings.dryRun)
      this.sendTo(open, this.zk.setAcl(path, acl, { version: aclVersion }));
    if (isNew && parent?.isNew) parent.createdNodes += createdNodes;
    else if (isNew) this.report({ change: "create", path, nodes: createdNodes });
  }

  /** A container or a TTL node without children may be reaped at any time, as it would have been where it came from. */
  private sendTo({ node, hasChild }: OpenNode, request: Promise<unknown>): void {
    this.send(node.kind === "persistent" || hasChild ? request : request.catch(ignoring("NoNode")));
  }

  /** The first failure is the cause, and those after it mostly follow from it. */
  private send(request: Promise<unknown>): void {
    this.underWay.push(request.catch((error) => (this.failure ??= error)));
  }

  private async settle(): Promise<void> {
    await Promise.all(this.underWay.splice(0));
    if (this.failure) throw this.failure;
  }
}
