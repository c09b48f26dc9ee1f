import { messageOf, SetupError } from "../core/errors.ts";
import { isRecord, type JsonSchema } from "../core/json.ts";
import { approximate } from "../core/numerals.ts";
import { bundle, type Bundle, type MutableNode, type Node } from "./bundle.ts";
import { constrains } from "./keywords.ts";
import { relayedTest, toRegExp } from "./patterns/json-schema.ts";
import { matcherFor } from "./patterns/matcher.ts";
import { constantsOf, typesOf } from "./tree.ts";
import type { Validate, Validator, Violation } from "./validator.ts";
import { hasType, pathIn, sizeOf, type Path } from "./values.ts";

/** One way in which a value fails its schema. */
export interface Issue {
  readonly path: Path;
  readonly message: string;
  /** True if the message is a stock one that only restates the schema. An author's own message never does. */
  readonly restates?: boolean;
}

/**
 * References can make a check take exponential time, so following one costs a step. Deciding whether a value is valid
 * gets more steps for a larger value. Listing all of its issues is optional, and gets only a few.
 */
const steps = { listing: 10_000, verdict: 100_000, perValue: 50 };
const UNCHECKABLE = "cannot be checked: it nests too deeply, or the schema's references multiply or loop";

/**
 * Whether `format` constrains a value, or only describes it, as in another server's schema. That server is then also
 * left to judge any pattern that it may read differently.
 */
export type Formats = "enforced" | "annotations";

/** A JSON Schema compiled by a `Validator`, with a bound on the work that one check may do. */
export interface Checker extends Bundle {
  /** Whether a value is valid. Never throws. */
  accepts(value: unknown): boolean;
  /** Returns a value's issues, or none if it is valid. It never throws and never changes the value. */
  issues(value: unknown): Issue[];
  /** Whether `value` fits one node of the bundle. Throws when the budget of steps runs out. */
  fits(node: Node, value: unknown): boolean;
  /** Returns the first issue that `value` has with one node. Throws when the budget of steps runs out. */
  firstIssue(node: Node, value: unknown): Issue | undefined;
  /** Runs `work` on a new budget of steps for `value`. Returns undefined if it runs out of steps or stack. */
  withBudget<Result>(value: unknown, work: () => Result): Result | undefined;
  /** Takes one step from the budget, and throws if none is left. */
  step(): void;
}

type CheckerCache = Record<Formats, WeakMap<JsonSchema, Checker | SetupError>>;

const caches = new WeakMap<Validator, CheckerCache>();

/** Returns a schema's checker, which is compiled once for each schema object. Throws a `SetupError` if that fails. */
export function checkerFor(validator: Validator, schema: JsonSchema, formats: Formats = "enforced"): Checker {
  if (!caches.has(validator)) caches.set(validator, { enforced: new WeakMap(), annotations: new WeakMap() });
  const checkers = caches.get(validator)![formats];
  let checker = checkers.get(schema);
  if (!checker) {
    try {
      checker = createChecker(validator, schema, formats);
    } catch (cause) {
      const reason = cause instanceof RangeError ? "its references nest too deeply" : messageOf(cause);
      checker =
        cause instanceof SetupError ? cause : new SetupError(`The schema cannot be compiled: ${reason}.`, { cause });
    }
    if (isRecord(schema)) checkers.set(schema, checker);
  }
  if (checker instanceof SetupError) throw checker;
  return checker;
}

/** Returns a value's issues, or none if the schema cannot be compiled, so that the check after this one decides. */
export function issuesIfCheckable(
  validator: Validator,
  schema: JsonSchema,
  value: unknown,
  formats?: Formats,
): Issue[] {
  try {
    return checkerFor(validator, schema, formats).issues(value);
  } catch {
    return [];
  }
}

function createChecker(validator: Validator, schema: JsonSchema, formats: Formats): Checker {
  if (!isRecord(schema) && typeof schema !== "boolean") throw new Error("it is not an object");
  const bundled = bundle(schema, onlyConstraints);
  if (bundled.faults.length > 0) throw new Error(bundled.faults[0]);
  let stepsLeft = 0;
  /** The value whose size has not yet been added to the budget. Most checks end before that matters. */
  let unmeasured: unknown;

  function step(): void {
    stepsLeft--;
    if (stepsLeft >= 0) return;
    const size = unmeasured === undefined ? Infinity : sizeOf(unmeasured, 10_000_000);
    if (size === Infinity) throw new RangeError("Out of steps.");
    stepsLeft = size * steps.perValue;
    unmeasured = undefined;
  }

  function withBudget<Result>(value: unknown, work: () => Result, allowance = steps.verdict): Result | undefined {
    stepsLeft = allowance;
    unmeasured = value;
    try {
      return work();
    } catch {
      return undefined;
    } finally {
      unmeasured = undefined;
    }
  }

  /** The result to assume for a pattern that only another server can judge, and how often it was needed. */
  const undecided = { verdict: true, count: 0, includesMismatches: false };

  function testFor(pattern: string): (text: string) => boolean {
    if (formats === "enforced") return matcherFor(toRegExp(pattern)).test;
    const test = relayedTest(pattern);
    return (text) => {
      const verdict = test(text);
      if (verdict !== true) undecided.count++;
      if (verdict === false && undecided.includesMismatches) return true;
      return verdict ?? undecided.verdict;
    };
  }

  const options = { definitions: bundled.definitions, validateFormats: formats === "enforced", step, testFor };
  const compileQuick = validator.createCompiler({ ...options, allErrors: false });
  const quick = compileQuick(bundled.root);
  let listing: Validate | undefined;

  /** Under `not` or `oneOf`, it is a pattern's failure that lets a value pass, so an undecided one is tried both ways. */
  function firstViolations(value: unknown): readonly Violation[] | undefined {
    undecided.count = 0;
    const violations = quick(value);
    if (!violations || undecided.count === 0) return violations;
    try {
      undecided.verdict = false;
      if (!quick(value)) return undefined;
      // Another server judges its own patterns, so a mismatch alone never refuses a value.
      undecided.verdict = true;
      undecided.includesMismatches = true;
      return quick(value);
    } finally {
      undecided.includesMismatches = false;
      undecided.verdict = true;
    }
  }

  function accepts(value: unknown): boolean {
    return withBudget(value, () => firstViolations(approximate(value)) === undefined) ?? false;
  }

  function issues(value: unknown): Issue[] {
    const first = withBudget(value, () => firstViolations(approximate(value)) ?? []);
    if (!first) return [{ path: [], message: UNCHECKABLE }];
    if (first.length === 0) return [];
    // If listing them all takes too long, the issues of the first pass are enough.
    const all = withBudget(undefined, () => allViolations(approximate(value)), steps.listing);
    return (all ?? first).map((violation) => toIssue(violation, value));
  }

  function allViolations(value: unknown): readonly Violation[] | undefined {
    listing ??= validator.createCompiler({ ...options, allErrors: true })(bundled.root);
    return listing(value);
  }

  function fits(node: Node, value: unknown): boolean {
    return quickVerdict(node, value) ?? compileQuick(node)(value) === undefined;
  }

  function firstIssue(node: Node, value: unknown): Issue | undefined {
    if (quickVerdict(node, value)) return undefined;
    // The last error is the node's own; those before it come from the members of a union.
    const own = compileQuick(node)(value)?.at(-1);
    return own && toIssue(own, value);
  }

  return { ...bundled, accepts, issues, fits, firstIssue, withBudget, step };
}

/** Removes annotations and unknown keywords, since a validator may read ids and anchors out of whatever they hold. */
function onlyConstraints(node: MutableNode): Node {
  for (const keyword of Object.keys(node)) if (!constrains(keyword)) delete node[keyword];
  return node;
}

/** Decides by a node's type and constants alone, if it can. Compiling a node takes a thousand times as long. */
function quickVerdict(node: Node, value: unknown): boolean | undefined {
  if (node.type !== undefined && !typesOf(node).some((type) => hasType(value, type))) return false;
  const isContainer = typeof value === "object" && value !== null;
  if (!isContainer && constantsOf(node)?.includes(value) === false) return false;
  const isRead = (keyword: string): boolean =>
    keyword === "type" || (!isContainer && keyword === ("const" in node ? "const" : "enum"));
  return Object.keys(node).every(isRead) ? true : undefined;
}

function toIssue(error: Violation, value: unknown): Issue {
  const path = [...pathIn(value, error.instancePath)];
  const { missingProperty, additionalProperty, unevaluatedProperty } = error.params;
  const key: unknown = missingProperty ?? additionalProperty ?? unevaluatedProperty;
  if (typeof key === "string") path.push(key);
  // Each member of a union reports what it lacks, and said plainly it would seem that all of that is needed.
  if (/\/(anyOf|oneOf)\/\d+\/required$/.test(error.schemaPath))
    return { path, message: "is required by one of the alternatives" };
  const message = error.message ?? `fails "${error.keyword}"`;
  return { path, message, restates: /^must (be|match|have required|NOT have (more|fewer) than)/.test(message) };
}
