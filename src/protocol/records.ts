/** Records that requests, replies and txns share. */

import type { SessionId, Zxid } from "../base/zxid.ts";
import type { Reader, Writer } from "./jute.ts";

export interface Identity {
  readonly scheme: string;
  readonly id: string;
}

export interface Acl extends Identity {
  readonly perms: number;
}

export interface Stat {
  readonly czxid: Zxid;
  readonly mzxid: Zxid;
  readonly ctime: number;
  readonly mtime: number;
  readonly version: number;
  readonly cversion: number;
  readonly aversion: number;
  readonly ephemeralOwner: SessionId;
  readonly dataLength: number;
  readonly numChildren: number;
  readonly pzxid: Zxid;
}

export function readString(reader: Reader): string {
  return reader.string();
}

export function writeString(writer: Writer, value: string): void {
  writer.string(value);
}

export function readIdentity(reader: Reader): Identity {
  return { scheme: reader.string(), id: reader.string() };
}

export function writeIdentity(writer: Writer, identity: Identity): void {
  writer.string(identity.scheme).string(identity.id);
}

export function readAcl(reader: Reader): Acl {
  return { perms: reader.int(), scheme: reader.string(), id: reader.string() };
}

export function writeAcl(writer: Writer, acl: Acl): void {
  writeIdentity(writer.int(acl.perms), acl);
}

export function readStat(reader: Reader): Stat {
  return {
    czxid: reader.long(),
    mzxid: reader.long(),
    ctime: reader.longNumber(),
    mtime: reader.longNumber(),
    version: reader.int(),
    cversion: reader.int(),
    aversion: reader.int(),
    ephemeralOwner: reader.long(),
    dataLength: reader.int(),
    numChildren: reader.int(),
    pzxid: reader.long(),
  };
}
