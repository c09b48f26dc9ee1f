import { brand, kindOf } from "./brand.ts";

/** Why a question got no usable answer. */
export type UnansweredReason = "declined" | "cancelled" | "unsupported" | "expired" | "invalid" | "busy";

/** A failure that is meant for the model: the call ends with a failed result that carries this message. */
export class ToolError extends Error {
  override name = "ToolError";
  /** Set when `ctx.input`, `ctx.consent`, `ctx.sample` or `ctx.roots` threw this error. */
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

/** A mistake in how a project or server is set up. Its message names the cause and the fix; its stack is noise. */
export class SetupError extends Error {
  override name = "SetupError";
}

/** The message of anything that was thrown. */
export function messageOf(thrown: unknown): string {
  if (typeof thrown !== "object" || thrown === null) return String(thrown);
  if ("message" in thrown && typeof thrown.message === "string" && thrown.message !== "") return thrown.message;
  return thrown instanceof Error ? thrown.name : "A value that is not an Error was thrown.";
}
