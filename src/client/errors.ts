import { type Code, codeName } from "../protocol/codes.ts";

/** ZooKeeper's names for its error codes, and two that only this client raises. */
export type ErrorCode = Exclude<keyof typeof Code, "Ok"> | "TooLarge" | "SessionClosed";

export interface ErrorDetails {
  readonly path?: string;
  readonly index?: number;
  /** Takes the place of the code's usual explanation. */
  readonly reason?: string;
}

const REASONS: Partial<Record<ErrorCode, string>> = {
  NoNode: "the node, or the parent it needs, does not exist",
  NodeExists: "the node already exists",
  NotEmpty: "the node has children",
  BadVersion: "the version does not match",
  NoAuth: "the ACL does not allow it",
  InvalidACL: "the ACL is not valid",
  AuthFailed: "the server refused the credentials",
  SessionClosedRequireAuth: "the server only serves clients that authenticate",
  NoChildrenForEphemerals: "an ephemeral node cannot have children",
  NotReadOnly: "the server is cut off from its quorum and only serves reads",
  QuotaExceeded: "a hard quota would be exceeded",
  Unimplemented: "the server does not offer this operation; TTL nodes need extendedTypesEnabled",
  ReconfigDisabled: "the server needs reconfigEnabled=true",
  SessionExpired: "the session has expired",
  SessionClosed: "the client was closed",
};

/** Every failure of an operation. The codes that programs often handle also have a subclass. */
export class ZooKeeperError extends Error {
  override readonly name: string = this.constructor.name;
  readonly code: ErrorCode;
  readonly path: string | undefined;
  /** Which operation of a multi failed. */
  readonly index: number | undefined;
  /** The message without the code and the path. */
  readonly reason: string | undefined;

  constructor(code: ErrorCode, { path, index, reason = REASONS[code] }: ErrorDetails = {}) {
    super(`${code}${path === undefined ? "" : ` at ${path}`}${reason === undefined ? "" : `: ${reason}`}`);
    this.code = code;
    this.path = path;
    this.index = index;
    this.reason = reason;
  }
}

export class NoNodeError extends ZooKeeperError {
  declare readonly code: "NoNode";
}

export class NodeExistsError extends ZooKeeperError {
  declare readonly code: "NodeExists";
}

export class NotEmptyError extends ZooKeeperError {
  declare readonly code: "NotEmpty";
}

export class BadVersionError extends ZooKeeperError {
  declare readonly code: "BadVersion";
}

export class NoAuthError extends ZooKeeperError {
  declare readonly code: "NoAuth";
}

/** A write that fails with this may or may not have been applied. */
export class ConnectionLossError extends ZooKeeperError {
  declare readonly code: "ConnectionLoss";
}

export class SessionExpiredError extends ZooKeeperError {
  declare readonly code: "SessionExpired";
}

const CLASSES: Partial<Record<ErrorCode, typeof ZooKeeperError>> = {
  NoNode: NoNodeError,
  NodeExists: NodeExistsError,
  NotEmpty: NotEmptyError,
  BadVersion: BadVersionError,
  NoAuth: NoAuthError,
  ConnectionLoss: ConnectionLossError,
  SessionExpired: SessionExpiredError,
};

export function errorOf(code: ErrorCode, details?: ErrorDetails): ZooKeeperError {
  return new (CLASSES[code] ?? ZooKeeperError)(code, details);
}

export function errorCodeOf(wireCode: number): ErrorCode {
  return codeName(wireCode) as ErrorCode;
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is ZooKeeperError {
  return error instanceof ZooKeeperError && codes.includes(error.code);
}

/** For `catch`: turns the given failures into undefined. */
export function ignoring(...codes: ErrorCode[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, ...codes)) throw error;
    return undefined;
  };
}

/** Whether work failed only because the signal aborted. Node's own calls give the signal's reason as a `cause`. */
export function isInterruption(error: unknown, signal: AbortSignal): boolean {
  const causes = [error, (error as Error | undefined)?.cause];
  const isOfSession = (cause: unknown) => hasCode(cause, "ConnectionLoss", "SessionExpired", "SessionClosed");
  const isOfFence = (cause: unknown) => hasCode(cause, "NoNode") && cause.path === signal.reason?.path;
  return signal.aborted && causes.some((cause) => cause === signal.reason || isOfSession(cause) || isOfFence(cause));
}

/** Why a session is over. */
export interface Ending {
  readonly code: ErrorCode;
  readonly reason?: string;
}
