import { fitsFairShare, type Share } from "../core/capacity.ts";
import type { Limits } from "../core/limits.ts";
import type { Logger } from "../core/log.ts";
import { NOTABLE_BYTES, BufferBudget } from "./buffer-budget.ts";
import { unavailable, type RpcError, type RpcRequest } from "./jsonrpc.ts";

/** Up to this many callers are remembered while they hold nothing, so that a steady caller costs no allocation. */
const IDLE_SHARES = 1000;

interface Load {
  count: number;
  bytes: number;
}

/** One kind of work in progress: how much there is, and the size of the messages that it holds on to, by caller. */
export class Quota {
  readonly #limit: number;
  readonly #byteLimit: number;
  readonly #shares = new Map<string, Load>();
  /**
   * What counts against the limits. No caller counts for more than half of either, so that work which cannot be refused,
   * such as a call that goes on after a question, does not take the room of the others.
   */
  readonly #total: Load = { count: 0, bytes: 0 };

  constructor(limit: number, byteLimit: number) {
    this.#limit = limit;
    this.#byteLimit = byteLimit;
  }

  get isEmpty(): boolean {
    return this.#total.count === 0;
  }

  /** Whether there is room for one more. The first always has room, whatever its size. */
  hasRoom(share: Share, bytes = 0): boolean {
    if (this.isEmpty) return true;
    const own = share === undefined ? undefined : this.#shares.get(share);
    return (
      fitsFairShare(this.#limit, { total: this.#total.count, own: own?.count }) &&
      fitsFairShare(this.#byteLimit, { total: this.#total.bytes, own: own?.bytes }, bytes)
    );
  }

  /** Whether the caller holds more bytes than the whole limit. */
  isOverdrawn(share: Share): boolean {
    const load = share === undefined ? this.#total : this.#shares.get(share);
    return load !== undefined && load.bytes > this.#byteLimit;
  }

  add(share: Share, bytes = 0): void {
    this.#change(share, 1, bytes);
  }

  /** For bytes that belong to no one piece of work. They are negative when they are let go. */
  adjust(share: Share, bytes: number): void {
    this.#change(share, 0, bytes);
  }

  remove(share: Share, bytes = 0): void {
    this.#change(share, -1, -bytes);
  }

  #change(share: Share, count: number, bytes: number): void {
    const total = this.#total;
    if (share === undefined) {
      total.count += count;
      total.bytes += bytes;
      return;
    }
    const own = this.#loadOf(share);
    total.count += upToHalf(own.count + count, this.#limit) - upToHalf(own.count, this.#limit);
    total.bytes += upToHalf(own.bytes + bytes, this.#byteLimit) - upToHalf(own.bytes, this.#byteLimit);
    own.count += count;
    own.bytes += bytes;
    if (own.count === 0 && own.bytes === 0 && this.#shares.size > IDLE_SHARES) this.#shares.delete(share);
  }

  #loadOf(share: string): Load {
    const known = this.#shares.get(share);
    if (known) return known;
    const load = { count: 0, bytes: 0 };
    this.#shares.set(share, load);
    return load;
  }
}

function upToHalf(amount: number, limit: number): number {
  return Math.min(amount, Math.ceil(limit / 2));
}

/**
 * What a server has taken on. Past a limit more is refused at once, so that no queue grows. Each kind has its own
 * room: a server that is full of calls has to take the answers and cancellations that would end them.
 */
export class AdmissionControl {
  /** Requests that have not been answered yet. */
  readonly requests: Quota;
  /** Streams of change notifications. */
  readonly streams: Quota;
  readonly bufferBudget: BufferBudget;
  readonly log: Logger;
  /** The kinds of request that have had a large result. Only these need wait while clients are behind in reading. */
  readonly #bulky = new Set<string>();

  constructor(limits: Limits, log: Logger) {
    this.log = log;
    this.requests = new Quota(limits.openRequests, limits.requestBytes);
    this.streams = new Quota(limits.openStreams, limits.requestBytes);
    this.bufferBudget = new BufferBudget(limits, log);
  }

  hasRoomFor(request: RpcRequest, share: Share): boolean {
    if (!this.quotaOf(request).hasRoom(share, request.size)) return false;
    return this.bufferBudget.makeRoom(share) || !this.#bulky.has(kindOf(request));
  }

  noteResult(request: RpcRequest, result: string): void {
    if (result.length > NOTABLE_BYTES) this.#bulky.add(kindOf(request));
  }

  quotaOf({ method }: RpcRequest): Quota {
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
