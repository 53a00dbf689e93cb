import { Code, Op } from "../../protocol/codes.ts";
import type { Writer } from "../../protocol/jute.ts";
import type { Request } from "../../protocol/requests.ts";
import type { ClientAuth } from "../auth/client-auth.ts";
import type { Replies } from "./replies.ts";

/** Answers addAuth or a step of SASL. False if the client is refused, and its connection must close. */
export function authenticate(
  auth: ClientAuth,
  xid: number,
  request: Request | undefined,
  replies: Replies,
  out: Writer,
): boolean {
  const start = replies.begin(xid, 0n);
  if (request?.op === Op.sasl) {
    const { code, token, close } = auth.saslStep(request.token);
    out.buffer(token);
    replies.end(start, code);
    return !close;
  }
  const isAccepted = request?.op === Op.auth && auth.add(request.scheme, request.credential);
  replies.end(start, isAccepted ? Code.Ok : Code.AuthFailed);
  // A client that named another ensemble hears nothing, so that it tries another server.
  if (!isAccepted && request?.op === Op.auth && auth.isForAnotherEnsemble(request.scheme)) out.length = start;
  return isAccepted;
}
