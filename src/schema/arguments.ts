import { SetupError } from "../core/errors.ts";
import type { Schema } from "../core/infer.ts";
import { preview, type JsonSchema } from "../core/json.ts";
import { ArgumentCheck, pick, type Accepted, type Additional, type Values, type Verdict } from "./argument-check.ts";
import type { Issue } from "./checker.ts";
import { isMisread } from "./coercion.ts";
import { compile, type Compiled } from "./compile.ts";
import { explain, MAX_ISSUES } from "./explain.ts";
import { withExactNumbers } from "./numbers.ts";
import { fromPointer, nameOf, pathIn, toPointer } from "./path.ts";
import type { Effect, Repair } from "./repair/index.ts";
import { branches, typesOf } from "./tree.ts";
import type { Validator } from "./validator.ts";

/** Arguments that a tool can run with. */
export interface ValidArguments extends Accepted {
  readonly repairs?: readonly Repair[];
  /** The optional properties that were left out because they were null or blank. */
  readonly emptied?: readonly string[];
  readonly problem?: undefined;
}

export type ParsedArguments = ValidArguments | { readonly problem: string };

interface Options {
  /** The tool's `additionalProperties`. */
  readonly additional?: boolean | Schema;
  /** Whether near misses are repaired. */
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
  readonly #schema: Compiled;
  readonly #validator: Validator;
  readonly #additional: Additional;
  readonly #repairs: boolean;
  readonly #relayed: boolean;
  /** Made for the first call, which most tools of a large server never get. */
  #check: ArgumentCheck | undefined;
  #lenientCheck: ArgumentCheck | undefined;

  constructor(
    schema: Compiled,
    validator: Validator,
    { additional, repair = false, effect = "read", relayed = false }: Options = {},
  ) {
    const { json } = schema;
    const isObject = json["type"] === "object";
    const types = isObject ? [] : branches(json, [json]).flatMap(typesOf);
    if (types.length > 0 && !types.includes("object")) {
      throw new SetupError(`The arguments must be an object, not of type ${types[0]}. Write them as { name: schema }.`);
    }
    const others = compileAdditional(additional, validator);
    this.#schema = schema;
    this.#validator = validator;
    this.#additional = others;
    this.#repairs = repair;
    this.effect = effect;
    this.#relayed = relayed;
    if (others === undefined) this.json = isObject ? json : { type: "object", ...json };
    else this.json = { type: "object", ...json, additionalProperties: others === anything || (others && others.json) };
  }

  /** Checks `given`, repairs it if it is a near miss, and otherwise says in words what is wrong with it. */
  parse(given: Values): ParsedArguments | Promise<ParsedArguments> {
    this.#check ??= this.#createCheck(this.effect === "read");
    const verdict = this.#check.run(given);
    if (!(verdict instanceof Promise) && !verdict.issues) return verdict;
    return this.#conclude(this.#check, given, verdict, this.effect);
  }

  /** Reads the arguments of a stored task again. They have been accepted, so every repair is allowed. */
  reparse(given: Values): Promise<ParsedArguments> {
    this.#lenientCheck ??= this.#createCheck(true);
    return this.#conclude(this.#lenientCheck, given, this.#lenientCheck.run(given), "read");
  }

  /** The undeclared keys of a stored task's arguments, spelt as in `dropped`. It works on invalid arguments too. */
  undeclared(given: Values): string[] {
    this.#lenientCheck ??= this.#createCheck(true);
    return this.#lenientCheck.undeclared(given);
  }

  #createCheck(mayDrop: boolean): ArgumentCheck {
    const additional = this.#additional && withExactNumbers(this.#additional);
    return new ArgumentCheck(withExactNumbers(this.#schema, this.#relayed), additional, mayDrop);
  }

  async #conclude(
    check: ArgumentCheck,
    given: Values,
    verdict: Verdict | Promise<Verdict>,
    effect: Effect,
  ): Promise<ParsedArguments> {
    const first = await verdict;
    if (!first.issues) return first;
    // A field that coerces has asked for its values to be read, even where nothing else is repaired.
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
      this.#schema.formats,
      effect,
    );
    const repairs = changes.filter(({ path }) => !isSettled(fromPointer(path)[0] ?? ""));
    const mended = { ...(value as Values), ...pick(given, keys.filter(isSettled)) };

    const second = repairs.length > 0 ? await check.run(mended) : first;
    if (!second.issues) {
      const drops = repairs.filter(({ kind }) => kind === "dropped-null" || kind === "dropped-empty");
      return { ...second, repairs, emptied: drops.map(({ path }) => nameOf(pathIn(mended, path))) };
    }
    const places = new Set(second.issues.map(({ path }) => toPointer(path)));
    const isRelevant = (hint: Issue): boolean => places.has(toPointer(hint.path));
    return { problem: explain(this.json, mended, [...second.issues, ...hints.filter(isRelevant)]) };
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

const NO_NOTES: readonly string[] = Object.freeze([]);

/** What a result says about the values that were given, and that the tool or prompt did not get. */
export function droppedNotes({ dropped, emptied }: ValidArguments, kind: "tool" | "prompt"): readonly string[] {
  if (dropped.length === 0 && !emptied?.length) return NO_NOTES;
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
