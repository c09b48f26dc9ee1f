import { SetupError } from "../core/errors.ts";
import type { Schema } from "../core/infer.ts";
import type { JsonSchema } from "../core/json.ts";
import { closest } from "../core/spelling.ts";
import type { Issue } from "./ajv.ts";
import { compile, type Checked, type Compiled } from "./compile.ts";
import { declaredKeys, type Declared } from "./declared.ts";
import { explain } from "./explain.ts";
import { branches, typesOf } from "./tree.ts";

type Values = Record<string, unknown>;

export type ParsedArguments =
  | { readonly args: Values; readonly extra: Values; readonly dropped: readonly string[]; readonly problem?: undefined }
  | { readonly problem: string };

const NONE: Values = Object.freeze({});

/** A tool's or prompt's arguments: the schema to list, and the rules for declared and undeclared ones. */
export class Arguments {
  readonly json: JsonSchema;
  readonly #schema: Compiled;
  readonly #declared: Declared;
  /** What becomes of an undeclared argument: `pass` leaves it to a schema that takes such keys itself. */
  readonly #undeclared: "drop" | "refuse" | "extra" | "pass";
  readonly #extraSchema: Compiled | undefined;

  constructor(schema: Schema = {}, additional?: boolean | Schema) {
    this.#schema = compile(schema, "input");
    const { json } = this.#schema;
    const types = branches(json, [json]).flatMap(typesOf);
    if (types.length > 0 && !types.includes("object")) {
      throw new SetupError(`The arguments must be an object, not of type ${types[0]}. Write them as { name: schema }.`);
    }
    this.#declared = declaredKeys(json);
    // As a schema for one value, `{}` means anything, not an object with no fields.
    const isSchema = additional !== undefined && typeof additional !== "boolean";
    const isConstraint = isSchema && ("~standard" in additional || Object.keys(additional).length > 0);
    this.#extraSchema = isConstraint ? compile(additional, "input") : undefined;
    if (additional === undefined) {
      this.#undeclared = ({ taken: "pass", refused: "refuse", unsaid: "drop" } as const)[this.#declared.others];
      this.json = { type: "object", ...json };
    } else {
      this.#undeclared = additional ? "extra" : "refuse";
      this.json = { type: "object", ...json, additionalProperties: this.#extraSchema?.json ?? Boolean(additional) };
    }
  }

  /** Checks `given`, and says in words what is wrong with it, if anything. */
  async parse(given: Values): Promise<ParsedArguments> {
    const others = Object.keys(given).filter((key) => !this.#declared.names.has(key));
    if (others.length === 0 || this.#undeclared === "pass") {
      const checked = await this.#schema.check(given);
      if (checked.issues) return { problem: explain(this.json, given, checked.issues) };
      return { args: checked.value as Values, extra: others.length > 0 ? pick(given, others) : NONE, dropped: [] };
    }

    const present = [...this.#declared.names].filter((name) => Object.hasOwn(given, name));
    const checked = await this.#schema.check(pick(given, present));
    const extra = this.#undeclared === "extra" ? await this.#checkExtra(given, others) : this.#refuse(given, others);
    if (checked.issues || extra.issues) {
      return { problem: explain(this.json, given, [...(extra.issues ?? []), ...(checked.issues ?? [])]) };
    }
    return { args: checked.value as Values, extra: extra.value, dropped: this.#undeclared === "drop" ? others : [] };
  }

  async #checkExtra(given: Values, keys: readonly string[]): Promise<Checked<Values>> {
    const entries: [string, unknown][] = [];
    const issues: Issue[] = [];
    for (const key of keys) {
      const checked = (await this.#extraSchema?.check(given[key])) ?? { value: given[key] };
      if (!checked.issues) entries.push([key, checked.value]);
      for (const { path, message } of checked.issues ?? []) issues.push({ path: [key, ...path], message });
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

function pick(values: Values, keys: readonly string[]): Values {
  return Object.fromEntries(keys.map((key) => [key, values[key]]));
}
