/** `audit.enable`: one log line for each change, with the operations and fields of ZooKeeper's audit log. */

import type { Address, Log } from "../../base/ports.ts";
import { hex, type SessionId } from "../../base/zxid.ts";
import { Code, Op, Permission } from "../../protocol/codes.ts";
import { Reader } from "../../protocol/jute.ts";
import type { Acl, Identity } from "../../protocol/records.ts";
import type { Request } from "../../protocol/requests.ts";
import { TXN_HEADER_BYTES } from "../../protocol/txn-header.ts";
import { userOf, withoutHash } from "../auth/schemes.ts";

export interface AuditedClient {
  readonly sessionId: SessionId;
  readonly identities: readonly Identity[];
  readonly remote: Address;
  /** Of the user whom the identities prove, where there are grants. */
  readonly name: string | undefined;
}

type Fields = Record<string, string>;

/** By the flags of a create. */
const NODE_TYPES = [
  "persistent",
  "ephemeral",
  "persistent_sequential",
  "ephemeral_sequential",
  "container",
  "persistent_with_ttl",
  "persistent_sequential_with_ttl",
];
const PERMISSIONS = ["create", "delete", "read", "write", "admin"] as const;

export class Audit {
  constructor(
    private readonly log: Log,
    /** The account that runs the server. */
    private readonly user: string,
  ) {}

  /** A write of one of this server's clients has been answered with `code`. */
  record(client: AuditedClient, txn: Reader, request: Request | undefined, code: number): void {
    if (!request) return;
    const body = code === Code.Ok ? new Reader().point(txn, txn.offset + TXN_HEADER_BYTES, txn.end) : undefined;
    const user = client.identities.map(userOf).filter(Boolean).map(listItem).join(",");
    for (const fields of describe(request, body)) {
      this.write({
        session: hex(client.sessionId),
        user,
        ...(client.name && { name: client.name }),
        ip: client.remote.host,
        ...fields,
      });
    }
  }

  ephemeralsDeleted(session: SessionId, paths: Iterable<string>): void {
    const operation = "ephemeralZNodeDeletionOnSessionCloseOrExpire";
    for (const znode of paths)
      this.write({ session: hex(session), user: this.user, operation, znode, result: "success" });
  }

  server(operation: "serverStart" | "serverStop", result: "success" | "failure" | "invoked"): void {
    this.write({ user: this.user, operation, result });
  }

  /** An operator's command, which may not have been theirs to give. */
  command(user: string, ip: string, fields: Fields): void {
    this.write({ user: listItem(user), ip, ...fields });
  }

  private write(fields: Fields): void {
    this.log.info("Audit", fields);
  }
}

/** `body` is the txn's, if the request succeeded. */
function describe(request: Request, body: Reader | undefined): Fields[] {
  const result = body ? "success" : "failure";
  switch (request.op) {
    case Op.create:
    case Op.create2:
    case Op.createContainer:
    case Op.createTTL: {
      // Only the txn has a sequential node's full name.
      const znode = body?.string() ?? request.path;
      return [{ operation: "create", znode, znode_type: NODE_TYPES[request.flags] ?? String(request.flags), result }];
    }
    case Op.delete:
      return [{ operation: "delete", znode: request.path, result }];
    case Op.setData:
      return [{ operation: "setData", znode: request.path, result }];
    case Op.setACL:
      return [{ operation: "setAcl", znode: request.path, acl: request.acl.map(formatAcl).join(","), result }];
    case Op.reconfig:
      return [{ operation: "reconfig", znode: "/zookeeper/config", result }];
    case Op.multi: {
      const parts = body?.vector((reader) => ({ op: reader.int(), body: new Reader(reader.buffer() ?? undefined) }));
      if (!parts || parts.some(({ op }) => op === Op.error))
        return [{ operation: "multiOperation", result: "failure" }];
      return request.parts.flatMap((part, index) => describe(part, parts[index]?.body));
    }
    default:
      return [];
  }
}

function formatAcl(entry: Acl): string {
  const letters = PERMISSIONS.filter((name) => entry.perms & Permission[name]).map((name) => name[0]);
  return `${listItem(entry.scheme)}:${listItem(withoutHash(entry).id)}:${letters.join("")}`;
}

/** Clients choose these names, so one that could pass for several is quoted. */
function listItem(name: string): string {
  return /[,"]/.test(name) ? JSON.stringify(name) : name;
}
