import type { Limits } from "../core/limits.ts";
import type { Logger } from "../core/log.ts";
import { unavailable, type RpcError, type RpcRequest } from "./jsonrpc.ts";
import { NOTABLE_BYTES, Transfers } from "./transfers.ts";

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

  /** For bytes that belong to no one piece of work. They are negative when they are let go. */
  adjust(bytes: number): void {
    this.#bytes += bytes;
  }

  remove(bytes = 0): void {
    this.#count--;
    this.#bytes -= bytes;
  }
}

/**
 * What a server has taken on. Past a limit more is refused at once, so that no queue grows. Each kind has its own
 * room: a server that is full of calls has to take the answers and cancellations that would end them.
 */
export class Ledger {
  /** Requests that have not been answered yet. */
  readonly requests: Tally;
  /** Streams of change notifications. */
  readonly streams: Tally;
  readonly transfers: Transfers;
  readonly log: Logger;
  /** The kinds of request that have had a large result. Only these need wait while clients are behind in reading. */
  readonly #bulky = new Set<string>();

  constructor(limits: Limits, log: Logger) {
    this.log = log;
    this.requests = new Tally(limits.openRequests, limits.requestBytes);
    this.streams = new Tally(limits.openStreams, limits.requestBytes);
    this.transfers = new Transfers(limits, log);
  }

  hasRoomFor(request: RpcRequest): boolean {
    if (!this.tallyOf(request).hasRoom(request.size)) return false;
    return this.transfers.makeRoom() || !this.#bulky.has(kindOf(request));
  }

  noteResult(request: RpcRequest, result: string): void {
    if (result.length > NOTABLE_BYTES) this.#bulky.add(kindOf(request));
  }

  tallyOf({ method }: RpcRequest): Tally {
    return method === "subscriptions/listen" ? this.streams : this.requests;
  }
}

function kindOf({ method, params: { name } }: RpcRequest): string {
  return method === "tools/call" && typeof name === "string" ? `${method} ${name}` : method;
}

export function overloaded(): RpcError {
  return unavailable("The server is overloaded. Try again.");
}

export function shuttingDown(): RpcError {
  return unavailable("The server is shutting down. Try again.");
}
