/** What each read must answer in a state of the model. */

import type { SessionId } from "../../../src/base/zxid.ts";
import { Code, Op, Permission } from "../../../src/protocol/codes.ts";
import { type Reader, Writer } from "../../../src/protocol/jute.ts";
import { readString, writeAcl, writeString } from "../../../src/protocol/records.ts";
import type { MultiRequest, Request } from "../../../src/protocol/requests.ts";
import { allows, type Caller } from "./access.ts";
import { isGranted, leadsToGrant } from "./grants.ts";
import { BLANK, type State, writeStat } from "./model.ts";

const STAT_BYTES = 68;

/** Returns the code, and writes the body. */
export function read(request: Request, state: State, caller: Caller, sessionId: SessionId, out: Writer): number {
  switch (request.op) {
    case Op.sync:
      out.string(request.path);
      return Code.Ok;
    case Op.addWatch:
      if (!isGranted(state.nodes, caller, request.path, "r")) {
        if (request.mode === 0 || !leadsToGrant(state.nodes, caller, request.path)) return Code.NoAuth;
      }
      out.int(Code.Ok);
      return Code.Ok;
    case Op.whoAmI:
      out.vector(caller.identities, (_, { scheme, id }) => {
        out.string(scheme).string(scheme === "digest" ? id.slice(0, id.indexOf(":")) : id);
      });
      return Code.Ok;
    case Op.getEphemerals: {
      const owned = [...state.nodes].filter(([, node]) => sessionId !== 0n && node.ephemeralOwner === sessionId);
      const paths = owned
        .map(([path]) => path)
        .filter((path) => path.startsWith(request.path) && isGranted(state.nodes, caller, path, "r"));
      out.vector(paths.sort(), writeString);
      return Code.Ok;
    }
    case Op.multiRead:
      return readEach(request, state, caller, out);
    case Op.exists:
    case Op.getData:
    case Op.getChildren:
    case Op.getChildren2:
    case Op.getACL:
    case Op.getAllChildrenNumber:
      return readNode(request.op, request.path, state, caller, out, "watch" in request && request.watch);
    default:
      return Code.Ok;
  }
}

/** The body of a successful reply, with each list whose order is not promised sorted. */
export function inModelOrder(op: number, body: Reader): Buffer {
  const out = new Writer();
  const sortList = (): Writer => out.vector(body.vector(readString).sort(), writeString);
  if (op === Op.getChildren || op === Op.getChildren2 || op === Op.getEphemerals) sortList();
  for (let isDone = op !== Op.multiRead; !isDone; ) {
    const partOp = body.int();
    isDone = body.boolean();
    out.int(partOp).boolean(isDone).int(body.int());
    if (isDone) break;
    if (partOp === Op.getChildren) sortList();
    else if (partOp === Op.getData) out.buffer(body.buffer()).copy(body, body.skip(STAT_BYTES), body.offset);
    else out.int(body.int());
  }
  return out.rest(body).written();
}

function readEach({ parts }: MultiRequest, state: State, caller: Caller, out: Writer): number {
  for (const { op, path } of parts) {
    const result = new Writer();
    const code = readNode(op, path, state, caller, result);
    if (code === Code.Ok) out.int(op).boolean(false).int(code).copy(result, 0, result.length);
    else out.int(Op.error).boolean(false).int(code).int(code);
  }
  out.int(-1).boolean(true).int(-1);
  return Code.Ok;
}

function readNode(op: number, path: string, { nodes }: State, caller: Caller, out: Writer, watch = false): number {
  let node = nodes.get(path);
  if (!isGranted(nodes, caller, path, "r")) {
    const isOfNames = op === Op.exists || op === Op.getChildren || op === Op.getChildren2;
    if (!isOfNames || watch || !leadsToGrant(nodes, caller, path)) return Code.NoAuth;
    // Above a grant, a node shows nothing but the way there.
    const children = node?.children.filter((name) => leadsToGrant(nodes, caller, `${path}/${name}`)) ?? [];
    node &&= { ...BLANK, acl: node.acl, children };
  }
  if (!node) return Code.NoNode;
  if (!allows(node.acl, op === Op.getACL ? Permission.read | Permission.admin : Permission.read, caller)) {
    return Code.NoAuth;
  }
  if (op === Op.getData) out.buffer(node.data);
  if (op === Op.getChildren || op === Op.getChildren2) out.vector(node.children, writeString);
  if (op === Op.getAllChildrenNumber) out.int([...nodes.keys()].filter((other) => other.startsWith(`${path}/`)).length);
  if (op === Op.getACL) {
    // Only who may change the ACL is shown the hashes of passwords.
    const seesHashes = allows(node.acl, Permission.admin, caller) && isGranted(nodes, caller, path, "rw");
    out.vector(node.acl, (_, entry) => {
      const isMasked = entry.scheme === "digest" && !seesHashes;
      writeAcl(out, isMasked ? { ...entry, id: `${entry.id.split(":")[0]}:x` } : entry);
    });
  }
  if (op !== Op.getChildren && op !== Op.getAllChildrenNumber) writeStat(out, node);
  return Code.Ok;
}
