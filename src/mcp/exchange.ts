import { Cancellation, type CancelReason } from "../core/cancellation.ts";
import { Quota, type Share } from "../core/capacity.ts";
import type { MaybePromise } from "../core/infer.ts";
import type { ResolvedLimits } from "../core/limits.ts";
import type { Logger } from "../core/log.ts";
import { BufferBudget, TRACKED_BYTES } from "./buffer-budget.ts";
import { encodeNotification, encodeResponse, toRpcError, type RpcError, type RpcRequest } from "./jsonrpc.ts";

/** A transport's way back to the client for one request. Messages are JSON text. */
export interface ResponseWriter {
  /** Whether messages can be sent ahead of the response. */
  readonly streams: boolean;
  /** Whether the client is far behind in reading. */
  readonly hasBackpressure: boolean;
  write(message: string): void;
  /** Sends the response, if there is one. Nothing is written afterwards. */
  end(response: string | undefined, status: number, challenge?: string): void;
}

/** A writer has backpressure once its client is this many bytes behind in reading. */
export const BACKPRESSURE_BYTES: number = 1024 * 1024;

const DETACHED: ResponseWriter = { streams: false, hasBackpressure: false, write() {}, end() {} };

/** How a request ended. It has neither member if its client gave up on it. */
export interface Outcome {
  readonly result?: object;
  readonly error?: RpcError;
}

/** One request and its response. It is answered at most once, and never after the client has given up on it. */
export class Exchange {
  readonly request: RpcRequest;
  readonly share: Share;
  /** It is cancelled if the client gives up on the request before the response. */
  readonly cancellation = new Cancellation();
  readonly #admission: AdmissionControl;
  readonly #finishListeners: ((outcome: Outcome) => void)[] = [];
  #writer: ResponseWriter | undefined;

  constructor(request: RpcRequest, writer: ResponseWriter, admission: AdmissionControl, share: Share) {
    this.request = request;
    this.share = share;
    this.#writer = writer;
    this.#admission = admission;
    admission.quotaOf(request).add(share, request.size);
  }

  /** Whether it has been answered, or its client has given up on it. */
  get isOver(): boolean {
    return this.#writer === undefined;
  }

  /** Whether messages can be sent ahead of the response. */
  get streams(): boolean {
    return this.#writer?.streams ?? false;
  }

  /** Sends a message ahead of the response. */
  write(message: string): void {
    if (this.streams) this.#writer!.write(message);
  }

  /** Sends a notification, unless the client is not reading. Queueing them would cost memory without bound. */
  notify(method: string, params?: object): void {
    if (this.streams && !this.#writer!.hasBackpressure) this.write(encodeNotification(method, params));
  }

  onFinish(listener: (outcome: Outcome) => void): void {
    this.#finishListeners.push(listener);
  }

  /** Answers with what `handle` returns or throws. This is the one place where a result becomes JSON text. */
  async respond(handle: () => MaybePromise<object>): Promise<void> {
    try {
      const result = await handle();
      const response = encodeResponse(this.request.id, result);
      this.#admission.noteResponse(this.request, response);
      this.#finish({ result }, response, 200);
    } catch (thrown) {
      const error = toRpcError(thrown, this.#admission.log);
      this.#finish({ error }, error.encode(this.request.id), error.details.status ?? 200);
    }
  }

  /** Ends the exchange without a response, and cancels its work. */
  abandon(reason: CancelReason): void {
    if (this.isOver) return;
    this.#finish({}, undefined, 200);
    this.cancellation.cancel(reason);
  }

  /** Notes that the client has disconnected. The work goes on, and counts against the limits until it ends. */
  detach(): void {
    const writer = this.#writer;
    if (!writer) return;
    this.#writer = DETACHED;
    writer.end(undefined, 200);
  }

  get isDetached(): boolean {
    return this.#writer === DETACHED;
  }

  #finish(outcome: Outcome, response: string | undefined, status: number): void {
    const writer = this.#writer;
    if (!writer) return;
    this.#writer = undefined;
    this.#admission.quotaOf(this.request).remove(this.share, this.request.size);
    writer.end(response, status, outcome.error?.details.challenge);
    for (const listener of this.#finishListeners) listener(outcome);
  }
}

/**
 * Counts the work that a server has accepted. Past a limit more is refused at once, so that no queue grows. Each kind
 * has its own quota, since a server that is full of calls must still take the answers and cancellations that end them.
 */
export class AdmissionControl {
  /** Requests that have not been answered yet. */
  readonly requests: Quota;
  /** Streams of change notifications. */
  readonly streams: Quota;
  readonly bufferBudget: BufferBudget;
  readonly log: Logger;
  /** The kinds of request that have had a large result. Only these are refused while clients are behind in reading. */
  readonly #largeResultKinds = new Set<string>();

  constructor(limits: ResolvedLimits, log: Logger) {
    this.log = log;
    this.requests = new Quota(limits.openRequests, limits.requestBytes);
    this.streams = new Quota(limits.openStreams, limits.requestBytes);
    this.bufferBudget = new BufferBudget(limits, log);
  }

  hasRoomFor(request: RpcRequest, share: Share): boolean {
    if (!this.quotaOf(request).hasRoom(share, request.size)) return false;
    return (
      this.#largeResultKinds.size === 0 ||
      this.bufferBudget.makeRoom(share) ||
      !this.#largeResultKinds.has(kindOf(request))
    );
  }

  noteResponse(request: RpcRequest, response: string): void {
    if (response.length > TRACKED_BYTES) this.#largeResultKinds.add(kindOf(request));
  }

  quotaOf({ method }: RpcRequest): Quota {
    return method === "subscriptions/listen" ? this.streams : this.requests;
  }
}

function kindOf({ method, params: { name } }: RpcRequest): string {
  return method === "tools/call" && typeof name === "string" ? `${method} ${name}` : method;
}
