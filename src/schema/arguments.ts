import { SetupError } from "../core/errors.ts";
import type { Schema } from "../core/infer.ts";
import type { JsonSchema } from "../core/json.ts";
import type { Issue } from "./ajv.ts";
import { ArgumentCheck, pick, type Accepted, type Additional, type Values, type Verdict } from "./argument-check.ts";
import { isMisread } from "./coercion.ts";
import { compile, type Compiled } from "./compile.ts";
import { declaredKeys } from "./declared.ts";
import { explain, MAX_ISSUES } from "./explain.ts";
import { fromPointer, toPointer } from "./path.ts";
import type { Repair } from "./repair/index.ts";
import { branches, typesOf } from "./tree.ts";

export type ParsedArguments =
  | (Accepted & { readonly repairs?: readonly Repair[]; readonly problem?: undefined })
  | { readonly problem: string };

interface Options {
  /** The tool's `additionalProperties`. */
  readonly additional?: boolean | Schema;
  /** Whether near misses are repaired. */
  readonly repair?: boolean;
}

/** A tool's or prompt's arguments: the schema to list, and the way from what a caller gave to what the code gets. */
export class Arguments {
  readonly json: JsonSchema;
  readonly #schema: Compiled;
  readonly #additional: Additional;
  readonly #repairs: boolean;
  /** Made for the first call, which most tools of a large server never get. */
  #check: ArgumentCheck | undefined;

  constructor(schema: Compiled, { additional, repair = false }: Options = {}) {
    const { json } = schema;
    const isObject = json["type"] === "object";
    const types = isObject ? [] : branches(json, [json]).flatMap(typesOf);
    if (types.length > 0 && !types.includes("object")) {
      throw new SetupError(`The arguments must be an object, not of type ${types[0]}. Write them as { name: schema }.`);
    }
    const others = compileAdditional(additional);
    [this.#schema, this.#additional, this.#repairs] = [schema, others, repair];
    if (others === undefined) this.json = isObject ? json : { type: "object", ...json };
    else
      this.json = { type: "object", ...json, additionalProperties: typeof others === "object" ? others.json : others };
  }

  /** Checks `given`, repairs it if it is a near miss, and otherwise says in words what is wrong with it. */
  parse(given: Values): ParsedArguments | Promise<ParsedArguments> {
    const { json } = this.#schema;
    this.#check ??= new ArgumentCheck(this.#schema, declaredKeys(branches(json, [json])), this.#additional);
    const verdict = this.#check.run(given);
    return verdict instanceof Promise || verdict.issues ? this.#conclude(this.#check, given, verdict) : verdict;
  }

  async #conclude(check: ArgumentCheck, given: Values, verdict: Verdict | Promise<Verdict>): Promise<ParsedArguments> {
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
    const { value, changes, hints } = propose(this.json, pick(given, open), this.#schema.formats);
    const repairs = changes.filter(({ path }) => !isSettled(fromPointer(path)[0] ?? ""));
    const mended = { ...(value as Values), ...pick(given, keys.filter(isSettled)) };

    const second = repairs.length > 0 ? await check.run(mended) : first;
    if (!second.issues) return { ...second, repairs };
    const places = new Set(second.issues.map(({ path }) => toPointer(path)));
    const isRelevant = (hint: Issue): boolean => places.has(toPointer(hint.path));
    return { problem: explain(this.json, mended, [...second.issues, ...hints.filter(isRelevant)]) };
  }
}

function compileAdditional(additional: Options["additional"]): Additional {
  if (additional === undefined || typeof additional === "boolean") return additional;
  // As a schema for one value, `{}` means anything, not an object with no fields.
  return "~standard" in additional || Object.keys(additional).length > 0 ? compile(additional, "input") : true;
}
