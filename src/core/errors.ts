import { brand, kindOf } from "./brand.ts";

/** Why a question got no usable answer. */
export type UnansweredReason = "declined" | "cancelled" | "unsupported" | "expired" | "invalid" | "busy";

/**
 * An error whose message is meant for the model. The call ends with a failed result that carries the message. The
 * message of any other error is hidden from HTTP callers.
 *
 * @example
 * ```ts
 * if (!order) throw new ToolError(`There is no order ${id}. Use find_orders to get an id.`);
 * ```
 */
export class ToolError extends Error {
  override name = "ToolError";
  /** Why there was no answer, if `ctx.input`, `ctx.consent`, `ctx.sample` or `ctx.roots` threw this error. */
  readonly reason: UnansweredReason | undefined;

  constructor(message: string, options?: { cause?: unknown; reason?: UnansweredReason }) {
    super(message, options);
    this.reason = options?.reason;
  }

  get [brand](): "error" {
    return "error";
  }

  /** `instanceof ToolError` also holds for an error made by another copy of the package. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return this === ToolError ? kindOf(value) === "error" : Function.prototype[Symbol.hasInstance].call(this, value);
  }
}

/** A mistake in how a project or server is set up. Its message names the cause and the fix, so its stack is not shown. */
export class SetupError extends Error {
  override name = "SetupError";
}

/** Returns the message of any thrown value. */
export function messageOf(thrown: unknown): string {
  if (typeof thrown !== "object" || thrown === null) return String(thrown);
  if ("message" in thrown && typeof thrown.message === "string" && thrown.message !== "") return thrown.message;
  return thrown instanceof Error ? thrown.name : "A value that is not an Error was thrown.";
}

/** A call needed something that its client did not declare. */
export class MissingCapability extends ToolError {
  readonly capability: "elicitation" | "sampling" | "roots";

  constructor(capability: MissingCapability["capability"], message: string) {
    super(message, { reason: "unsupported" });
    this.capability = capability;
  }
}
