import type { Logger } from "../core/context.ts";
import type { Limits } from "../core/limits.ts";
import { unavailable, type RpcError, type RpcRequest } from "./jsonrpc.ts";

/** One kind of work in progress: how much there is, and the size of the messages that it holds on to. */
export class Tally {
  readonly #limit: number;
  readonly #byteLimit: number;
  #count = 0;
  #bytes = 0;

  constructor(limit: number, byteLimit: number) {
    this.#limit = limit;
    this.#byteLimit = byteLimit;
  }

  get isEmpty(): boolean {
    return this.#count === 0;
  }

  /** Whether there is room for one more. The first always has room, whatever its size. */
  hasRoom(bytes = 0): boolean {
    return this.isEmpty || (this.#count < this.#limit && this.#bytes + bytes <= this.#byteLimit);
  }

  add(bytes = 0): void {
    this.#count++;
    this.#bytes += bytes;
  }

  remove(bytes = 0): void {
    this.#count--;
    this.#bytes -= bytes;
  }

  /** Counts `work` until it settles, or throws a 503 and does not start it. */
  async during<Result>(work: () => Promise<Result>, bytes = 0): Promise<Result> {
    if (!this.hasRoom(bytes)) throw overloaded();
    this.add(bytes);
    try {
      return await work();
    } finally {
      this.remove(bytes);
    }
  }
}

/**
 * What a server has taken on. Past a limit more is refused at once, so that no queue grows. Each kind has its own
 * room: a server that is full of calls has to take the answers and cancellations that would end them.
 */
export class Ledger {
  /** HTTP messages that wait for `authenticate` or for their session to be read. */
  readonly arriving: Tally;
  /** Requests that have not been answered yet. */
  readonly requests: Tally;
  /** Streams of change notifications. */
  readonly streams: Tally;
  readonly log: Logger;

  constructor({ openRequests, openStreams, requestBytes }: Limits, log: Logger) {
    this.log = log;
    this.arriving = new Tally(openRequests, requestBytes);
    this.requests = new Tally(openRequests, requestBytes);
    this.streams = new Tally(openStreams, requestBytes);
  }

  tallyOf({ method }: RpcRequest): Tally {
    return method === "subscriptions/listen" ? this.streams : this.requests;
  }
}

export function overloaded(): RpcError {
  return unavailable("The server is overloaded. Try again.");
}

export function shuttingDown(): RpcError {
  return unavailable("The server is shutting down. Try again.");
}
