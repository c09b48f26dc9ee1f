import type { ContentBlock } from "../../../core/content.ts";
import { messageOf, ToolError, type UnansweredReason } from "../../../core/errors.ts";
import { findUnstorable, getOwn } from "../../../core/json.ts";
import { headOf } from "../../../core/text.ts";

interface StoredError {
  readonly name: string;
  readonly message: string;
  readonly stack?: string | undefined;
  readonly code?: string | number | undefined;
  readonly isToolError: boolean;
  readonly reason?: UnansweredReason | undefined;
}

/** The final outcome of a step. An error is stored just as a result is, so that every replay gets the same one. */
export interface Outcome {
  readonly value?: unknown;
  readonly error?: StoredError;
  /** What the step passed to `ctx.render`, which a replay would otherwise lack. */
  readonly rendered?: readonly ContentBlock[] | undefined;
}

const MAX_TEXT_LENGTH = 10_000;

/** Encodes an outcome in at most `limit` bytes. A result that cannot be stored fails the step, which is not retried. */
export function encodeOutcome(step: string, outcome: Outcome, limit: number): string {
  const failure = (problem: string): string =>
    JSON.stringify({ error: toStored(new TypeError(`The step "${step}" returned ${problem}`)) });
  let json: string;
  try {
    const unstorable = findUnstorable(outcome.value);
    if (unstorable) return failure(`${unstorable}, which JSON cannot carry. A step's result is stored as JSON.`);
    json = JSON.stringify(outcome);
  } catch (error) {
    return failure(`or rendered what cannot be stored: ${messageOf(error)}`);
  }
  const bytes = Buffer.byteLength(json);
  if (bytes <= limit) return json;
  return failure(`${bytes} bytes, over the limit of ${limit}. Keep it elsewhere, and return its key.`);
}

export function toStored(thrown: unknown): StoredError {
  const code = getOwn(thrown, "code");
  return {
    name: thrown instanceof Error ? thrown.name : "Error",
    message: thrown instanceof ToolError ? thrown.message : headOf(messageOf(thrown), MAX_TEXT_LENGTH),
    stack: thrown instanceof Error ? thrown.stack && headOf(thrown.stack, MAX_TEXT_LENGTH) : undefined,
    code: typeof code === "string" || typeof code === "number" ? code : undefined,
    isToolError: thrown instanceof ToolError,
    reason: thrown instanceof ToolError ? thrown.reason : undefined,
  };
}

export function fromStored({ message, isToolError, reason, ...rest }: StoredError): Error {
  return Object.assign(isToolError ? new ToolError(message, { reason }) : new Error(message), rest);
}
