import type { Clock } from "../base/ports.ts";
import { Code, Op, opName } from "../protocol/codes.ts";
import type { Reader } from "../protocol/jute.ts";
import { Outbox } from "../protocol/outbox.ts";
import type { Request, WatchableRequest } from "../protocol/requests.ts";
import { giveBack } from "../protocol/spares.ts";
import { onAbort } from "./abort.ts";
import type { Chroot } from "./chroot.ts";
import { calls, timed } from "./diagnostics.ts";
import { type ErrorCode, errorCodeOf, errorOf, hasCode, ZooKeeperError } from "./errors.ts";
import { EventStream } from "./event-stream.ts";
import { type Call, encodeRequest } from "./link.ts";
import type { Session } from "./session.ts";
import type { ChangeEvent, ReadOptions, Subscription, WatchEvent, WatchOptions } from "./types.ts";
import { ADD_WATCH_MODES, type Subscriber } from "./watch-table.ts";
import { isWrite } from "./writes-in-doubt.ts";

/** A read that loses this many connections in a row may be what breaks them. */
const READ_RETRIES = 10;
const XID_BYTES = 4;

/** Runs as the reply arrives, before any later event. It is only given a failure if that is `exists` finding no node. */
type Decode<T> = (body: Reader, found: boolean) => T;

type Extras = Pick<Call, "onOvertaken" | "czxidCheck">;

/** Puts promises, abort signals and watch listeners on a session's callbacks. */
export class Caller {
  constructor(
    private readonly session: Session,
    private readonly chroot: Chroot,
    readonly maxRequestBytes: number,
    private readonly clock: Clock,
  ) {}

  /** `path` is the caller's own, for errors. */
  call<T>(
    request: Request,
    path: string | undefined,
    signal: AbortSignal | undefined,
    decode: Decode<T>,
    extras?: Extras,
  ): Promise<T> {
    if (!calls.hasSubscribers) return this.send(request, path, signal, decode, extras);
    const { session } = this;
    return timed(
      this.clock,
      () => this.send(request, path, signal, decode, extras),
      (outcome) =>
        calls.publish({ sessionId: session.id, op: opName(request.op), path, server: session.lastServer, ...outcome }),
    );
  }

  private async send<T>(
    request: Request,
    path: string | undefined,
    signal: AbortSignal | undefined,
    decode: Decode<T>,
    { onOvertaken, czxidCheck }: Extras = {},
  ): Promise<T> {
    signal?.throwIfAborted();
    const memory = new Outbox();
    const bytes = encodeRequest(request, memory);
    const size = XID_BYTES + bytes.length + (czxidCheck?.length ?? 0);
    if (size > this.maxRequestBytes) {
      const reason = `the request has ${size} bytes and the limit is ${this.maxRequestBytes} (maxRequestBytes here, jute.maxbuffer on the servers)`;
      throw errorOf("TooLarge", { path, reason });
    }
    const { oversize } = this.session;
    const refusal = oversize.refusal(bytes.length);
    if (refusal) throw errorOf("TooLarge", { path, reason: refusal });
    let stopListening: (() => void) | undefined;
    try {
      const result = await new Promise<T>((resolve, reject) => {
        const fail = (code: ErrorCode, reason = this.chroot.explain(code)) => reject(errorOf(code, { path, reason }));
        const call: Call = {
          bytes,
          czxidCheck,
          retries: isWrite(request.op) ? 0 : READ_RETRIES,
          onReply(code, body) {
            oversize.noteAnswer(bytes.length);
            const missing = code === Code.NoNode && request.op === Op.exists;
            if (code !== Code.Ok && !missing) return fail(errorCodeOf(code));
            const value = decode(body, !missing);
            // A multi has its failure in the body of a reply that says Ok.
            if (value instanceof ZooKeeperError) reject(value);
            else resolve(value);
          },
          onFailure: fail,
          onOvertaken,
        };
        stopListening =
          signal &&
          onAbort(signal, () => {
            call.abandoned = true;
            reject(signal.reason);
          });
        this.session.submit(call);
      });
      // A call that has failed may only have been aborted, and still be sent or read.
      giveBack(memory);
      return result;
    } catch (error) {
      // The error was made in a socket callback. Taken here, the stack leads to the code that awaits the call.
      if (error instanceof ZooKeeperError) Error.captureStackTrace(error);
      throw error;
    } finally {
      stopListening?.();
    }
  }

  /** A read that may set a one-time watch. */
  read<T>(
    op: WatchableRequest["op"],
    chroot: Chroot,
    path: string,
    options: ReadOptions,
    decode: Decode<T>,
  ): Promise<T> {
    const { onChange, signal } = options;
    const request = { op, path: chroot.toServer(path), watch: onChange !== undefined };
    if (!onChange) return this.call(request, path, signal, decode);

    const { watches } = this.session;
    const stopListening = onAbort(signal, () => watches.cancel(subscriber));
    const fire = (event: ChangeEvent) => {
      stopListening();
      queueMicrotask(() => signal?.aborted || onChange(event));
    };
    const subscriber: Subscriber = {
      path: request.path,
      kind: undefined,
      onEvent: (event) => fire({ ...event, path }),
      onEnd: () => fire({ type: "ended", path }),
    };
    const result = this.subscribe(subscriber, request, path, signal, stopListening, (body, found) => {
      const value = decode(body, found);
      subscriber.kind = !found ? "exist" : op === Op.exists || op === Op.getData ? "data" : "child";
      return value;
    });
    watches.renewLasting(request.path);
    return result;
  }

  watch(chroot: Chroot, path: string, options: WatchOptions): Promise<Subscription<WatchEvent>> {
    const { recursive, afterZxid, signal } = options;
    if (afterZxid !== undefined && (typeof afterZxid !== "bigint" || afterZxid !== BigInt.asUintN(63, afterZxid))) {
      throw errorOf("BadArguments", { path, reason: "afterZxid must be a zxid: a bigint from 0" });
    }
    const kind = recursive ? "recursive" : "persistent";
    const request = { op: Op.addWatch, path: chroot.toServer(path), mode: ADD_WATCH_MODES[kind] };
    const resync = { type: "resync", path } as const;
    const stopListening = onAbort(signal, () => events.abort(signal?.reason));
    const events = new EventStream<WatchEvent>(resync, () => {
      stopListening();
      this.session.watches.cancel(subscriber);
    });
    const subscriber: Subscriber = {
      path: request.path,
      kind: undefined,
      onEvent: (event) => events.push({ ...event, path: chroot.toClient(event.path) }),
      lasting: kind,
      afterZxid,
      onGap: () => events.push(resync),
      onOvertaken(zxid) {
        if (zxid !== undefined) subscriber.afterZxid ??= zxid;
        else if (subscriber.afterZxid === undefined) events.push(resync);
      },
      onEnd(ending) {
        const error = ending && errorOf(ending.code, { path, reason: ending.reason });
        events.end(!error || hasCode(error, "SessionClosed") ? undefined : { error });
      },
    };
    return this.subscribe(subscriber, request, path, signal, stopListening, () => {
      subscriber.kind = kind;
      this.session.watches.begin(subscriber);
      return events;
    });
  }

  private async subscribe<T>(
    subscriber: Subscriber,
    request: Request,
    path: string,
    signal: AbortSignal | undefined,
    onFailure: () => void,
    decode: Decode<T>,
  ): Promise<T> {
    const { session } = this;
    session.watches.add(subscriber);
    const confirm: Decode<T> = (body, found) => {
      const value = decode(body, found);
      // `close` was called while the request was on its way.
      if (session.ending) subscriber.onEnd(session.ending);
      return value;
    };
    try {
      // A session that is stopping may still take calls, but none that waits for an event.
      if (session.ending) throw errorOf(session.ending.code, { path, reason: session.ending.reason });
      return await this.call(request, path, signal, confirm, { onOvertaken: subscriber.onOvertaken });
    } catch (error) {
      session.watches.forget(subscriber);
      onFailure();
      throw error;
    }
  }
}
