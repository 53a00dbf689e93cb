/// <reference types="node" preserve="true" />

export { Permission } from "../protocol/codes.ts";
export type { Acl, Stat } from "../protocol/records.ts";
export { acl } from "./acl.ts";
export type { Client } from "./client.ts";
export { type ConnectOptions, connect, keepSession } from "./connect.ts";
export type { Diagnostics } from "./diagnostics.ts";
export {
  BadVersionError,
  ConnectionLossError,
  type ErrorCode,
  NoAuthError,
  NodeExistsError,
  NoNodeError,
  NotEmptyError,
  SessionExpiredError,
  ZooKeeperError,
} from "./errors.ts";
export { isNullData } from "./operations.ts";
export type { Credentials } from "./renewal.ts";
export type {
  ChangeEvent,
  CreateOptions,
  NodeData,
  ReadOperation,
  SessionState,
  StateChange,
  Subscription,
  WatchEvent,
  WriteOperation,
} from "./types.ts";
