import { messageOf } from "../../core/errors.ts";
import { nestsDeeperThan, type JsonSchema } from "../../core/json.ts";
import { checkerFor, type Checker, type Formats, type Issue } from "../ajv.ts";
import { assertJsonSchema } from "../mistakes.ts";
import { toPointer } from "../path.ts";
import { mend, type Attempt, type Repair } from "./walk.ts";

export type { RepairKind } from "./readings.ts";
export type { Repair } from "./walk.ts";

/** A valid value, or why there is none. `path` is a JSON Pointer into the value. */
export type RepairResult =
  | { readonly outcome: "unchanged" | "repaired"; readonly value: unknown; readonly changes: readonly Repair[] }
  | { readonly outcome: "refused"; readonly path: string; readonly message: string };

/** The repairs that a schema makes clear, whether or not they are enough. */
export interface Proposal {
  /** The very value that was given, if there are no changes. */
  readonly value: unknown;
  readonly changes: readonly Repair[];
  /** Why a likely repair was not made, as a sentence for the model. */
  readonly hints: readonly Issue[];
}

/**
 * Makes `value` fit `schema` where the schema leaves only one reading of it. A valid value comes back as it is, and
 * the input is never changed. A JSON Schema that cannot be compiled refuses every value; only what is no JSON Schema
 * at all, such as a zod schema, throws.
 */
export function repair(schema: JsonSchema, value: unknown): RepairResult {
  assertJsonSchema(schema);
  let checker: Checker;
  try {
    checker = checkerFor(schema);
  } catch (thrown) {
    return { outcome: "refused", path: "", message: messageOf(thrown) };
  }
  if (checker.accepts(value)) return { outcome: "unchanged", value, changes: [] };

  const { value: mended, changes, hints, fault } = attempt(checker, value, false);
  const issue = fault ?? checker.issues(mended)[0];
  if (!issue) return { outcome: "repaired", value: mended, changes };
  const path = toPointer(issue.path);
  const hint = hints.find((other) => toPointer(other.path) === path);
  const sentence = `${path || "The value"} ${issue.message}`.replace(/(?<![.?])$/, ".");
  return { outcome: "refused", path, message: hint ? `${sentence} ${hint.message}` : sentence };
}

/**
 * The walk behind `repair`, for a caller that has its own validator. Unlike `repair`, it also respells a key in an
 * object that is valid without it, unless the schema says that it takes other keys. Never throws.
 */
export function propose(schema: JsonSchema, value: unknown, formats?: Formats): Proposal {
  try {
    const { value: mended, changes, hints } = attempt(checkerFor(schema, formats), value, true);
    return { value: mended, changes, hints };
  } catch {
    return { value, changes: [], hints: [] };
  }
}

function attempt(checker: Checker, value: unknown, eager: boolean): Attempt {
  try {
    checker.allow(value);
    if (!nestsDeeperThan(value, 128)) return mend({ checker, eager }, [checker.root], value, []);
  } catch {
    // Out of steps or stack. Repair is a courtesy, so the value is judged as it came.
  } finally {
    checker.allow(undefined);
  }
  return { value, changes: [], hints: [] };
}
