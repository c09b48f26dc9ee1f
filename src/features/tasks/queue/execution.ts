import { AsyncLocalStorage } from "node:async_hooks";
import type { ContentBlock } from "../../../core/content.ts";
import { digest } from "../../../core/crypto.ts";
import { messageOf, ToolError } from "../../../core/errors.ts";
import { preview } from "../../../core/json.ts";
import type { ResolvedLimits } from "../../../core/limits.ts";
import type { StepContext } from "../../../core/task.ts";
import { headOf, printable } from "../../../core/text.ts";
import { addToGroup } from "../../../schema/values.ts";
import type { Attempt, Done, Journal } from "./journal.ts";
import { OpenWaits } from "./open-waits.ts";
import { encodeOutcome, toStored, type Outcome } from "./outcome.ts";
import { Pauses, type PauseSupervisor } from "./pause.ts";
import { StepLimit } from "./step-limit.ts";
import { never, replayScheduler, Suspension, type Interruption, type Wait } from "./suspension.ts";
import { engineName, noteOf, WITHDRAWN, type InputNeed, type Note } from "./task.ts";

/** What an execution needs from the worker that holds its run. */
interface Supervisor extends PauseSupervisor {
  readonly limits: Pick<ResolvedLimits, "dataBytes" | "taskRetryDelay" | "taskSteps">;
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

/** The delay before a retry doubles each time, up to this many times the first. */
const MAX_BACKOFF = 100;
/** The error of a try that is retried is stored only for the timeline. */
const MAX_ERROR_LENGTH = 1000;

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
  readonly suspension: Suspension = new Suspension((wait) => this.#onStuck(wait));
  readonly pauses: Pauses;
  readonly stepLimit: StepLimit;
  readonly #journal: Journal;
  readonly #history: readonly Attempt[];
  readonly #supervisor: Supervisor;
  readonly #waits: OpenWaits;
  readonly #takeTurn = replayScheduler();
  /** The attempts of earlier executions, by name. */
  readonly #attempts = new Map<string, Attempt[]>();
  /** The names that this execution has not reached. It is cleared once something new happens, which ends the replay. */
  readonly #unreached: Set<string>;
  /** The end of each wait that was open when this execution began. */
  readonly #reopened = new Map<string, { until: number; ended: Promise<Done> }>();
  /** The names of the steps that have not ended. */
  readonly #steps = new Map<Promise<Outcome>, string>();
  /** Those of the steps that have begun since a sleep or a question last ended. The others may have lost a race to it. */
  readonly #recentSteps = new Set<Promise<Outcome>>();
  readonly #used = new Set<string>();
  /** The open questions that the code has not asked in this execution. */
  readonly #unasked = new Set<string>();
  #hasReturned = false;

  constructor(id: string, journal: Journal, history: readonly Attempt[], supervisor: Supervisor) {
    this.id = id;
    this.#journal = journal;
    this.#history = history;
    this.#supervisor = supervisor;
    this.#waits = new OpenWaits(journal, (work) => this.#store(work));
    this.pauses = new Pauses(this.suspension, journal, history, supervisor);
    this.stepLimit = new StepLimit(supervisor.limits.taskSteps, history.length, this.suspension);
    for (const attempt of history) addToGroup(this.#attempts, attempt.name, attempt);
    this.#unreached = new Set(this.#attempts.keys());
    this.#reopen();
  }

  /** Resolves if the execution ends before its code does. */
  get interrupted(): Promise<Interruption> {
    return this.suspension.interrupted;
  }

  get runningSteps(): string[] {
    return [...this.#steps.values()];
  }

  /** Whether the code is at a point that an earlier execution has passed, so that its reports are repeats. */
  get isReplaying(): boolean {
    return this.#unreached.size > 0;
  }

  /** The questions that earlier executions have asked, by key. */
  get asked(): Map<string, InputNeed> {
    const notes = this.#history.map(noteOf).filter((note) => note.kind === "question");
    return new Map(notes.map(({ name, need }) => [name, need]));
  }

  /** The output buffer of the step that is running, if there is one. */
  get renderedInStep(): ContentBlock[] | undefined {
    const step = running.getStore();
    return step?.execution === this ? step.rendered : undefined;
  }

  step(step: StepNote, work: (context: StepContext) => unknown): Promise<Outcome> {
    const outcome = this.#step(step, work);
    const forget = (): void => {
      this.#steps.delete(outcome);
      this.#recentSteps.delete(outcome);
    };
    this.#steps.set(outcome, step.name);
    this.#recentSteps.add(outcome);
    outcome.then(forget, forget);
    return outcome;
  }

  /**
   * Waits for the steps that the code has started but not awaited, once it has returned. It does not wait for one that a
   * sleep or a question has overtaken, since a race with those could then be no deadline.
   */
  async stepsDone(): Promise<void> {
    while (this.#recentSteps.size > 0) await Promise.allSettled(this.#recentSteps).then(() => this.#turn());
    this.#hasReturned = true;
  }

  /** Looks for answers to the open waits, and for waits whose time has come. */
  checkWaits(): void {
    this.#waits.check();
  }

  /** Ends the execution. After a return, the steps that still run are left to go on, as they are in a plain call. */
  finish(): void {
    this.suspension.finish({ stopsSteps: !this.#hasReturned && this.#steps.size > 0 });
    this.#waits.close();
    void this.pauses.wake();
  }

  /** Resolves once the replay has reached the point just before the question `key` was answered. */
  justBefore(key: string): Promise<void> {
    const done = this.#done(engineName({ kind: "question", name: key }));
    return this.#turn(done && done.order - 0.5);
  }

  async #step({ retries, ...note }: StepNote, work: (context: StepContext) => unknown): Promise<Outcome> {
    const key = this.#enter(note);
    const done = this.#done(key) ?? (await this.#runStep(key, note, retries, work));
    const outcome = JSON.parse((await this.#deliver(key, done))!) as Outcome;
    this.stepLimit.noteOutcome(outcome);
    return outcome;
  }

  /** Tries a step until it has an outcome, and stores that. */
  async #runStep(key: string, note: Note, retries: number, work: (context: StepContext) => unknown): Promise<Done> {
    const journal = this.#journal;
    const earlier = this.#attempts.get(key) ?? [];
    const failed = earlier.filter(({ state }) => state === "failed");
    let failures = failed.length;
    let failedAt = failed.at(-1)?.endedAt;
    for (let attempt = earlier.length + 1; ; attempt++) {
      if (failedAt !== undefined) await this.#backOff(key, failedAt, failures);
      this.stepLimit.count();
      const isRefused = note.kind === "step" && this.stepLimit.refusesStep;
      await this.#turn();
      if (this.#supervisor.shouldLeave()) return this.suspension.leave();
      const id = await this.#store(() => journal.begin(key, JSON.stringify(note)));
      const tried = this.#try(note.name, attempt, isRefused ? () => this.stepLimit.refuse() : work);
      const { thrown, ...outcome } = await this.suspension.whileBusy(tried);
      const isFinal = thrown instanceof ToolError || thrown instanceof UsageError || failures >= retries;
      if (!outcome.error || isFinal) return this.#completeStep(id, note, outcome);
      const message = printable(headOf(messageOf(thrown), MAX_ERROR_LENGTH)).toWellFormed();
      await this.#store(() => journal.fail(id, message));
      this.#supervisor.onRetry(note.name, attempt, thrown);
      failures++;
      failedAt = journal.now();
      this.pauses.countWait();
    }
  }

  async #try(
    name: string,
    attempt: number,
    work: (context: StepContext) => unknown,
  ): Promise<Outcome & { thrown?: unknown }> {
    this.#unreached.clear();
    const blocks: ContentBlock[] = [];
    const rendered = (): ContentBlock[] | undefined => (blocks.length > 0 ? blocks : undefined);
    // The key is a digest, because it is sent to other services, and a task's id can give access to the task.
    const context = { signal: this.suspension.signal, idempotencyKey: digest(`${this.id} ${name}`), attempt };
    try {
      const value = await running.run({ execution: this, name, rendered: blocks }, work, context);
      return { value, rendered: rendered() };
    } catch (thrown) {
      return { thrown, error: toStored(thrown), rendered: rendered() };
    }
  }

  async #completeStep(attempt: string, { kind, name }: Note, outcome: Outcome): Promise<Done> {
    const supervisor = this.#supervisor;
    const json = encodeOutcome(name, outcome, supervisor.limits.dataBytes);
    const done = await this.#store(() => this.#journal.complete(attempt, json));
    supervisor.onStep();
    if (kind === "step" && supervisor.shouldCrash(name))
      this.suspension.abort({ kind: "release" }, "its process was made to crash");
    return done;
  }

  async #backOff(key: string, failedAt: number, failures: number): Promise<void> {
    const until = failedAt + this.#supervisor.limits.taskRetryDelay * Math.min(2 ** (failures - 1), MAX_BACKOFF);
    if (until > this.#journal.now())
      await this.suspension.waitFor(key, { until, isRetry: true }, this.#waits.at(until));
  }

  /** Sleeps by waiting for a signal, which only a test that skips time ever sends. */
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

  /** Resumes every open wait, even one that new code no longer has. An unread answer would wake its run for ever. */
  #reopen(): void {
    for (const attempt of this.#history) {
      if (!attempt.isWait || attempt.state !== "running") continue;
      const { id, name } = attempt;
      const until = attempt.until!;
      const ended = this.#waits.add(id, until);
      if (noteOf(attempt).kind === "question") this.#unasked.add(name);
      void ended.then(() => this.#unasked.delete(name));
      this.#reopened.set(name, { until, ended });
    }
    this.#waits.check();
  }

  async #wait(note: Note, milliseconds: number, known?: () => Promise<unknown>): Promise<string | undefined> {
    const key = this.#enter(note);
    const stored = this.#done(key);
    const done = stored ?? (await this.#endOfWait(key, note, milliseconds, known));
    const value = await this.#deliver(key, done);
    if (!stored) this.#unreached.clear();
    this.#recentSteps.clear();
    return value;
  }

  async #endOfWait(key: string, note: Note, milliseconds: number, known?: () => Promise<unknown>): Promise<Done> {
    const journal = this.#journal;
    this.#unasked.delete(key);
    this.suspension.beginWait(key);
    const begin = async (): Promise<{ until: number; ended: Promise<Done> }> => {
      const until = journal.now() + milliseconds;
      const answer = await known?.();
      if (answer !== undefined) {
        const done = await journal.complete(await journal.begin(key, JSON.stringify(note)), JSON.stringify(answer));
        return { until, ended: Promise.resolve(done) };
      }
      const ended = this.#waits.add(await journal.begin(key, JSON.stringify(note), until), until);
      this.pauses.countWait();
      this.#supervisor.onWait();
      return { until, ended };
    };
    if (!this.#reopened.has(key)) this.stepLimit.count();
    const { until, ended } = this.#reopened.get(key) ?? (await this.#store(begin));
    return this.suspension.waitFor(key, { until, isRetry: false }, ended);
  }

  #done(key: string): Done | undefined {
    return this.#attempts.get(key)?.find(({ state }) => state === "done") as Done | undefined;
  }

  #turn(order?: number): Promise<void> {
    const resumed = this.pauses.wake();
    return this.suspension.whileBusy(resumed ? resumed.then(() => this.#takeTurn(order)) : this.#takeTurn(order));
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

  /** Uses the store. If that fails, or the execution is over, the calling branch goes no further. */
  async #store<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.suspension.isOver) return never();
    try {
      const result = await this.suspension.whileBusy(work());
      return this.suspension.isOver ? never() : result;
    } catch (fault) {
      this.suspension.abort({ kind: "release", fault }, "its progress could not be stored");
      return never();
    }
  }

  async #deliver(key: string, { order, value }: Done): Promise<string | undefined> {
    await this.#turn(order);
    this.#unreached.delete(key);
    return this.suspension.isOver ? never() : value;
  }

  /** Is called when only waits are left. The execution is then suspended, unless it is to wait in memory. */
  #onStuck(wait: Wait): void {
    // The code after a step that is yet to be retried may still ask them.
    if (this.#unasked.size > 0 && !wait.isRetry) return void this.#store(() => this.#withdrawUnasked());
    this.pauses.pauseOrSuspend(wait);
  }

  /** Withdraws the open questions that the code has not asked again, because a deploy has removed them. */
  async #withdrawUnasked(): Promise<void> {
    const keys = [...this.#unasked];
    this.#unasked.clear();
    await Promise.all(keys.map((key) => this.#journal.signal(key, WITHDRAWN)));
    // They are ended before the run is suspended, so that they are never seen as answered by a task that is idle.
    this.#waits.check();
    this.#supervisor.onWait();
  }
}
