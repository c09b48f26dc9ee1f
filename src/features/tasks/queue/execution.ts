import { AsyncLocalStorage } from "node:async_hooks";
import type { ContentBlock } from "../../../core/content.ts";
import { digest } from "../../../core/crypto.ts";
import { messageOf, ToolError } from "../../../core/errors.ts";
import { preview } from "../../../core/json.ts";
import type { StepContext } from "../../../core/task.ts";
import { printable } from "../../../core/text.ts";
import type { Attempt, Done, Journal } from "./journal.ts";
import { encodeOutcome, toStored, type Outcome } from "./outcome.ts";
import { never, replayScheduler, Suspension } from "./suspension.ts";
import { engineName, noteOf, WITHDRAWN, type InputNeed, type Note } from "./task.ts";

/** What an execution needs from the worker that holds its run. */
interface Supervisor {
  /** The most that a step's result may take, as JSON. */
  readonly resultBytes: number;
  /** Is called before each new step. If it returns true, the rest of the task is left for another worker. */
  shouldLeave(): boolean;
  /** Is called after a step is stored. If it returns true, the execution ends as if its process had died. */
  shouldCrash(step: string): boolean;
  /** Is called after a new step is stored. */
  onStep(): void;
  onRetry(step: string, attempt: number, error: unknown): void;
  /** Is called when a question or a sleep has begun, or a question was withdrawn. */
  onWait(): void;
}

type StepNote = Extract<Note, { kind: "step" | "check" }> & { readonly retries: number };

/** A mistake in a task's code, which another try would only repeat. */
class UsageError extends TypeError {}

/** The step whose code is running. */
const running = new AsyncLocalStorage<{ execution: Execution; name: string; rendered: ContentBlock[] }>();

/**
 * One run of a task's code, from the top until it ends or has to wait. The code never sees why it stops: the promise
 * that it awaits just stays pending, so no `catch` of its own can turn a suspension into a result.
 */
export class Execution {
  readonly id: string;
  readonly suspension = new Suspension(() => this.#withdrawUnasked());
  readonly #journal: Journal;
  readonly #supervisor: Supervisor;
  readonly #takeTurn = replayScheduler();
  /** The attempts of earlier executions, by name. */
  readonly #attempts = new Map<string, Attempt[]>();
  /** The names that this execution has not reached. It is cleared once something new happens, which ends the replay. */
  readonly #unreached: Set<string>;
  /** The outcome of each wait that was open when this execution began. */
  readonly #reopened = new Map<string, Promise<Done>>();
  readonly #steps = new Set<Promise<Outcome>>();
  readonly #used = new Set<string>();
  /** The open questions that the code has not asked in this execution. */
  readonly #unasked = new Set<string>();
  #size: number;

  constructor(id: string, journal: Journal, supervisor: Supervisor) {
    this.id = id;
    this.#journal = journal;
    this.#supervisor = supervisor;
    this.#size = journal.history.length;
    for (const attempt of journal.history) {
      if (!this.#attempts.has(attempt.name)) this.#attempts.set(attempt.name, []);
      this.#attempts.get(attempt.name)!.push(attempt);
    }
    this.#unreached = new Set(this.#attempts.keys());
    this.#reopen();
  }

  /** Rejects once the code can get no further. Its reason has to be thrown to the engine. */
  get interrupted(): Promise<never> {
    return this.suspension.interrupted;
  }

  /** Whether the code is at a point that an earlier execution has passed, so that its reports are repeats. */
  get isReplaying(): boolean {
    return this.#unreached.size > 0;
  }

  /** The questions that earlier executions have asked, by key. */
  get asked(): Map<string, InputNeed> {
    const notes = this.#journal.history.map(noteOf).filter((note) => note.kind === "question");
    return new Map(notes.map(({ name, need }) => [name, need]));
  }

  /** The output buffer of the step that is running, if there is one. */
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

  /** Waits for the steps that the code has started but not awaited. They would run to their end in a plain call too. */
  async stepsDone(): Promise<void> {
    while (this.#steps.size > 0) await Promise.allSettled(this.#steps).then(() => this.#turn());
  }

  /** Resolves once the replay has reached the point just before the question `key` was answered. */
  justBefore(key: string): Promise<void> {
    const done = this.#done(engineName({ kind: "question", name: key }));
    return this.#turn(done && done.order - 0.5);
  }

  async #step({ retries, ...note }: StepNote, work: (context: StepContext) => unknown): Promise<Outcome> {
    const { name } = note;
    const key = this.#enter(note);
    const history = this.#attempts.get(key) ?? [];
    const stored = this.#done(key);
    if (stored) return JSON.parse((await this.#deliver(key, stored))!) as Outcome;

    const attempt = async (): Promise<string> => {
      if (this.suspension.isOver) return never();
      this.#unreached.clear();
      const rendered: ContentBlock[] = [];
      // The key is a digest, because it is sent to other services, and a task's id can give access to the task.
      const context = {
        signal: this.suspension.signal,
        idempotencyKey: digest(`${this.id} ${name}`),
        attempt: history.length + 1,
      };
      let outcome: Outcome;
      try {
        outcome = { value: await running.run({ execution: this, name, rendered }, work, context) };
      } catch (error) {
        if (this.suspension.isOver) return never();
        const mayRetry = history.filter(({ state }) => state === "failed").length < retries;
        if (mayRetry && !(error instanceof ToolError) && !(error instanceof UsageError)) {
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
    if (this.#supervisor.shouldLeave()) return this.suspension.stop("leave", this.#journal.release(0));
    const done = await this.#record(key, () => this.#journal.step(key, JSON.stringify(note), attempt));
    this.#supervisor.onStep();
    if (note.kind === "step" && this.#supervisor.shouldCrash(name)) this.abort("its process was made to crash");
    return JSON.parse((await this.#deliver(key, done))!) as Outcome;
  }

  /** Sleeps by waiting for a signal that never comes. During one of the engine's own sleeps, no other branch would run. */
  async sleep(name: string, milliseconds: number): Promise<void> {
    await this.#wait({ kind: "sleep", name }, milliseconds);
  }

  /**
   * Asks a question. Returns the answer, which is undefined after a time-out, and the question as it was first asked.
   * Returns undefined if the question was withdrawn. `known` can supply an answer beforehand, which is stored like any
   * other.
   */
  async ask(
    name: string,
    need: InputNeed,
    { timeout, known }: { timeout: number; known?: (() => Promise<unknown>) | undefined },
  ): Promise<{ answer: unknown; asked: InputNeed } | undefined> {
    const note = { kind: "question", name, need } as const;
    const history = this.#attempts.get(engineName(note))?.at(-1);
    const json = await this.#wait(note, timeout, known);
    if (json === WITHDRAWN) return undefined;
    const asked = history ? (noteOf(history) as typeof note).need : need;
    return { answer: (JSON.parse(json ?? "null") as unknown) ?? undefined, asked };
  }

  /** Ends the execution now, and releases its run for any worker. */
  abort(why: string): void {
    if (!this.suspension.isOver) this.suspension.abort(this.#journal.release(0), why);
  }

  /** Resumes every open wait, even one that new code no longer has. A due wait that stayed open would wake its run for ever. */
  #reopen(): void {
    let before: Promise<unknown> = Promise.resolve();
    const open = this.#journal.history.filter(({ isWait, state }) => isWait && state === "running");
    for (const attempt of open.toSorted((a, b) => a.until! - b.until!)) {
      const { name, note, until } = attempt;
      // Waits that have timed out end in the order of their time-outs.
      const ended = before.then(() => this.#journal.wait(name, note, 0));
      if (until! <= Date.now()) before = ended.catch(() => {});
      if (noteOf(attempt).kind === "question") this.#unasked.add(name);
      ended.then(() => this.#unasked.delete(name)).catch(() => {});
      this.#reopened.set(name, this.suspension.whileBusy(ended));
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
    this.suspension.beginWait(key);
    const value = await this.#deliver(key, await this.#record(key, () => this.#reopened.get(key) ?? begin()));
    this.#unreached.clear();
    return value;
  }

  #done(key: string): Done | undefined {
    return this.#attempts.get(key)?.find(({ state }) => state === "done") as Done | undefined;
  }

  #turn(order?: number): Promise<void> {
    return this.suspension.whileBusy(this.#takeTurn(order));
  }

  #enter(note: Note): string {
    const outer = running.getStore();
    if (outer?.execution === this) {
      throw new UsageError(
        `The ${note.kind} "${note.name}" is inside the step "${outer.name}". Move it out of that step.`,
      );
    }
    const key = engineName(note);
    if (this.#used.has(key)) {
      throw new UsageError(
        `Two ${note.kind}s of this task are named ${preview(note.name)}. Give each its own name; in a loop, put the item's id in it.`,
      );
    }
    this.#used.add(key);
    return key;
  }

  async #record(key: string, write: () => Promise<Done>): Promise<Done> {
    if (this.suspension.isOver) return never();
    const { capacity } = this.#journal;
    const isNew = !this.#reopened.has(key);
    if (isNew) this.#size++;
    if (isNew && this.#size > capacity) {
      throw new UsageError(
        `A task can have ${capacity} steps, sleeps and questions, counting each retry. Do more in each step, such as a batch of items, and keep each name the same on every replay.`,
      );
    }
    try {
      return await this.suspension.whileBusy(write());
    } catch (error) {
      const why = this.#journal.explain(error);
      if (why?.kind === "retry") return this.suspension.stop("retry", error);
      if (why) return this.suspension.suspendUntil(key, why.until, error);
      this.suspension.abort(error, "its progress could not be stored");
      return never();
    }
  }

  async #deliver(key: string, { order, value }: Done): Promise<string | undefined> {
    await this.#turn(order);
    this.#unreached.delete(key);
    return this.suspension.isOver ? never() : value;
  }

  /** Withdraws the open questions that the code has not asked again, because a deploy has removed them. */
  #withdrawUnasked(): Promise<void> | undefined {
    if (this.#unasked.size === 0) return undefined;
    const withdrawals = [...this.#unasked].map((key) => this.#journal.signal(key, WITHDRAWN));
    this.#unasked.clear();
    return Promise.allSettled(withdrawals).then(() => this.#supervisor.onWait());
  }
}
