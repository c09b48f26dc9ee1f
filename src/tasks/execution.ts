import { AsyncLocalStorage } from "node:async_hooks";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { ContentBlock } from "../core/content.ts";
import { messageOf, ToolError } from "../core/errors.ts";
import { preview } from "../core/json.ts";
import { printable } from "../core/printable.ts";
import { findUnstorable } from "../core/storable.ts";
import type { StepContext } from "../core/task.ts";
import { digest } from "../store/digest.ts";
import type { Attempt, Journal } from "./journal.ts";
import { toStored, type Outcome } from "./outcome.ts";
import { engineName, noteOf, type Need, type Note } from "./task.ts";

/** What an execution needs from the worker that holds its run. */
export interface Supervisor {
  /** The most that a step's result may take, as JSON. */
  readonly resultBytes: number;
  /** Asked before each new step. If so, the rest of the task is left for another worker. */
  shouldLeave(): boolean;
  /** Asked once a step is stored. If so, the execution ends there, as if its process had died. */
  shouldCrash(step: string): boolean;
  onRetry(step: string, attempt: number, error: unknown): void;
  /** A question or a sleep has begun. */
  onWait(): void;
}

type StepNote = Extract<Note, { kind: "step" | "check" }> & { readonly retries: number };

/** The step whose code is running. */
const running = new AsyncLocalStorage<{ execution: Execution; name: string; rendered: ContentBlock[] }>();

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
  readonly #past = new Map<string, Attempt[]>();
  /** The engine's answer for each wait that was open when this began. */
  readonly #reopened = new Map<string, Promise<string | undefined>>();
  readonly #steps = new Set<Promise<Outcome>>();
  readonly #used = new Set<string>();
  /** What earlier executions got to, and this one has not. */
  readonly #unreached: Set<string>;
  /** Why the code cannot go on, by kind. The first of these that is set decides. */
  readonly #stops: { retry?: unknown; leave?: unknown; wait?: unknown } = {};
  #interrupt!: (reason: unknown) => void;
  #size: number;
  #wakesAt = Infinity;
  #busy = 0;
  #isOver = false;

  constructor(id: string, journal: Journal, supervisor: Supervisor) {
    [this.id, this.#journal, this.#supervisor, this.#size] = [id, journal, supervisor, journal.history.length];
    this.interrupted = new Promise((_, reject) => (this.#interrupt = reject));
    this.interrupted.catch(() => {});
    for (const attempt of journal.history)
      this.#past.set(attempt.name, [...(this.#past.get(attempt.name) ?? []), attempt]);
    this.#unreached = new Set(this.#past.keys());
    // Also those that new code no longer asks for: a wait that is due, and is left open, wakes its run without end.
    for (const { name, note, isWait, state } of journal.history) {
      if (isWait && state === "running") this.#reopened.set(name, this.whileBusy(journal.wait(name, note, 0)));
    }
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
    while (this.#steps.size > 0) await Promise.allSettled(this.#steps).then(() => this.whileBusy(nextTurn()));
  }

  async #step({ retries, ...note }: StepNote, work: (context: StepContext) => unknown): Promise<Outcome> {
    const { name } = note;
    const key = this.#enter(note);
    const past = this.#past.get(key) ?? [];
    const stored = past.find(({ state }) => state === "done");
    if (stored) return this.#deliver(key, JSON.parse(stored.value!) as Outcome);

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
      return this.#encode(name, { ...outcome, rendered: rendered.length > 0 ? rendered : undefined });
    };

    // A turn of the event loop, so that quick steps on SQLite do not starve the rest of the process.
    await this.whileBusy(nextTurn());
    if (this.#supervisor.shouldLeave()) return this.#stop("leave", this.#journal.release(0));
    const json = await this.#record(() => this.#journal.step(key, JSON.stringify(note), attempt), true);
    if (note.kind === "step" && this.#supervisor.shouldCrash(name)) this.abort("its process was made to crash");
    return this.#deliver(key, JSON.parse(json) as Outcome);
  }

  /** It is a wait for a signal that never comes: while one of the engine's own sleeps lasts, it runs no other branch. */
  async sleep(name: string, milliseconds: number): Promise<void> {
    await this.#wait({ kind: "sleep", name }, milliseconds);
  }

  /**
   * Gives the answer, or none if the time ran out, and the question as it was put, which may have been by older code.
   * `known` is tried before a question is put for the first time. An answer from it is stored like any other.
   */
  async ask(
    name: string,
    need: Need,
    { timeout, known }: { timeout: number; known?: (() => Promise<unknown>) | undefined },
  ): Promise<{ answer: unknown; asked: Need }> {
    const note = { kind: "question", name, need } as const;
    const past = this.#past.get(engineName(note))?.at(-1);
    const json = await this.#wait(note, timeout, known);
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

  async #wait(note: Note, milliseconds: number, known?: () => Promise<unknown>): Promise<string | undefined> {
    const key = this.#enter(note);
    const stored = this.#past.get(key)?.find(({ state }) => state === "done");
    if (stored) return this.#deliver(key, stored.value);

    const reopened = this.#reopened.get(key);
    const begin = async (): Promise<string | undefined> => {
      const answer = await known?.();
      if (answer !== undefined)
        return this.#journal.step(key, JSON.stringify(note), async () => JSON.stringify(answer));
      return this.#journal.wait(key, JSON.stringify(note), milliseconds).finally(() => this.#supervisor.onWait());
    };
    const value = await this.#record(reopened ? () => reopened : begin, !reopened);
    this.#unreached.clear();
    return this.#deliver(key, value);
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

  async #record<Value>(write: () => Promise<Value>, isNew: boolean): Promise<Value> {
    if (this.#isOver) return never();
    const { capacity } = this.#journal;
    if (isNew && ++this.#size > capacity) {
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
        const soonest = why.until < this.#wakesAt ? error : this.#stops.wait;
        this.#wakesAt = Math.min(this.#wakesAt, why.until);
        return this.#stop("wait", soonest);
      }
      this.#end(error);
      this.#controller.abort(new DOMException("The task was stopped: its progress could not be stored.", "AbortError"));
      return never();
    }
  }

  #deliver<Value>(key: string, value: Value): Value | Promise<never> {
    this.#unreached.delete(key);
    return this.#isOver ? never() : value;
  }

  /** A result that cannot be stored fails its step for good, since the step's work is done. */
  #encode(name: string, outcome: Outcome): string {
    const failure = (problem: string): string =>
      JSON.stringify({ error: toStored(new TypeError(`The step "${name}" returned ${problem}`)) });
    let json: string;
    try {
      const unstorable = findUnstorable(outcome.value);
      if (unstorable) return failure(`${unstorable}, which JSON cannot carry. A step's result is stored as JSON.`);
      json = JSON.stringify(outcome);
    } catch (error) {
      return failure(`or rendered what cannot be stored: ${messageOf(error)}`);
    }
    const [bytes, limit] = [Buffer.byteLength(json), this.#supervisor.resultBytes];
    return bytes <= limit
      ? json
      : failure(`${bytes} bytes, over the limit of ${limit}. Keep it elsewhere, and return its key.`);
  }

  #stop(kind: "retry" | "leave" | "wait", reason: unknown): Promise<never> {
    this.#stops[kind] = reason;
    this.#suspendIfStuck();
    return never();
  }

  /** Other branches first get as far as they can, so that their steps finish and their questions are put together. */
  #suspendIfStuck(): void {
    const reason = (): unknown => this.#busy === 0 && (this.#stops.leave ?? this.#stops.retry ?? this.#stops.wait);
    if (reason()) setImmediate(() => reason() && this.#end(reason()));
  }

  #end(reason: unknown): void {
    if (!this.#isOver) this.#interrupt(reason);
    this.#isOver = true;
  }
}

/** A mistake in a task's code, which another try would only repeat. */
class Misuse extends TypeError {}
