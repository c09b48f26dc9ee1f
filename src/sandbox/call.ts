import { asDelay } from "../core/async.ts";
import { fitsFairShare, type Share } from "../core/capacity.ts";
import { callLimits, CpuBudget, limitMessages, type ActionLimits } from "./limits.ts";
import type { Pool, PooledCall } from "./pool.ts";
import {
  ScriptError,
  type FetchReply,
  type PendingFetch,
  type ScriptActivity,
  type Turn,
  type TurnResult,
  type WorkerMessage,
} from "./protocol.ts";

export interface CallHost {
  /** Sends a request. It never rejects, because a failure is a reply too. */
  fetch(message: PendingFetch, signal: AbortSignal): Promise<FetchReply>;
  report(report: ScriptActivity): void;
}

/** How long past its CPU time a turn may go before its thread is stopped. The engine cannot interrupt a built-in. */
const CPU_GRACE_MS = 1000;
/** A call waits for its first turn as long as it may run, but a short timeout must leave a thread time to start. */
const MIN_QUEUE_TIME_MS = 30_000;
const STUCK = "The action waits for a promise that never settles.";

/** The event loop of one call. It runs on the main thread, so that no script can hold up another's clocks. */
export class Call implements PooledCall {
  /** Resolves to the script's result, as JSON. */
  readonly result: Promise<string>;
  readonly #pool: Pool;
  readonly #limits: ActionLimits;
  readonly #host: CallHost;
  readonly #unsent: PendingFetch[] = [];
  readonly #replies: FetchReply[] = [];
  #first: Turn | undefined;
  #state: "ready" | "running" | "waiting" | "ended" = "waiting";
  #deadline: NodeJS.Timeout;
  #cpuLeft: number;
  #openFetches = 0;
  #fetches: AbortController | undefined;
  /** During a turn, this timer stops a runaway script. Between turns, it is the script's next timer. */
  #timer: NodeJS.Timeout | undefined;
  #resolve!: (json: string) => void;
  #reject!: (error: unknown) => void;

  constructor(first: Turn, pool: Pool, limits: ActionLimits, host: CallHost) {
    this.#first = first;
    this.#pool = pool;
    this.#limits = limits;
    this.#host = host;
    this.#cpuLeft = limits.cpuLimit;
    this.result = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    const queueTime = Math.max(limits.timeout, MIN_QUEUE_TIME_MS);
    const busy = `The sandbox is busy: the action waited ${queueTime / 1000} s, and was not run.`;
    this.#deadline = setTimeout(() => this.fail(new Error(busy)), asDelay(queueTime));
  }

  begin(): void {
    this.#wake();
  }

  takeTurn(): Turn {
    if (this.#first) this.#startClock();
    const replies = this.#replies.splice(0);
    const turn = this.#first ?? { kind: "resume", replies };
    this.#first = undefined;
    this.#state = "running";
    this.#stopWhenSpent(new CpuBudget(this.#cpuLeft + CPU_GRACE_MS));
    this.#openFetches -= replies.length;
    this.#sendFetches();
    return turn;
  }

  onMessage(message: WorkerMessage): void {
    if (message.kind === "returned" || message.kind === "failed") return this.onTurnEnd(message);
    if (message.kind !== "fetch") return this.#host.report(message);
    this.#unsent.push(message);
    this.#sendFetches();
  }

  onTurnEnd(result: TurnResult): void {
    if (result.kind === "failed") return this.fail(new ScriptError(result.message));
    if (result.kind === "returned") return this.#end(() => this.#resolve(result.json));
    this.#state = "waiting";
    this.#cpuLeft = result.cpuLeft;
    clearTimeout(this.#timer);
    if (this.#replies.length > 0) this.#wake();
    else if (result.wakeIn !== undefined) this.#after(result.wakeIn, () => this.#wake());
    else if (this.#openFetches === 0) this.fail(new ScriptError(result.rejection ?? STUCK));
  }

  fail(error: unknown): void {
    this.#end(() => this.#reject(error));
  }

  /** Starts the timeout only at the first turn, so that time in the queue does not count. */
  #startClock(): void {
    clearTimeout(this.#deadline);
    const expire = (): void => this.fail(new ScriptError(`${limitMessages.time(this.#limits)}.`));
    this.#deadline = setTimeout(expire, asDelay(this.#limits.timeout));
  }

  #stopWhenSpent(budget: CpuBudget): void {
    const { left } = budget;
    if (left > 0) this.#after(left, () => this.#stopWhenSpent(budget));
    else this.fail(new ScriptError(`${limitMessages.cpu(this.#limits)}.`));
  }

  #sendFetches(): void {
    while (this.#openFetches < callLimits.openFetches && this.#unsent.length > 0) {
      this.#openFetches++;
      this.#fetches ??= new AbortController();
      void this.#host.fetch(this.#unsent.shift()!, this.#fetches.signal).then((reply) => {
        this.#replies.push(reply);
        this.#wake();
      });
    }
  }

  #wake(): void {
    if (this.#state !== "waiting") return;
    this.#state = "ready";
    this.#pool.schedule(this);
  }

  #after(milliseconds: number, act: () => void): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(act, asDelay(Math.ceil(milliseconds)));
  }

  #end(settle: () => void): void {
    if (this.#state === "ended") return;
    this.#state = "ended";
    clearTimeout(this.#deadline);
    clearTimeout(this.#timer);
    this.#fetches?.abort(new Error("The call has ended."));
    this.#pool.release(this);
    settle();
  }
}

/** Starts calls as there is room for them. A caller gets a fair share of the running calls, and of the waiting ones. */
export class CallQueue<Call extends { begin(): void }> {
  readonly #limits: ActionLimits;
  readonly #running = new CallsByShare<Call>();
  readonly #waiting = new CallsByShare<Call>();

  constructor(limits: ActionLimits) {
    this.#limits = limits;
  }

  get calls(): Call[] {
    return [this.#waiting, this.#running].flatMap(({ groups }) => [...groups.values()].flatMap((calls) => [...calls]));
  }

  /** Throws if a call of this caller could neither start nor wait. */
  checkCapacity(share: Share): void {
    const { maxConcurrent, maxQueued } = this.#limits;
    if (this.#running.hasRoom(share, maxConcurrent) || this.#waiting.hasRoom(share, maxQueued)) return;
    const load = `${this.#running.size} calls are running and ${this.#waiting.size} are waiting`;
    const yours = this.#waiting.size < maxQueued ? ", and you have used your share" : "";
    throw new Error(`The sandbox is busy: ${load}${yours}. The action was not run; try again later.`);
  }

  add(call: Call, share: Share): void {
    this.#waiting.add(call, share);
    this.#startCalls();
  }

  remove(call: Call, share: Share): void {
    this.#waiting.delete(call, share);
    this.#running.delete(call, share);
    this.#startCalls();
  }

  /** Starts calls round-robin: a caller whose call starts moves to the end, where this loop reaches it again. */
  #startCalls(): void {
    const { groups } = this.#waiting;
    for (const [share, calls] of groups) {
      if (!this.#running.hasRoom(share, this.#limits.maxConcurrent)) continue;
      const call = calls.values().next().value!;
      this.#waiting.delete(call, share);
      groups.delete(share);
      if (calls.size > 0) groups.set(share, calls);
      this.#running.add(call, share);
      call.begin();
    }
  }
}

class CallsByShare<Call> {
  /** No group is empty. */
  readonly groups = new Map<Share, Set<Call>>();
  size = 0;

  hasRoom(share: Share, limit: number): boolean {
    const own = share === undefined ? undefined : (this.groups.get(share)?.size ?? 0);
    return fitsFairShare(limit, { total: this.size, own });
  }

  add(call: Call, share: Share): void {
    const calls = this.groups.get(share) ?? new Set();
    this.groups.set(share, calls.add(call));
    this.size++;
  }

  delete(call: Call, share: Share): void {
    const calls = this.groups.get(share);
    if (!calls?.has(call)) return;
    calls.delete(call);
    if (calls.size === 0) this.groups.delete(share);
    this.size--;
  }
}
