import { SetupError } from "../core/errors.ts";
import type { Schema } from "../core/infer.ts";
import type { JsonSchema } from "../core/json.ts";
import { closest } from "../core/spelling.ts";
import type { Formats, Issue } from "./ajv.ts";
import { isMisread } from "./coercion.ts";
import { compile, type Checked, type Compiled } from "./compile.ts";
import { declaredKeys, type Declared } from "./declared.ts";
import { explain, nameOf } from "./explain.ts";
import type { Change } from "./repair/index.ts";
import { strayFinder } from "./strays.ts";
import { branches, fromPointer, toPointer, typesOf, valueAt, type Path } from "./tree.ts";

type Values = Record<string, unknown>;

interface Accepted {
  readonly args: Values;
  readonly extra: Values;
  readonly dropped: readonly string[];
  readonly repairs?: readonly Change[];
}

export type ParsedArguments = (Accepted & { readonly problem?: undefined }) | { readonly problem: string };

interface Options {
  /** The tool's `additionalProperties`. */
  readonly additional?: boolean | Schema;
  /** Whether near misses are repaired. */
  readonly repair?: boolean;
}

/** Checks the part of the arguments at `at`, and adds the nested keys that it loses to `dropped`. */
type DeepCheck = (value: unknown, at: Path, dropped: string[]) => Promise<Checked>;

const NONE: Values = Object.freeze({});

/** A tool's or prompt's arguments: the schema to list, and the rules for declared and undeclared ones. */
export class Arguments {
  readonly json: JsonSchema;
  readonly #checkDeclared: DeepCheck;
  readonly #declared: Declared;
  /** What becomes of an undeclared argument: `pass` leaves it to a schema that takes such keys itself. */
  readonly #undeclared: "drop" | "refuse" | "extra" | "pass";
  readonly #checkOther: DeepCheck | undefined;

  readonly #repairs: boolean;
  readonly #formats: Formats | undefined;

  constructor(schema: Compiled, { additional, repair = false }: Options = {}) {
    this.#checkDeclared = deepCheck(schema, 1);
    this.#repairs = repair;
    this.#formats = schema.formats;
    const { json } = schema;
    const all = branches(json, [json]);
    const types = all.flatMap(typesOf);
    if (types.length > 0 && !types.includes("object")) {
      throw new SetupError(`The arguments must be an object, not of type ${types[0]}. Write them as { name: schema }.`);
    }
    this.#declared = declaredKeys(all);
    // As a schema for one value, `{}` means anything, not an object with no fields.
    const isSchema = additional !== undefined && typeof additional !== "boolean";
    const isConstraint = isSchema && ("~standard" in additional || Object.keys(additional).length > 0);
    const extraSchema = isConstraint ? compile(additional, "input") : undefined;
    this.#checkOther = extraSchema && deepCheck(extraSchema, 0);
    if (additional === undefined) {
      this.#undeclared = ({ taken: "pass", refused: "refuse", unsaid: "drop" } as const)[this.#declared.others];
      this.json = { type: "object", ...json };
    } else {
      this.#undeclared = additional ? "extra" : "refuse";
      this.json = { type: "object", ...json, additionalProperties: extraSchema?.json ?? Boolean(additional) };
    }
  }

  /** Checks `given`, repairs it if it is a near miss, and otherwise says in words what is wrong with it. */
  async parse(given: Values): Promise<ParsedArguments> {
    const first = await this.#check(given);
    if (!first.issues) return first.value;
    // A field that coerces has asked for its values to be read, even where nothing else is repaired.
    const repairable = this.#repairs ? first.issues : first.issues.filter(isMisread);
    if (repairable.length === 0) return { problem: explain(this.json, given, first.issues) };

    // The tool's own validator may take more than its JSON Schema says, so what it had no issue with is left alone.
    const faulty = new Set(repairable.map(({ path }) => path[0]));
    const isSettled = (key: string): boolean =>
      Object.hasOwn(given, key) &&
      !faulty.has(key) &&
      (!this.#repairs || (this.#declared.names.has(key) && !faulty.has(undefined)));
    const { propose } = await import("./repair/index.ts");
    const open = this.#repairs
      ? given
      : pick(
          given,
          Object.keys(given).filter((key) => faulty.has(key)),
        );
    const { value, changes, hints } = propose(this.json, open, this.#formats);
    const repairs = changes.filter(({ path }) => !isSettled(fromPointer(path)[0] ?? ""));
    const mended = { ...(value as Values), ...pick(given, Object.keys(given).filter(isSettled)) };

    const second = repairs.length > 0 ? await this.#check(mended) : first;
    if (!second.issues) return { ...second.value, repairs };
    const isRelevant = (hint: Issue): boolean =>
      second.issues.some(({ path }) => toPointer(path) === toPointer(hint.path));
    return { problem: explain(this.json, mended, [...second.issues, ...hints.filter(isRelevant)]) };
  }

  async #check(given: Values): Promise<Checked<Accepted>> {
    const dropped: string[] = [];
    const others = Object.keys(given).filter((key) => !this.#declared.names.has(key));
    if (others.length === 0 || this.#undeclared === "pass") {
      const checked = await this.#checkDeclared(given, [], dropped);
      if (checked.issues) return checked;
      return {
        value: { args: checked.value as Values, extra: others.length > 0 ? pick(given, others) : NONE, dropped },
      };
    }

    const present = Object.keys(given).filter((key) => this.#declared.names.has(key));
    const checked = await this.#checkDeclared(pick(given, present), [], dropped);
    const extra =
      this.#undeclared === "extra" ? await this.#checkExtra(given, others, dropped) : this.#refuse(given, others);
    if (checked.issues || extra.issues) return { issues: [...(extra.issues ?? []), ...(checked.issues ?? [])] };
    return {
      value: {
        args: checked.value as Values,
        extra: extra.value,
        dropped: this.#undeclared === "drop" ? [...others, ...dropped] : dropped,
      },
    };
  }

  async #checkExtra(given: Values, keys: readonly string[], dropped: string[]): Promise<Checked<Values>> {
    const entries: [string, unknown][] = [];
    const issues: Issue[] = [];
    for (const key of keys) {
      const checked = (await this.#checkOther?.(given[key], [key], dropped)) ?? { value: given[key] };
      if (!checked.issues) entries.push([key, checked.value]);
      for (const issue of checked.issues ?? []) issues.push({ ...issue, path: [key, ...issue.path] });
    }
    return issues.length > 0 ? { issues } : { value: Object.fromEntries(entries) };
  }

  /** Even where others are dropped, a likely misspelling is refused: dropping it would silently change the call. */
  #refuse(given: Values, keys: readonly string[]): Checked<Values> {
    const names = [...this.#declared.names];
    const absent = names.filter((name) => !Object.hasOwn(given, name));
    const known = names.length > 0 ? `The arguments are: ${names.join(", ")}` : "There are no arguments";
    const issues = keys.flatMap((key) => {
      const meant = closest(key, absent);
      if (meant !== undefined) return { path: [key], message: `No such argument. Did you mean "${meant}"?` };
      return this.#undeclared === "refuse" ? { path: [key], message: `No such argument. ${known}` } : [];
    });
    return issues.length > 0 ? { issues } : { value: NONE };
  }
}

/** A schema's own check, with the rule for undeclared keys applied to every object from `depth` down. */
function deepCheck(schema: Compiled, depth: number): DeepCheck {
  const findStrays = strayFinder(schema.json, depth);
  return async (value, at, dropped) => {
    const strays = findStrays(value);
    const misread = schema.misread?.(value) ?? [];
    const checked = await schema.check(value);
    if (strays.length + misread.length === 0) return checked;
    const misses = strays.flatMap(({ path, meant }) =>
      meant === undefined ? [] : { path, message: `No such key. Did you mean "${meant}"?` },
    );
    const issues = [...misses, ...misread, ...(checked.issues ?? [])];
    if (checked.issues || issues.length > 0) return { issues };
    // Some validators strip such keys, and others hand them on.
    for (const { path } of strays)
      if (valueAt(checked.value, path) === undefined) dropped.push(nameOf([...at, ...path]));
    return checked;
  };
}

function pick(values: Values, keys: readonly string[]): Values {
  return Object.fromEntries(keys.map((key) => [key, values[key]]));
}
