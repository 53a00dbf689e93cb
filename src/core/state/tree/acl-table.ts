import { crc32 } from "../../../base/crc32.ts";
import { Permission } from "../../../protocol/codes.ts";
import { Reader, Writer } from "../../../protocol/jute.ts";
import { type Acl, type Identity, readAcl, writeAcl } from "../../../protocol/records.ts";
import { Span } from "../../../protocol/span.ts";
import { type AclRules, isAllowed } from "../../auth/acl.ts";

/** An ACL, both decoded and as the jute vector that txns, snapshots and replies hold. */
export class AccessList {
  readonly encoded: Span;
  /** The CRC-32 of `encoded`. It is the same on every server, which an id is not. */
  readonly crc: number;
  private readonly publicPermissions: number;

  constructor(readonly entries: readonly Acl[]) {
    const out = new Writer().vector(entries, writeAcl);
    // A copy of its own, because a pooled buffer would pin its whole pool for as long as any node has this ACL.
    const own = new Reader(Buffer.allocUnsafeSlow(out.length).fill(out.written()));
    this.encoded = new Span().point(own, 0, own.end);
    this.crc = crc32(own.view, 0, own.end);
    this.publicPermissions = entries.reduce(
      (sum, { perms, scheme, id }) => (scheme === "world" && id === "anyone" ? sum | perms : sum),
      0,
    );
  }

  /** Whether the identities hold any of the permissions. */
  allows(permissions: number, identities: readonly Identity[], rules: AclRules): boolean {
    return (this.publicPermissions & permissions) !== 0 || isAllowed(this.entries, permissions, identities, rules);
  }

  write(out: Writer): Writer {
    return out.copy(this.encoded, this.encoded.start, this.encoded.end);
  }
}

export function worldAcl(perms: number): AccessList {
  return new AccessList([{ perms, scheme: "world", id: "anyone" }]);
}

export const OPEN_ACL = worldAcl(Permission.all);
/** The id of OPEN_ACL, which is never counted or dropped. */
export const OPEN_ACL_ID = 0;

export function decodeAcl(encoded: Span): Acl[] {
  return new Reader().point(encoded, encoded.start, encoded.end).vector(readAcl);
}

interface Row {
  readonly key: string;
  readonly acl: AccessList;
  uses: number;
}

/** Each distinct ACL once, for as long as some node has it. Ids are this server's own. */
export class AclTable {
  private readonly rows: (Row | undefined)[] = [{ key: "", acl: OPEN_ACL, uses: 0 }];
  private readonly ids = new Map<string, number>();
  private readonly spareIds: number[] = [];

  /** Without OPEN_ACL. */
  get size(): number {
    return this.ids.size;
  }

  get(id: number): AccessList {
    return this.row(id).acl;
  }

  /** What a node's CRC is multiplied by in the digest of ACLs. Most nodes have OPEN_ACL, and add nothing. */
  weight(id: number): number {
    return id === OPEN_ACL_ID ? 0 : this.get(id).crc;
  }

  /** Without OPEN_ACL. */
  allIds(): Iterable<number> {
    return this.ids.values();
  }

  /** Returns the id of the encoded ACL, and counts one use. */
  acquire(encoded: Span): number {
    if (encoded.equals(OPEN_ACL.encoded)) return OPEN_ACL_ID;
    const key = encoded.bytes.toString("latin1", encoded.start, encoded.end);
    let id = this.ids.get(key);
    if (id === undefined) {
      id = this.spareIds.pop() ?? this.rows.length;
      this.rows[id] = { key, acl: new AccessList(decodeAcl(encoded)), uses: 0 };
      this.ids.set(key, id);
    }
    return this.retain(id);
  }

  retain(id: number): number {
    if (id !== OPEN_ACL_ID) this.row(id).uses++;
    return id;
  }

  release(id: number): void {
    if (id === OPEN_ACL_ID || --this.row(id).uses > 0) return;
    this.ids.delete(this.row(id).key);
    this.rows[id] = undefined;
    this.spareIds.push(id);
  }

  private row(id: number): Row {
    return this.rows[id] as Row;
  }
}
