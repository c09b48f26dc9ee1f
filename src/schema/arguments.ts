import { SetupError } from "../core/errors.ts";
import type { Schema } from "../core/infer.ts";
import { preview, type JsonSchema } from "../core/json.ts";
import {
  ArgumentCheck,
  type AcceptedArguments,
  type Additional,
  type CheckResult,
  type Values,
} from "./argument-check.ts";
import type { Issue } from "./checker.ts";
import { CLIENT_ARGUMENT_NAMES, findClientArguments } from "./client-arguments.ts";
import { isMisread } from "./coercion.ts";
import { compile, withExactNumbers, type Compiled } from "./compile.ts";
import { explain, MAX_ISSUES } from "./explain.ts";
import { findRoundedIntegers } from "./numbers.ts";
import type { Effect, Repair } from "./repair/index.ts";
import { branches, typesOf } from "./tree.ts";
import type { Validator } from "./validator.ts";
import { fromPointer, nameOf, pathIn, pick, toPointer } from "./values.ts";

export interface ValidArguments extends AcceptedArguments {
  readonly repairs?: readonly Repair[];
  /** What was given, after the repairs and before the schema's defaults and transforms. */
  readonly repaired?: Values;
  /** The optional properties that were left out because they were null or blank. */
  readonly emptied?: readonly string[];
  readonly problem?: undefined;
}

type ParsedArguments = ValidArguments | { readonly problem: string };

interface Options {
  /** The tool's `additionalProperties`. */
  readonly additional?: boolean | Schema;
  readonly repair?: boolean;
  /** What a call can do. Only for a `read`, which is the default, is an undeclared key dropped rather than refused. */
  readonly effect?: Effect;
  /** The arguments go on to another server. */
  readonly relayed?: boolean;
}

/** The schema of `additionalProperties: true`. */
const anything: Compiled = { json: {}, check: (value) => ({ value }) };

/** A tool's or prompt's arguments: the schema to list, and the way from what a caller gave to what the code gets. */
export class Arguments {
  readonly json: JsonSchema;
  readonly effect: Effect;
  /** What this was built from. */
  readonly schema: Compiled;
  readonly options: Options;
  readonly #validator: Validator;
  readonly #repairs: boolean;
  readonly #createCheck: (mayDrop: boolean) => ArgumentCheck;
  /** The checks are created at the first call, which most tools of a large server never get. */
  #check: ArgumentCheck | undefined;
  #lenientCheck: ArgumentCheck | undefined;

  constructor(schema: Compiled, validator: Validator, options: Options = {}) {
    const { additional, repair = false, effect = "read", relayed = false } = options;
    const { json } = schema;
    const isObject = json["type"] === "object";
    const types = isObject ? [] : branches(json, [json]).flatMap(typesOf);
    if (types.length > 0 && !types.includes("object")) {
      throw new SetupError(`The arguments must be an object, not of type ${types[0]}. Write them as { name: schema }.`);
    }
    const others = compileAdditional(additional, validator);
    this.schema = schema;
    this.options = options;
    this.#validator = validator;
    this.#repairs = repair;
    this.effect = effect;
    this.#createCheck = (mayDrop) =>
      new ArgumentCheck(withExactNumbers(schema, relayed), others && withExactNumbers(others), mayDrop);
    if (others === undefined) this.json = isObject ? json : { type: "object", ...json };
    else this.json = { type: "object", ...json, additionalProperties: others === anything || (others && others.json) };
  }

  /** Returns `given` without the arguments that a known client adds to every call. */
  withoutClientArguments(given: Values): Values {
    if (!CLIENT_ARGUMENT_NAMES.some((name) => name in given)) return given;
    this.#check ??= this.#createCheck(this.effect === "read");
    const added = findClientArguments(given, this.#check.names, this.#check.takesOthers);
    const kept = Object.keys(given).filter((key) => !added.includes(key));
    return pick(given, kept);
  }

  /** Checks `given`, repairs it if it is a near miss, and otherwise says in words what is wrong with it. */
  parse(given: Values): ParsedArguments | Promise<ParsedArguments> {
    this.#check ??= this.#createCheck(this.effect === "read");
    const verdict = this.#check.run(given);
    if (!(verdict instanceof Promise) && !verdict.issues) return verdict;
    return this.#repairOrExplain(this.#check, given, verdict, this.effect);
  }

  /** Describes the integers that a client may have rounded. Without repair they pass, since a string would be refused. */
  explainRounded(given: Values): string | undefined {
    const issues = this.#repairs ? findRoundedIntegers(this.json, given) : [];
    return issues.length > 0 ? explain(this.json, given, issues) : undefined;
  }

  /** Parses the arguments of a stored task again. They were accepted once, so every repair is allowed. */
  reparse(given: Values): Promise<ParsedArguments> {
    this.#lenientCheck ??= this.#createCheck(true);
    return this.#repairOrExplain(this.#lenientCheck, given, this.#lenientCheck.run(given), "read");
  }

  /** Returns the undeclared keys of a stored task's arguments, even invalid ones, spelt as in `dropped`. */
  undeclared(given: Values): string[] {
    this.#lenientCheck ??= this.#createCheck(true);
    return this.#lenientCheck.undeclared(given);
  }

  async #repairOrExplain(
    check: ArgumentCheck,
    given: Values,
    verdict: CheckResult | Promise<CheckResult>,
    effect: Effect,
  ): Promise<ParsedArguments> {
    const first = await verdict;
    if (!first.issues) return first;
    // The author of a field that coerces wants its values converted, even if repair is turned off.
    const repairable = this.#repairs ? first.issues : first.issues.filter(isMisread);
    if (repairable.length === 0 || first.issues.length > MAX_ISSUES)
      return { problem: explain(this.json, given, first.issues) };

    // The tool's own validator may take more than its JSON Schema says, so what it had no issue with is left alone.
    const faulty = new Set(repairable.map(({ path }) => path[0]));
    const isSettled = (key: string): boolean =>
      Object.hasOwn(given, key) &&
      !faulty.has(key) &&
      (!this.#repairs || (check.names.has(key) && !faulty.has(undefined)));
    const keys = Object.keys(given);
    const open = this.#repairs ? keys : keys.filter((key) => faulty.has(key));
    const { propose } = await import("./repair/index.ts");
    const { value, changes, hints } = propose(
      this.#validator,
      this.json,
      pick(given, open),
      this.schema.formats,
      effect,
    );
    const repairs = changes.filter(({ path }) => !isSettled(fromPointer(path)[0] ?? ""));
    const repaired = { ...(value as Values), ...pick(given, keys.filter(isSettled)) };

    const second = repairs.length > 0 ? await check.run(repaired) : first;
    if (!second.issues) {
      const drops = repairs.filter(({ kind }) => kind === "dropped-null" || kind === "dropped-empty");
      return { ...second, repairs, repaired, emptied: drops.map(({ path }) => nameOf(pathIn(repaired, path))) };
    }
    const places = new Set(second.issues.map(({ path }) => toPointer(path)));
    const isRelevant = (hint: Issue): boolean => places.has(toPointer(hint.path));
    return { problem: explain(this.json, repaired, [...second.issues, ...hints.filter(isRelevant)]) };
  }
}

function compileAdditional(additional: Options["additional"], validator: Validator): Additional {
  if (additional === true) return anything;
  if (!additional) return additional;
  // As a schema for one value, `{}` means anything, not an object with no fields.
  return "~standard" in additional || Object.keys(additional).length > 0
    ? compile(additional, "input", validator)
    : anything;
}

/** Returns the notes that tell a caller which of its values the tool or prompt did not get. */
export function droppedNotes({ dropped, emptied }: ValidArguments, kind: "tool" | "prompt"): readonly string[] {
  const notes: string[] = [];
  if (dropped.length > 0) notes.push(`Note: ignored ${quoteAll(dropped)}. This ${kind} has no such argument.`);
  if (emptied?.length) notes.push(`Note: ignored ${quoteAll(emptied)}. A null or a blank there counts as left out.`);
  return notes;
}

function quoteAll(names: readonly string[]): string {
  const quoted = names.slice(0, 20).map((name) => preview(name));
  if (names.length > quoted.length) quoted.push(`and ${names.length - quoted.length} more`);
  return quoted.join(", ");
}
