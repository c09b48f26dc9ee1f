import { checkFields, is, type FieldRule } from "./fields.ts";
import type { MaybePromise } from "./infer.ts";
import { preview, type Storable } from "./json.ts";
import type { Duration } from "./units.ts";

/** The options of a tool's `task` field. */
export interface TaskOptions<Args = Record<string, unknown>, PrepareContext = unknown, Prepared = unknown> {
  /** How many times a step that throws is retried. The default is 2. */
  retries?: number;
  /** How long the task is kept after it has ended. The default is the `taskTtl` limit. */
  ttl?: Duration;
  /** `true` refuses clients without task support. By default their calls wait for the task. */
  required?: boolean;
  /** Runs once, in the call itself, and may ask questions. Its result is stored with the task, as `ctx.prepared`. */
  prepare?: (args: Args, ctx: PrepareContext) => MaybePromise<Prepared & Storable<Prepared>>;
}

/** The options of `ctx.step`. */
export interface StepOptions {
  /** The text that is shown as the task's status while the step runs. */
  label?: string;
  /** Overrides the task's `retries` for this step. */
  retries?: number;
  /** How long one try may take. After that its signal fires, and it counts as having thrown a `TimeoutError`. */
  timeout?: Duration;
}

/** What a step's function receives. */
export interface StepContext {
  /** Aborts when the step's result is no longer wanted, as after a cancellation. */
  readonly signal: AbortSignal;
  /** A key that is the same for every attempt at this step. Pass it to any service that must not act twice. */
  readonly idempotencyKey: string;
  /** The number of this attempt, starting at 1. */
  readonly attempt: number;
}

export type Step = <Result>(
  name: string,
  work: (step: StepContext) => (Result & Storable<Awaited<Result>>) | PromiseLike<Result & Storable<Result>>,
  options?: StepOptions,
) => Promise<Awaited<Result>>;

/** The options of `ctx.input` and `ctx.consent`. */
export interface QuestionOptions {
  /** Data that is shown under the message. */
  context?: unknown;
  /** How long a task waits for the answer. The default is the `taskQuestionTtl` limit. */
  timeout?: Duration;
}

export const DEFAULT_RETRIES = 2;
const MAX_NAME_LENGTH = 200;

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
  checkFields(`The step "${name}"`, options, { label: is.string, retries: count, timeout: is.duration });
}

/** Checks the name of a step or a sleep. A task's stored progress is looked up by that name. */
export function checkName(method: string, name: unknown): asserts name is string {
  if (typeof name === "string" && name !== "" && name.length <= MAX_NAME_LENGTH) return;
  throw new TypeError(`${method} takes a name of 1 to ${MAX_NAME_LENGTH} characters first, not ${preview(name)}.`);
}

export function checkQuestionOptions(method: string, options: unknown = {}): void {
  checkFields(method, options, { context: is.anything, timeout: is.duration });
}
