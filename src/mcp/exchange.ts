import type { Share } from "../core/capacity.ts";
import type { Running } from "../runtime/call/request.ts";
import type { Audience } from "../runtime/catalog/visible-catalog.ts";
import type { AdmissionControl, Quota } from "./admission-control.ts";
import { toRpcError } from "./failure.ts";
import { encodeNotification, type RpcRequest } from "./jsonrpc.ts";

/** A transport's way back to the client for one request. Messages are JSON text. */
export interface ResponseWriter {
  /** False if only the response itself can be sent. */
  readonly streams: boolean;
  /** True while the client is far behind in reading. */
  readonly hasBackpressure: boolean;
  write(message: string): void;
  /** Sends the response, if there is one. Nothing is written afterwards. */
  end(response: string | undefined, status: number): void;
}

/** What a transport knows about the sender of a request. */
export interface Peer extends Audience {
  /** The `traceparent` and `tracestate` that came beside it, if anything is observing. */
  readonly traceHeaders?: object | undefined;
}

/** The bytes that a client may be behind in reading before its outlet is congested. */
export const BACKPRESSURE_BYTES = 1024 * 1024;

/** One request and its answer. It is answered at most once, and never after the client has given up on it. */
export class Exchange {
  readonly request: RpcRequest;
  readonly share: Share;
  /** Called if the client cancels or disconnects before the answer. */
  onAbandon: ((why: string) => void) | undefined;
  /** Called once it is over, in whichever way. */
  onFinish: (() => void) | undefined;
  /** Likewise, with its response if it had one. */
  onResponse: ((response: string | undefined) => void) | undefined;
  readonly #admission: AdmissionControl;
  readonly #quota: Quota;
  #writer: ResponseWriter | undefined;

  constructor(request: RpcRequest, writer: ResponseWriter, admission: AdmissionControl, share: Share) {
    this.request = request;
    this.share = share;
    this.#writer = writer;
    this.#admission = admission;
    this.#quota = admission.quotaOf(request);
    this.#quota.add(share, request.size);
  }

  /** It has been answered, or its client has given up on it. */
  get isOver(): boolean {
    return this.#writer === undefined;
  }

  get streams(): boolean {
    return this.#writer?.streams ?? false;
  }

  /** Sends a message ahead of the response. */
  write(message: string): void {
    if (this.streams) this.#writer!.write(message);
  }

  /** Dropped for a client that is not reading, since queueing them would cost memory without bound. */
  notify(method: string, params?: object): void {
    if (this.streams && !this.#writer!.hasBackpressure) this.write(encodeNotification(method, params));
  }

  /** Answers with what `handle` gives, or with the error that it throws. If it gives nothing, it answers by itself. */
  answer(handle: () => string | Running<string> | void): void {
    try {
      const outcome = handle();
      if (typeof outcome === "string") return this.resolve(outcome);
      if (!outcome) return;
      this.onAbandon = (why) => outcome.cancel(why);
      outcome.result.then(
        (result) => this.resolve(result),
        (error: unknown) => this.reject(error),
      );
    } catch (error) {
      this.reject(error);
    }
  }

  /** `result` is JSON text, so that a list can be encoded once and sent many times. */
  resolve(result: string): void {
    const { id } = this.request;
    this.#admission.noteResult(this.request, result);
    this.finish(`{"jsonrpc":"2.0","id":${typeof id === "number" ? id : JSON.stringify(id)},"result":${result}}`, 200);
  }

  reject(thrown: unknown): void {
    const error = toRpcError(thrown, this.#admission.log);
    this.finish(error.encode(this.request.id), error.details.status ?? 200);
  }

  abandon(why: string): void {
    const { onAbandon } = this;
    if (this.finish(undefined, 200)) onAbandon?.(why);
  }

  /** Ends it with a response that is encoded already. False if it was over. */
  finish(response: string | undefined, status: number): boolean {
    const writer = this.#writer;
    if (!writer) return false;
    // The listener holds the call and its result, and a transport may hold on to the exchange.
    this.#writer = this.onAbandon = undefined;
    this.#quota.remove(this.share, this.request.size);
    writer.end(response, status);
    this.onFinish?.();
    this.onResponse?.(response);
    return true;
  }
}
