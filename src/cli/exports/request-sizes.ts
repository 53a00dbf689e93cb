import type { ExportedNode } from "./format.ts";

/** The xid, the op, the lengths of the path and the data, and the version. */
const SET_DATA_BYTES = 20;
/** More than a create adds to that, with a TTL and the importer's own entry in the ACL. */
const CREATE_BYTES = 64;

/** A create carries the ACL too, so the largest data that a client can set does not fit in one. */
export class RequestSizes {
  constructor(
    readonly limit: number,
    private readonly chroot: string,
  ) {}

  toSet({ path, data }: ExportedNode): number {
    return SET_DATA_BYTES + Buffer.byteLength(this.chroot + path) + (data?.length ?? 0);
  }

  fitsCreate(node: ExportedNode): boolean {
    const aclBytes = node.acl.reduce((sum, { scheme, id }) => sum + 12 + Buffer.byteLength(scheme + id), 0);
    return !node.data?.length || this.toSet(node) + aclBytes + CREATE_BYTES <= this.limit;
  }
}
