import type { Client } from "../../client/client.ts";
import { hasCode } from "../../client/errors.ts";
import type { WriteOperation } from "../../client/types.ts";
import { childOf, parentOf } from "../../protocol/paths.ts";
import { type Existing, isSameAcl, lookAt } from "./compare.ts";
import { counterOf, type ExportedNode, sequenceOf } from "./format.ts";
import { Scaffold } from "./scaffold.ts";

/** Half of what a server lets all its clients have under way, so that the others are not held up. */
const WRITES_AT_ONCE = 500;
/** About 64 KiB of paths in each multi that raises a sequence counter. */
const STEP_BYTES = 64 * 1024;
const STEP_NAME = "zabra-import-step";

export interface ImportSettings {
  readonly dryRun: boolean;
  readonly overwrite: boolean;
  readonly maxSequenceSteps: number;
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
  isNew: boolean;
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
    if (nodes.some(({ acl }) => Scaffold.isNeededFor(acl))) this.scaffold ??= await Scaffold.of(this.zk);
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
      if (parent && sequenceOf(node.path) < (parent.node.nextSequence ?? 0)) await this.raiseCounter(parent);
      const existing = found[index];
      const open: OpenNode = { node, parent, isNew: !existing, createdNodes: 0, counter: 0 };
      const following = nodes[index + 1] ?? next;
      const hasChildren = following !== undefined && parentOf(following.path) === node.path;
      this.latest = open;
      this.send(existing ? this.reconcile(open, existing) : this.create(open, hasChildren));
      // The top may need parents of its own, which takes several requests.
      if (!parent || this.underWay.length >= WRITES_AT_ONCE) await this.settle();
    }
    if (!next) for (; this.latest; this.latest = this.latest.parent) finished.push(this.latest);
    await this.settle();
    for (const open of finished) this.finish(open);
    await this.settle();
  }

  /** Below a node that was missing there is nothing to look for. */
  private lookAtAll(nodes: readonly ExportedNode[]): Promise<(Existing | undefined)[]> {
    let missing: string | undefined;
    for (let open = this.latest; open; open = open.parent) if (open.isNew) missing = `${open.node.path}/`;
    const isWanted = (node: ExportedNode) => node.kind !== "ephemeral" && !(missing && node.path.startsWith(missing));
    return Promise.all(nodes.map((node) => (isWanted(node) ? lookAt(this.zk, node) : undefined)));
  }

  private async create(open: OpenNode, hasChildren: boolean): Promise<void> {
    const { node } = open;
    const acl = (hasChildren && Scaffold.isNeededFor(node.acl) && this.scaffold?.around(node.acl)) || node.acl;
    const options = { acl, container: node.kind === "container", ttlMs: node.ttlMs, recursive: !open.parent };
    try {
      if (!this.settings.dryRun) await this.zk.create(node.path, node.data, options);
    } catch (error) {
      // Another client has made it since the look.
      const existing = hasCode(error, "NodeExists") && (await lookAt(this.zk, node));
      if (!existing) throw error;
      open.isNew = false;
      return await this.reconcile(open, existing);
    }
    if (acl !== node.acl) open.aclVersion = 0;
    open.createdNodes++;
    this.counts.created++;
  }

  private async reconcile(open: OpenNode, { stat, acl, hasSameData }: Existing): Promise<void> {
    const { path, data, acl: wanted } = open.node;
    // A counter that cannot be read cannot be raised either.
    open.counter = stat ? counterOf(stat) : Number.POSITIVE_INFINITY;
    if (!stat || !acl || hasSameData === undefined) {
      this.counts.unreadable++;
      return this.report({ change: "unreadable", path });
    }
    const isEphemeral = stat.ephemeralOwner !== 0n;
    const hasSameAcl = isSameAcl(acl, wanted);
    const isScaffolded =
      !hasSameAcl && stat.aversion === 0 && Scaffold.isNeededFor(wanted) && this.scaffold?.isAround(acl, wanted);
    if (isScaffolded) open.aclVersion = 0;
    const differs = Object.entries({ data: !hasSameData, acl: !hasSameAcl && !isScaffolded, kind: isEphemeral })
      .filter(([, isDifferent]) => isDifferent)
      .map(([name]) => name);
    if (differs.length === 0) {
      this.counts.same++;
    } else if (!this.settings.overwrite || isEphemeral) {
      this.counts.kept++;
      this.report({ change: "keep", path, differs });
    } else {
      // The new ACL waits for the subtree, since it may shut the importer out.
      if (!hasSameAcl) open.aclVersion = stat.aversion;
      if (!hasSameData && !this.settings.dryRun) await this.zk.set(path, data, { version: stat.version });
      this.counts.overwritten++;
      this.report({ change: "overwrite", path, differs });
    }
  }

  /**
   * The protocol cannot set a counter, but each create adds one to it. So a child is made and deleted, within one
   * multi, as often as it takes. This comes before the numbered children, so that no other client gets their numbers.
   */
  private async raiseCounter(parent: OpenNode): Promise<void> {
    const { path, nextSequence: to = 0 } = parent.node;
    const from = parent.counter;
    if (from >= to) return;
    parent.counter = to;
    const isRaised = to - from <= this.settings.maxSequenceSteps;
    if (!isRaised) this.counts.unraised++;
    if (!isRaised || !parent.isNew) this.report({ change: "sequence", path, from, to, isRaised });
    if (!isRaised || this.settings.dryRun) return;
    const step = childOf(path, STEP_NAME);
    const pair: WriteOperation[] = [
      { op: "create", path: step },
      { op: "delete", path: step },
    ];
    const stepsAtOnce = Math.ceil(STEP_BYTES / (2 * step.length + 64));
    for (let left = to - from; left > 0; left -= stepsAtOnce) {
      this.send(this.zk.multi(Array.from({ length: Math.min(left, stepsAtOnce) }, () => pair).flat()));
      if (left > stepsAtOnce) await this.settle();
    }
  }

  private finish({ node: { path, acl }, parent, isNew, createdNodes, aclVersion }: OpenNode): void {
    if (aclVersion !== undefined && !this.settings.dryRun)
      this.send(this.zk.setAcl(path, acl, { version: aclVersion }));
    if (isNew && parent?.isNew) parent.createdNodes += createdNodes;
    else if (isNew) this.report({ change: "create", path, nodes: createdNodes });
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
