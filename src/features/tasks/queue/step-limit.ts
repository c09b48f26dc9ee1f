import { ToolError } from "../../../core/errors.ts";
import type { Outcome } from "./outcome.ts";
import type { Interruption, Suspension } from "./suspension.ts";

/** The `code` of the error that a step gets in place of its result, once the task has too many. */
const STEP_LIMIT = "TOOLWRIGHT_STEP_LIMIT";

/** Enforces the limit `taskSteps` on one execution. */
export class StepLimit {
  readonly #limit: number;
  readonly #suspension: Suspension;
  /** How many attempts the task has, with those that are about to be stored. */
  #size: number;
  #hasRefused = false;

  constructor(limit: number, size: number, suspension: Suspension) {
    this.#limit = limit;
    this.#size = size;
    this.#suspension = suspension;
  }

  /** The failure that takes the place of the task's result, if a step has been refused because the task has too many. */
  get overrun(): Interruption | undefined {
    return this.#hasRefused ? { kind: "fail", message: this.#message } : undefined;
  }

  /** Whether the step that was counted last is refused. After a refusal, steps run again, so that the code can undo its work. */
  get refusesStep(): boolean {
    return this.#size > this.#limit && !this.#hasRefused;
  }

  /** Counts a new attempt. A task that is past its limit may have as many again, and is then stopped. */
  count(): void {
    this.#size++;
    if (this.#size > 2 * this.#limit)
      this.#suspension.abort({ kind: "fail", message: this.#message }, "it has too many steps");
  }

  /** Runs in place of a step that is refused. */
  refuse(): never {
    throw Object.assign(new ToolError(this.#message), { code: STEP_LIMIT });
  }

  /** Notes an outcome that the code is given, which may be a refusal from an earlier execution. */
  noteOutcome({ error }: Outcome): void {
    if (error?.code === STEP_LIMIT) this.#hasRefused = true;
  }

  get #message(): string {
    return `A task can have ${this.#limit} steps, sleeps and questions, counting each retry. Do more in each step, such as a batch of items, or raise the limit taskSteps.`;
  }
}
