import { AsyncLocalStorage } from "node:async_hooks";
import type { ContentBlock } from "../core/content.ts";
import { messageOf, ToolError } from "../core/errors.ts";
import { preview } from "../core/json.ts";
import { printable } from "../core/printable.ts";
import type { StepContext } from "../core/task.ts";
import { digest } from "../store/digest.ts";
import type { Attempt, Done, Journal } from "./journal.ts";
import { encodeOutcome, toStored, type Outcome } from "./outcome.ts";
import { engineName, noteOf, WITHDRAWN, type Need, type Note } from "./task.ts";
import { Turns } from "./turns.ts";

/** What an execution needs from the worker that holds its run. */
export interface Supervisor {
  /** The most that a step's result may take, as JSON. */
  readonly resultBytes: number;
  /** Asked before each new step. If so, the rest of the task is left for another worker. */
  shouldLeave(): boolean;
  /** Asked once a step is stored. If so, the execution ends there, as if its process had died. */
  shouldCrash(step: string): boolean;
  onRetry(step: string, attempt: number, error: unknown): void;
  /** A question or a sleep has begun, or a question was withdrawn. */
  onWait(): void;
}

type StepNote = Extract<Note, { kind: "step" | "check" }> & { readonly retries: number };

/** The step whose code is running. */
const running = new AsyncLocalStorage<{ execution: Execution; name: string; rendered: ContentBlock[] }>();

/** The waits that the running code has begun, if they are to be dropped when it ends. */
const begun = new AsyncLocalStorage<string[]>();

/** A new one each time, since each keeps whatever awaits it. */
const never = (): Promise<never> => new Promise(() => {});

/**
 * One run of a task's code, from the top until it ends or has to wait. The code never sees why it stops: the promise
 * that it awaits just stays pending, so no `catch` of its own can turn a suspension into a result.
 */
export class Execution {
  readonly id: string;
  /** Rejects, with what the engine has to be thrown, once the code can get no further. */
  readonly interrupted: Promise<never>;
  readonly #journal: Journal;
  readonly #supervisor: Supervisor;
  readonly #controller = new AbortController();
  readonly #turns = new Turns();
  readonly #past = new Map<string, Attempt[]>();
  /** The engine's answer for each wait that was open when this began. */
  readonly #reopened = new Map<string, Promise<Done>>();
  readonly #steps = new Set<Promise<Outcome>>();
  readonly #used = new Set<string>();
  /** What earlier executions got to, and this one has not. */
  readonly #unreached: Set<string>;
  /** The questions that are still open, and that the code has not asked this time. */
  readonly #unasked = new Set<string>();
  /** Why the code cannot go on, beside its waits. Each is what the engine has to be thrown. */
  readonly #stops: { leave?: unknown; retry?: unknown } = {};
  /** The waits that the code has begun; with an end, once it is known that one has to be sat out. */
  readonly #waits = new Map<string, { until: number; reason: unknown } | undefined>();
  #interrupt!: (reason: unknown) => void;
  #size: number;
  #busy = 0;
  #isOver = false;

  constructor(id: string, journal: Journal, supervisor: Supervisor) {
    [this.id, this.#journal, this.#supervisor, this.#size] = [id, journal, supervisor, journal.history.length];
    this.interrupted = new Promise((_, reject) => (this.#interrupt = reject));
    this.interrupted.catch(() => {});
    for (const attempt of journal.history) {
      if (!this.#past.get(attempt.name)?.push(attempt)) this.#past.set(attempt.name, [attempt]);
    }
    this.#unreached = new Set(this.#past.keys());
    this.#reopen(journal.history.filter(({ isWait, state }) => isWait && state === "running"));
  }

  /** Fires if the execution is cut short, but not when it waits. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Whether the code is at a point that an earlier execution has passed, so that what it reports is old news. */
  get isReplaying(): boolean {
    return this.#unreached.size > 0;
  }

  /** The questions that earlier executions have put, by key. */
  get asked(): Map<string, Need> {
    const notes = this.#journal.history.map(noteOf);
    return new Map(notes.flatMap((note) => (note.kind === "question" ? [[note.name, note.need] as const] : [])));
  }

  /** Where what is rendered now has to go, if a step is running. */
  get renderedInStep(): ContentBlock[] | undefined {
    const step = running.getStore();
    return step?.execution === this ? step.rendered : undefined;
  }

  step(step: StepNote, work: (context: StepContext) => unknown): Promise<Outcome> {
    const outcome = this.#step(step, work);
    const forget = (): boolean => this.#steps.delete(outcome);
    this.#steps.add(outcome);
    outcome.then(forget, forget);
    return outcome;
  }

  /** For code that has returned without awaiting a step, which would run to its end in a plain call too. */
  async stepsDone(): Promise<void> {
    while (this.#steps.size > 0) await Promise.allSettled(this.#steps).then(() => this.#turn());
  }

  /** Runs `work`. The waits that it leaves behind, such as a race's losers, do not hold up what comes after it. */
  async droppingWaits<Result>(work: () => Result): Promise<Result> {
    const keys: string[] = [];
    try {
      return await begun.run(keys, work);
    } finally {
      for (const key of keys) this.#waits.delete(key);
    }
  }

  /** Resolves once a replay has got as far as whichever branch put the question `key` must have, to put it again. */
  justBefore(key: string): Promise<void> {
    const done = this.#done(engineName({ kind: "question", name: key }));
    return this.#turn(done && done.order - 0.5);
  }

  async #step({ retries, ...note }: StepNote, work: (context: StepContext) => unknown): Promise<Outcome> {
    const { name } = note;
    const key = this.#enter(note);
    const past = this.#past.get(key) ?? [];
    const stored = this.#done(key);
    if (stored) return JSON.parse((await this.#deliver(key, stored))!) as Outcome;

    const attempt = async (): Promise<string> => {
      if (this.#isOver) return never();
      this.#unreached.clear();
      const rendered: ContentBlock[] = [];
      // A digest, since the key is handed to others, and a task's id can be the key to the task.
      const context = { signal: this.signal, idempotencyKey: digest(`${this.id} ${name}`), attempt: past.length + 1 };
      let outcome: Outcome;
      try {
        outcome = { value: await running.run({ execution: this, name, rendered }, work, context) };
      } catch (error) {
        if (this.#isOver) return never();
        const mayRetry = past.filter(({ state }) => state === "failed").length < retries;
        if (mayRetry && !(error instanceof ToolError) && !(error instanceof Misuse)) {
          this.#supervisor.onRetry(name, context.attempt, error);
          throw printable(messageOf(error).slice(0, 1000)).toWellFormed();
        }
        outcome = { error: toStored(error) };
      }
      return encodeOutcome(
        name,
        rendered.length > 0 ? { ...outcome, rendered } : outcome,
        this.#supervisor.resultBytes,
      );
    };

    await this.#turn();
    if (this.#supervisor.shouldLeave()) return this.#stop("leave", this.#journal.release(0));
    const done = await this.#record(key, () => this.#journal.step(key, JSON.stringify(note), attempt));
    if (note.kind === "step" && this.#supervisor.shouldCrash(name)) this.abort("its process was made to crash");
    return JSON.parse((await this.#deliver(key, done))!) as Outcome;
  }

  /** It is a wait for a signal that never comes: while one of the engine's own sleeps lasts, it runs no other branch. */
  async sleep(name: string, milliseconds: number): Promise<void> {
    await this.#wait({ kind: "sleep", name }, milliseconds);
  }

  /**
   * Gives the answer, or none if the time ran out, and the question as it was put, which may have been by older code.
   * Gives nothing if it was withdrawn. `known` is tried before it is first put, and an answer from that is stored too.
   */
  async ask(
    name: string,
    need: Need,
    { timeout, known }: { timeout: number; known?: (() => Promise<unknown>) | undefined },
  ): Promise<{ answer: unknown; asked: Need } | undefined> {
    const note = { kind: "question", name, need } as const;
    const past = this.#past.get(engineName(note))?.at(-1);
    const json = await this.#wait(note, timeout, known);
    if (json === WITHDRAWN) return undefined;
    const asked = past ? (noteOf(past) as typeof note).need : need;
    return { answer: (JSON.parse(json ?? "null") as unknown) ?? undefined, asked };
  }

  /** Keeps the execution from being suspended while `work` is under way. */
  whileBusy<Result>(work: Promise<Result>): Promise<Result> {
    this.#busy++;
    const done = (): void => {
      this.#busy--;
      this.#suspendIfStuck();
    };
    work.then(done, done);
    return work;
  }

  /** Ends it now, and leaves its run for any worker. Steps that are running are told, and their results are dropped. */
  abort(why: string): void {
    if (this.#isOver) return;
    this.#end(this.#journal.release(0));
    this.#controller.abort(new DOMException(`The task was stopped: ${why}.`, "AbortError"));
  }

  /** The code has returned or thrown. */
  finish(): void {
    if (this.#isOver) return;
    this.#isOver = true;
    if (this.#busy > 0) this.#controller.abort(new DOMException("The task has ended.", "AbortError"));
  }

  /** Also those that new code no longer has: a wait that is due, and is left open, wakes its run without end. */
  #reopen(waits: readonly Attempt[]): void {
    let before: Promise<unknown> = Promise.resolve();
    for (const attempt of waits.toSorted((a, b) => a.until! - b.until!)) {
      const { name, note, until } = attempt;
      // Those whose time has run out end in the order in which it did.
      const ended = before.then(() => this.#journal.wait(name, note, 0));
      if (until! <= Date.now()) before = ended.catch(() => {});
      if (noteOf(attempt).kind === "question") this.#unasked.add(name);
      ended.then(() => this.#unasked.delete(name)).catch(() => {});
      this.#reopened.set(name, this.whileBusy(ended));
    }
  }

  async #wait(note: Note, milliseconds: number, known?: () => Promise<unknown>): Promise<string | undefined> {
    const key = this.#enter(note);
    const stored = this.#done(key);
    if (stored) return this.#deliver(key, stored);

    const begin = async (): Promise<Done> => {
      const answer = await known?.();
      if (answer !== undefined)
        return this.#journal.step(key, JSON.stringify(note), async () => JSON.stringify(answer));
      return this.#journal.wait(key, JSON.stringify(note), milliseconds).finally(() => this.#supervisor.onWait());
    };
    this.#unasked.delete(key);
    this.#waits.set(key, undefined);
    begun.getStore()?.push(key);
    const value = await this.#deliver(key, await this.#record(key, () => this.#reopened.get(key) ?? begin()));
    this.#unreached.clear();
    return value;
  }

  #done(key: string): Done | undefined {
    return this.#past.get(key)?.find(({ state }) => state === "done") as Done | undefined;
  }

  #turn(order?: number): Promise<void> {
    return this.whileBusy(this.#turns.take(order));
  }

  #enter(note: Note): string {
    const outer = running.getStore();
    if (outer?.execution === this) {
      throw new Misuse(`The ${note.kind} "${note.name}" is inside the step "${outer.name}". Move it out of that step.`);
    }
    const key = engineName(note);
    if (this.#used.has(key)) {
      throw new Misuse(
        `Two ${note.kind}s of this task are named ${preview(note.name)}. Give each its own name; in a loop, put the item's id in it.`,
      );
    }
    this.#used.add(key);
    return key;
  }

  async #record(key: string, write: () => Promise<Done>): Promise<Done> {
    if (this.#isOver) return never();
    const { capacity } = this.#journal;
    if (!this.#reopened.has(key) && ++this.#size > capacity) {
      throw new Misuse(
        `A task can have ${capacity} steps, sleeps and questions, counting each retry. Do more in each step, such as a batch of items, and keep each name the same on every replay.`,
      );
    }
    try {
      return await this.whileBusy(write());
    } catch (error) {
      const why = this.#journal.explain(error);
      if (why?.kind === "retry") return this.#stop("retry", error);
      if (why) {
        if (this.#waits.has(key)) this.#waits.set(key, { until: why.until, reason: error });
        this.#suspendIfStuck();
        return never();
      }
      this.#end(error);
      this.#controller.abort(new DOMException("The task was stopped: its progress could not be stored.", "AbortError"));
      return never();
    }
  }

  async #deliver(key: string, { order, value }: Done): Promise<string | undefined> {
    await this.#turn(order);
    this.#unreached.delete(key);
    return this.#isOver ? never() : value;
  }

  #stop(kind: "retry" | "leave", reason: unknown): Promise<never> {
    this.#stops[kind] = reason;
    this.#suspendIfStuck();
    return never();
  }

  /** Other branches first get as far as they can, so that their steps finish and their questions are put together. */
  #suspendIfStuck(): void {
    const { leave, retry } = this.#stops;
    if (this.#busy === 0 && (leave ?? retry ?? this.#waits.size > 0)) setImmediate(() => this.#suspend());
  }

  #suspend(): void {
    if (this.#busy > 0 || this.#isOver) return;
    const stop = this.#stops.leave ?? this.#stops.retry;
    if (stop) return this.#end(stop);
    const [soonest] = [...this.#waits.values()].flatMap((wait) => wait ?? []).sort((a, b) => a.until - b.until);
    if (!soonest) return;
    if (this.#unasked.size === 0) return this.#end(soonest.reason);
    // The code has got as far as it can without them, so a deploy has removed them.
    const withdrawals = [...this.#unasked].map((key) => this.#journal.signal(key, WITHDRAWN));
    this.#unasked.clear();
    void this.whileBusy(Promise.allSettled(withdrawals).then(() => this.#supervisor.onWait()));
  }

  #end(reason: unknown): void {
    if (!this.#isOver) this.#interrupt(reason);
    this.#isOver = true;
  }
}

/** A mistake in a task's code, which another try would only repeat. */
class Misuse extends TypeError {}
