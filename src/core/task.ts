import { checkFields, is, type FieldRule } from "./fields.ts";
import type { MaybePromise } from "./infer.ts";
import { preview, type Storable } from "./json.ts";
import type { Duration } from "./units.ts";

/** A tool's `task` field, written out. */
export interface TaskOptions<Args = Record<string, unknown>, Ctx = unknown, Prepared = unknown> {
  /** How often a step that throws is tried again; twice unless given. */
  retries?: number;
  /** How long the task is kept once it has ended; the `taskTtl` limit unless given. */
  ttl?: Duration;
  /** Refuses clients that have no tasks, instead of waiting with them. */
  required?: boolean;
  /** Runs once, in the call itself, and may ask questions. Its result is stored with the task, as `ctx.prepared`. */
  prepare?: (args: Args, ctx: Ctx) => MaybePromise<Prepared & Storable<Prepared>>;
}

export interface StepOptions {
  /** Shows as the task's status while the step runs. */
  label?: string;
  /** Overrides the task's. */
  retries?: number;
}

/** What a step's function is given. */
export interface StepContext {
  /** Fires when the step's result is no longer wanted, as after a cancel. */
  readonly signal: AbortSignal;
  /** The same for every attempt at this step of this call. Hand it to whatever must not act twice. */
  readonly idempotencyKey: string;
  /** From 1. */
  readonly attempt: number;
}

export type Step = <Result>(
  name: string,
  work: (step: StepContext) => (Result & Storable<Awaited<Result>>) | PromiseLike<Result & Storable<Result>>,
  options?: StepOptions,
) => Promise<Awaited<Result>>;

export interface QuestionOptions {
  /** Data that is shown under the message. */
  context?: unknown;
  /** How long a task waits for the answer; the `taskQuestionTtl` limit unless given. */
  timeout?: Duration;
}

export const DEFAULT_RETRIES = 2;
const MAX_NAME = 200;

const count: FieldRule = ["a whole number, 0 or more", (value) => Number.isInteger(value) && (value as number) >= 0];

export function checkTaskOptions(options: object): void {
  checkFields('tool(): "task"', options, {
    retries: count,
    ttl: is.duration,
    required: is.boolean,
    prepare: is.function,
  });
}

export function checkStep(name: unknown, work: unknown, options: unknown = {}): void {
  checkName("ctx.step()", name);
  if (typeof work !== "function") throw new TypeError("ctx.step() takes a name and a function.");
  checkFields(`The step "${name}"`, options, { label: is.string, retries: count });
}

/** A name is what a task's stored progress is found by. */
export function checkName(method: string, name: unknown): asserts name is string {
  if (typeof name === "string" && name !== "" && name.length <= MAX_NAME) return;
  throw new TypeError(`${method} takes a name of 1 to ${MAX_NAME} characters first, not ${preview(name)}.`);
}

export function checkQuestionOptions(method: string, options: unknown = {}): void {
  checkFields(method, options, { context: ["anything", () => true], timeout: is.duration });
}
