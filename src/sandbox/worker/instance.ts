import { randomInt } from "node:crypto";
import { QuickJS, type JSValueHandle, type QuickJSOptions } from "quickjs-wasi";
import { messageOf } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import type { Entries } from "../guest/core.ts";
import type { HostCalls } from "../guest/host.ts";
import { callLimits, CpuBudget, limitMessages } from "../limits.ts";
import type { CallResult, CallUsage, FetchReply, ParkedCall, TurnResult } from "../protocol.ts";
import { bridge, collate } from "./bridge.ts";
import { guestCode, runner } from "./engine.ts";
import { describeFailure, Rejections, type Thrown } from "./failure.ts";
import { concealReply, fitResult, servicesFor, type WorkerContext } from "./services.ts";

/** WASI's id for the wall clock. */
const REAL_TIME = 0;
/** What the engine gives for a string that it has no room to copy. */
const OUT_OF_MEMORY_STRING = "<null>";

/** One call's engine, with its limits. It is never used again after the call, so nothing in it is freed one by one. */
export class Instance {
  readonly #worker: WorkerContext;
  readonly #file: string;
  readonly #usage: CallUsage;
  readonly #calls: HostCalls;
  #vm!: QuickJS;
  #memory!: { buffer: ArrayBuffer };
  #entries!: JSValueHandle;
  /** The CPU time that is left for this turn. It is undefined before the first turn. */
  #budget: CpuBudget | undefined;
  #isInterrupted = false;
  #result: CallResult | undefined;
  readonly #rejections = new Rejections();

  private constructor(worker: WorkerContext, file: string, usage: CallUsage) {
    this.#worker = worker;
    this.#file = file;
    this.#usage = usage;
    this.#calls = {
      ...bridge,
      ...servicesFor(worker, usage, (reason) => this.#stop(reason)),
      finish: (result, isTrimmed) =>
        void (this.#result = { kind: "returned", json: fitResult(result, isTrimmed, worker.secrets) }),
      fail: (message, stack) => void this.#fail(message, stack),
    };
  }

  static async create(worker: WorkerContext, file: string): Promise<Instance> {
    const usage = { cpuLeft: worker.limits.cpuLimit, fetches: 0, fetchText: 0, secretReads: 0, logs: 0, logText: 0 };
    const instance = new Instance(worker, file, usage);
    const vm = await QuickJS.create(instance.#options());
    instance.#vm = vm;
    const functions = instance.#hostFunctions().map(([name, callback]) => vm.newFunction(name, callback));
    instance.#entries = vm.callFunction(vm.evalBytecode(guestCode.get("core")!), vm.undefined, ...functions);
    return instance;
  }

  static async restore(worker: WorkerContext, { snapshot, entries, file, usage }: ParkedCall): Promise<Instance> {
    const instance = new Instance(worker, file, usage);
    const vm = await QuickJS.restore(snapshot, instance.#options());
    instance.#vm = vm;
    for (const [name, callback] of instance.#hostFunctions()) vm.registerHostCallback(name, callback);
    instance.#entries = vm.importHandle(entries);
    return instance;
  }

  get bytes(): number {
    return this.#memory.buffer.byteLength;
  }

  start(bytecode: Uint8Array, input: string): TurnResult {
    const manifest = JSON.stringify(this.#worker.manifest);
    return this.#turn(() => this.#enter("start", this.#vm.evalBytecode(bytecode), manifest, input));
  }

  resume(replies: readonly FetchReply[]): TurnResult {
    return this.#turn(() => {
      for (const reply of replies) {
        const { head, text } = concealReply(reply, this.#worker.secrets);
        this.#enter("reply", reply.id, head, text);
      }
    });
  }

  park(): ParkedCall {
    const entries = this.#vm.exportHandle(this.#entries);
    return { snapshot: this.#vm.snapshot(), entries, file: this.#file, usage: this.#usage };
  }

  /** Does `work`, then runs the timers that are due. */
  #turn(work: () => void): TurnResult {
    const began = bridge.now();
    this.#budget = new CpuBudget(this.#usage.cpuLeft);
    let due: number | undefined;
    try {
      work();
      while (!this.#isOver()) {
        due = this.#enter("tick", began);
        if (due !== -1) break;
      }
    } catch (error) {
      const message = this.#isInterrupted ? limitMessages.cpu(this.#worker.limits) : messageOf(error);
      this.#fail(message, (error as Partial<Error>).stack);
    }
    const rejection = this.#reportRejections();
    if (this.#isOver()) return this.#fail(limitMessages.cpu(this.#worker.limits));
    const cpuLeft = this.#budget.left;
    this.#usage.cpuLeft = cpuLeft;
    return { kind: "waiting", cpuLeft, wakeIn: due && Math.max(0, due - bridge.now()), rejection };
  }

  /** Logs unhandled rejections, and returns the last. They do not end the call, as the script may yet await them. */
  #reportRejections(): string | undefined {
    const messages = this.#rejections.take().map((thrown) => this.#describe(thrown));
    if (this.#result?.kind === "failed") return undefined;
    for (const message of messages) this.#calls.log("warn", `Uncaught in a promise: ${message}`);
    return messages.at(-1);
  }

  /** Calls into the sandbox, and runs the promise jobs that follow from that. */
  #enter(name: keyof Entries, ...args: (JSValueHandle | string | number | undefined)[]): number | undefined {
    const vm = this.#vm;
    const result = vm.withScope(() => {
      const handles = args.map((arg) => (typeof arg === "object" ? arg : vm.hostToHandle(arg)));
      const returned = vm.callFunction(this.#entries.getProp(name), vm.undefined, ...handles);
      return returned.isNumber ? returned.toNumber() : undefined;
    });
    vm.executePendingJobs();
    return result;
  }

  #options(): QuickJSOptions {
    return {
      ...runner,
      interruptHandler: () => this.#shouldInterrupt(),
      onUnhandledRejection: ({ identity }, reason, isHandled) => this.#rejections.track(identity, reason, isHandled),
      wasi: (memory: { buffer: ArrayBuffer }) => {
        this.#memory = memory;
        return {
          clock_time_get: (clock: number, _precision: bigint, result: number): number => {
            // As it starts, the engine seeds Math.random() with the time, which two calls can share.
            const micros = clock === REAL_TIME && !this.#vm ? randomInt(2 ** 48 - 1) : Date.now() * 1000;
            new DataView(memory.buffer).setBigUint64(result, BigInt(micros) * 1000n, true);
            return 0;
          },
        };
      },
    };
  }

  #isOver(): boolean {
    return this.#result !== undefined || this.#budget?.isSpent === true;
  }

  /** An interrupt reports the script's line, but a promise's executor can swallow it. A second one stops the thread. */
  #shouldInterrupt(): boolean {
    if (!this.#isOver()) return false;
    if (this.#isInterrupted) this.#worker.post(this.#fail(limitMessages.cpu(this.#worker.limits)));
    this.#isInterrupted = true;
    return true;
  }

  /** Ends the call from within a host call. The script could catch the error, but not the end of its thread. */
  #stop(reason: string): never {
    this.#worker.post(this.#fail(reason));
    throw new RangeError(reason);
  }

  /** Fails the call, unless it already has a result. */
  #fail(message: unknown, stack?: unknown): CallResult {
    return (this.#result ??= { kind: "failed", message: this.#describe({ message, stack }) });
  }

  #describe(thrown: Thrown): string {
    return describeFailure(thrown, this.#file, this.#worker, this.#usage.fetches > 0);
  }

  #hostFunctions(): [string, (...args: JSValueHandle[]) => JSValueHandle][] {
    // The engine takes its own reference to what a host function returns, so ours is dropped at the next call.
    let last: JSValueHandle | undefined;
    const call = (name?: JSValueHandle, args?: JSValueHandle): JSValueHandle => {
      last?.dispose();
      last = this.#vm.newString(JSON.stringify(this.#answer(String(name), args)));
      return last;
    };
    const load = (name?: JSValueHandle): JSValueHandle => this.#vm.evalBytecode(guestCode.get(String(name))!);
    const compare = (...args: JSValueHandle[]): JSValueHandle => {
      last?.dispose();
      const order = this.#compare(args);
      last = order === undefined ? undefined : this.#vm.newNumber(order);
      return last ?? this.#vm.undefined;
    };
    return Object.entries({ call, load, compare });
  }

  #compare(args: readonly JSValueHandle[]): number | undefined {
    try {
      // Asking a string for its length would cost more than the rest, and a copy is within the memory limit.
      const texts = args.map((arg) => arg.toString());
      const isSound = texts.every((text) => text !== OUT_OF_MEMORY_STRING && text.length <= callLimits.bridged);
      return isSound && !this.#isOver() ? collate(...(texts as [string, string, string])) : undefined;
    } catch {
      return undefined;
    }
  }

  /** A failure is returned and not thrown, so that the script's error has the script's stack and nothing of ours. */
  #answer(name: string, args: JSValueHandle | undefined): { value?: unknown; error?: [string, string] } {
    try {
      if (this.#result) throw new RangeError("The call has ended.");
      if (this.#isOver()) this.#stop(limitMessages.cpu(this.#worker.limits));
      const max = name in bridge ? callLimits.bridged : callLimits.message;
      if (!args?.isString || args.length > max) throw new RangeError(`The value is too large: over ${max} characters.`);
      const handler = getOwn(this.#calls, name) as (...args: unknown[]) => unknown;
      const json = args.toString();
      if (json === OUT_OF_MEMORY_STRING) this.#stop(limitMessages.memory(this.#worker.limits));
      return { value: handler(...(JSON.parse(json) as unknown[])) };
    } catch (error) {
      return { error: [(error as Error).name, messageOf(error)] };
    }
  }
}
