import { Code, CreateMode, Op } from "../../../protocol/codes.ts";
import { isCreate } from "../../../protocol/operations.ts";
import { Span } from "../../../protocol/span.ts";
import { isSuper } from "../../auth/acl.ts";
import { GRANTS_NODE, Grants, Level } from "../../auth/grants.ts";
import { decodeUsers, GRANTS_PATH, type User } from "../../auth/users.ts";
import type { Store } from "../tree/store.ts";
import type { Draft } from "./draft.ts";
import type { NodeRequest } from "./node-request.ts";

const BELOW_GRANTS_NODE = Span.of(`${GRANTS_PATH}/`);

/** Judges writes by the grants as they will be once every prepared txn is applied, and guards the node that holds them. */
export class PendingGrants {
  /** Set once this leader has changed them. */
  private changed: { readonly grants: Grants | undefined } | undefined;
  private readonly parentPath = new Span();

  constructor(
    private readonly store: Store,
    private readonly draft: Draft,
    private readonly mayGrant: () => boolean,
  ) {}

  get mayReconfigure(): boolean {
    return !this.grants || this.draft.identities.some(isSuper);
  }

  levelAt(path: Span): number {
    return this.grants?.levelOf(this.draft.identities, path) ?? Level.write;
  }

  /** Clients create the parents of their subtree, and expect NodeExists. So such a create passes, to be refused later. */
  check(request: NodeRequest): number {
    const { op, path } = request;
    if (path.equals(GRANTS_NODE)) return this.checkChange(request);
    if (!this.grants) return Code.Ok;
    if (isCreate(op) && path.startsWith(BELOW_GRANTS_NODE)) return Code.NoAuth;
    let isAllowed: boolean;
    if (!isCreate(op)) isAllowed = this.levelAt(path) >= (op === Op.check ? Level.read : Level.write);
    else if (!request.isSequential) isAllowed = this.levelAt(path) >= Level.way;
    else
      isAllowed =
        this.levelAt(this.parentPath.point(path, path.start, Math.max(path.lastSlash(), path.start))) >= Level.write;
    return isAllowed ? Code.Ok : Code.NoAuth;
  }

  /** Call it with the result of each write that is no multi. Returns that code. */
  note({ op, path, data }: NodeRequest, code: number): number {
    if (code !== Code.Ok || op === Op.deleteContainer || !path.equals(GRANTS_NODE)) return code;
    const grants = op === Op.delete ? this.store.defaultGrants : new Grants(decodeUsers(data.toString()) as User[]);
    this.changed = { grants };
    return code;
  }

  private get grants(): Grants | undefined {
    return (this.changed ?? this.store).grants;
  }

  /** It stays a plain node with a valid list. A multi cannot change it, so no change has to be taken back. */
  private checkChange({ op, data, flags, isPart }: NodeRequest): number {
    if (!this.draft.identities.some(isSuper)) return Code.NoAuth;
    if (isPart) return Code.BadArguments;
    if (op === Op.delete) return Code.Ok;
    // Before the first grants, a node of this name is none of ours, and can only be deleted.
    const isPlain =
      op === Op.setData ? this.isOurs : (op === Op.create || op === Op.create2) && flags === CreateMode.persistent;
    if (!isPlain || typeof decodeUsers(data.toString()) === "string") return Code.BadArguments;
    return this.grants || this.mayGrant() ? Code.Ok : Code.Unimplemented;
  }

  private get isOurs(): boolean {
    return this.grants !== this.store.defaultGrants;
  }
}
