import { messageOf } from "../../core/errors.ts";
import { nestsDeeperThan, type JsonSchema } from "../../core/json.ts";
import { approximate } from "../../core/numerals.ts";
import { checkerFor, type Checker, type Formats } from "../checker.ts";
import { assertJsonSchema } from "../libraries.ts";
import type { Validator } from "../validator.ts";
import { getOrCreate, toPointer } from "../values.ts";
import { repairRoot, unrepaired, type Attempt, type Effect, type Repair, type RepairContext } from "./walk.ts";

export type { RepairKind } from "./readings.ts";
export type { Effect, Repair } from "./walk.ts";

/** The result of `repair`: a valid value, or the reason why there is none. `path` is a JSON Pointer into the value. */
export type RepairResult =
  | { readonly outcome: "unchanged" | "repaired"; readonly value: unknown; readonly changes: readonly Repair[] }
  | { readonly outcome: "refused"; readonly path: string; readonly message: string };

/** The options of `repair`. */
export interface RepairOptions {
  /** What the call can do: `"write"` and `"destructive"` allow fewer repairs than `"read"`, which is the default. */
  readonly effect?: Effect;
}

/** Implements the public `repair`, with the given validator. */
export function repairWith(
  validator: Validator,
  schema: JsonSchema,
  value: unknown,
  { effect = "read" }: RepairOptions = {},
): RepairResult {
  assertJsonSchema(schema);
  let checker: Checker;
  try {
    checker = checkerFor(validator, schema);
  } catch (thrown) {
    return { outcome: "refused", path: "", message: messageOf(thrown) };
  }
  if (checker.accepts(value)) return { outcome: "unchanged", value, changes: [] };

  const { value: repaired, changes, hints, fault } = attempt({ checker, effect, isProposal: false }, value);
  const issue = fault ?? checker.issues(repaired)[0];
  if (!issue) return { outcome: "repaired", value: repaired, changes };
  const path = toPointer(issue.path);
  const hint = hints.find((other) => toPointer(other.path) === path);
  const sentence = `${path || "The value"} ${issue.message}`.replace(/(?<![.?])$/, ".");
  return { outcome: "refused", path, message: hint ? `${sentence} ${hint.message}` : sentence };
}

/**
 * Proposes repairs for a caller that validates the result itself. Unlike `repair`, it also respells a key in an object
 * that is valid without it, unless the schema allows other keys, and it reads a large number in text as an exact
 * `Numeral`. It never throws.
 */
export function propose(
  validator: Validator,
  schema: JsonSchema,
  value: unknown,
  formats?: Formats,
  effect: Effect = "read",
): Attempt {
  try {
    const checker = approximating(checkerFor(validator, schema, formats));
    const { value: repaired, changes, hints } = attempt({ checker, effect, isProposal: true }, value);
    return { value: repaired, changes, hints };
  } catch {
    return unrepaired(value);
  }
}

/** A checker for one walk, which judges an exact numeral by its nearest double. Each part is approximated once. */
function approximating(checker: Checker): Checker {
  const known = new Map<unknown, unknown>();
  const seen = (value: unknown): unknown => getOrCreate(known, value, () => approximate(value));
  return {
    ...checker,
    fits: (node, value) => checker.fits(node, seen(value)),
    firstIssue: (node, value) => checker.firstIssue(node, seen(value)),
  };
}

const MAX_DEPTH = 128;

/** A value that nests too deeply, or whose repair runs out of steps, is left as it was given. */
function attempt(context: RepairContext, value: unknown): Attempt {
  const work = (): Attempt | undefined => (nestsDeeperThan(value, MAX_DEPTH) ? undefined : repairRoot(context, value));
  return context.checker.withBudget(value, work) ?? unrepaired(value);
}
