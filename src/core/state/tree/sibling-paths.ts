import { Writer } from "../../../protocol/jute.ts";
import { SLASH, Span } from "../../../protocol/span.ts";
import type { Nodes } from "./nodes.ts";
import { NO_NODE, type NodeId } from "./records.ts";

/** Makes the paths of many nodes, and that of their parent once for each run of siblings. No node may be added meanwhile. */
export class SiblingPaths {
  private readonly bytes = new Writer();
  private readonly path = new Span();
  private parent = NO_NODE;
  private nameStart = 0;

  constructor(private readonly nodes: Nodes) {}

  /** Lent until the next call. Not for the root. */
  of(node: NodeId): Span {
    const { nodes, bytes } = this;
    if (nodes.parent(node) !== this.parent) {
      this.parent = nodes.parent(node);
      bytes.length = 0;
      const slash = nodes.appendPath(this.parent, bytes).reserve(1);
      bytes.bytes[slash] = SLASH;
      this.nameStart = bytes.length;
    }
    const name = nodes.name(node);
    bytes.length = this.nameStart;
    bytes.copy(name, name.start, name.end);
    return this.path.point(bytes, 0, bytes.length);
  }
}
