import { SetupError } from "../core/errors.ts";
import type { Schema } from "../core/infer.ts";
import { preview, type JsonSchema } from "../core/json.ts";
import { mapNumerals, toNative } from "../core/numerals.ts";
import type { Issue } from "./checker.ts";
import { CLIENT_ARGUMENT_NAMES, findClientArguments } from "./client-arguments.ts";
import { isMisread } from "./coercion.ts";
import { compile, withExactNumbers, type Checked, type Compiled } from "./compile.ts";
import { explain, MAX_ISSUES } from "./explain.ts";
import { findRoundedIntegers } from "./numbers.ts";
import type { Effect, Repair } from "./repair/index.ts";
import { branches, typesOf } from "./tree.ts";
import {
  findUndeclared,
  guesser,
  namesOf,
  shapesOf,
  wasStripped,
  type Shape,
  type UndeclaredKey,
} from "./undeclared.ts";
import type { Validator } from "./validator.ts";
import { fromPointer, nameOf, pathIn, toPointer, type Path } from "./values.ts";

export interface ValidArguments extends Accepted {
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
  readonly #formats: Compiled["formats"];
  readonly #validator: Validator;
  readonly #repairs: boolean;
  readonly #createCheck: (mayDrop: boolean) => ArgumentCheck;
  /** The checks are created at the first call, which most tools of a large server never get. */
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
    this.#formats = schema.formats;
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
    const { value, changes, hints } = propose(this.#validator, this.json, pick(given, open), this.#formats, effect);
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
  if (dropped.length === 0 && !emptied?.length) return EMPTY;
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

export type Values = Record<string, unknown>;

interface Accepted {
  readonly args: Values;
  readonly extra: Values;
  /** The undeclared keys that were given, at any depth, and that the tool does not get. */
  readonly dropped: readonly string[];
  readonly issues?: undefined;
}

type CheckResult = Accepted | { readonly issues: readonly Issue[] };

/** A tool's `additionalProperties`, compiled. */
type Additional = false | Compiled | undefined;

const NONE: Values = Object.freeze({});
const EMPTY: readonly string[] = Object.freeze([]);
const ROOT: Path = Object.freeze([]);
const MAX_NAMES = 50;

/** Validates a call's arguments and applies the rules for undeclared ones. It repairs nothing. */
class ArgumentCheck {
  readonly names: ReadonlySet<string>;
  readonly #declared: DeepCheck;
  /** What happens to an undeclared argument. `pass` leaves it to a schema that takes such keys itself. */
  readonly #undeclared: "drop" | "refuse" | "extra" | "pass";
  readonly #other: DeepCheck | undefined;

  /** `mayDrop` says whether a key that the schema neither declares nor forbids is dropped, rather than refused. */
  constructor(schema: Compiled, additional: Additional, mayDrop: boolean) {
    this.#declared = new DeepCheck(schema, mayDrop);
    this.#other = additional ? new DeepCheck(additional, mayDrop) : undefined;
    const shapes = this.#declared.shapes.filter((shape) => shape.allows({}));
    this.names = namesOf(shapes);
    if (additional !== undefined) this.#undeclared = additional ? "extra" : "refuse";
    else if (shapes.some(({ others, hasPatterns }) => others === "invited" || hasPatterns)) this.#undeclared = "pass";
    else this.#undeclared = mayDrop && shapes.every(({ others }) => others === "unsaid") ? "drop" : "refuse";
  }

  get takesOthers(): boolean {
    return this.#undeclared === "extra" || this.#undeclared === "pass";
  }

  /** This is the fast path: with only declared keys and a synchronous schema, it creates no promise. */
  run(given: Values): CheckResult | Promise<CheckResult> {
    for (const key in given) if (!this.names.has(key)) return this.#runInFull(given);
    if (!this.#declared.isPlain(given)) return this.#runInFull(given);
    const checked = this.#declared.schema.check(given);
    return checked instanceof Promise ? checked.then(toCheckResult) : toCheckResult(checked);
  }

  /** Returns the keys, at any depth, that the schema neither declares nor allows. `given` need not be valid. */
  undeclared(given: Values): string[] {
    const isExtra = (path: Path): boolean => this.#other !== undefined && !this.names.has(String(path[0]));
    const found = findUndeclared(this.#declared.shapes, given, ROOT);
    return found.filter(({ path, isCertain }) => isCertain && !isExtra(path)).map(({ path }) => nameOf(path));
  }

  async #runInFull(given: Values): Promise<CheckResult> {
    const dropped: string[] = [];
    const others = Object.keys(given).filter((key) => !this.names.has(key) && given[key] !== undefined);
    if (others.length === 0 || this.#undeclared === "pass") {
      const checked = await this.#declared.run(given, ROOT, dropped);
      if (checked.issues) return checked;
      const extra = mapNumerals(pick(given, others), toNative) as Values;
      return { args: checked.value as Values, extra, dropped };
    }

    const present = Object.keys(given).filter((key) => this.names.has(key));
    const checked = await this.#declared.run(pick(given, present), ROOT, dropped);
    const extra = this.#other ? await this.#checkExtra(given, others, dropped) : this.#refuse(given, others);
    if (checked.issues || extra.issues) return { issues: [...(extra.issues ?? []), ...(checked.issues ?? [])] };
    const ignored = this.#undeclared === "drop" ? [...others, ...dropped] : dropped;
    return { args: checked.value as Values, extra: extra.value, dropped: ignored };
  }

  async #checkExtra(given: Values, keys: readonly string[], dropped: string[]): Promise<Checked<Values>> {
    const entries: [string, unknown][] = [];
    const issues: Issue[] = [];
    for (const key of keys) {
      const checked = await this.#other!.run(given[key], [key], dropped);
      if (!checked.issues) entries.push([key, checked.value]);
      for (const issue of checked.issues ?? []) issues.push(issue);
    }
    return issues.length > 0 ? { issues } : { value: Object.fromEntries(entries) };
  }

  /** Even where others are dropped, a likely misspelling is refused: dropping it would silently change the call. */
  #refuse(given: Values, keys: readonly string[]): Checked<Values> {
    const guess = guesser(given, this.names);
    const known = this.names.size > 0 ? `The arguments are: ${listOf(this.names)}` : "There are no arguments";
    const issues: Issue[] = [];
    for (const key of keys) {
      const meant = guess(key);
      if (meant !== undefined) issues.push({ path: [key], message: `No such argument. Did you mean "${meant}"?` });
      else if (this.#undeclared === "refuse") issues.push({ path: [key], message: `No such argument. ${known}` });
    }
    return issues.length > 0 ? { issues } : { value: NONE };
  }
}

function toCheckResult(checked: Checked): CheckResult {
  return checked.issues ? checked : { args: checked.value as Values, extra: NONE, dropped: EMPTY };
}

/** A schema's own check, with the rule for undeclared keys applied to every object in a value. */
class DeepCheck {
  readonly schema: Compiled;
  readonly shapes: readonly Shape[];
  readonly #mayDrop: boolean;

  constructor(schema: Compiled, mayDrop: boolean) {
    this.schema = schema;
    this.shapes = shapesOf(schema.json);
    this.#mayDrop = mayDrop;
  }

  /** Whether the schema's own check is enough, because no key is undeclared and no value could be misread. */
  isPlain(given: Values): boolean {
    return findUndeclared(this.shapes, given, ROOT).length === 0 && !this.schema.misread?.(given).length;
  }

  /** Checks the part of the arguments at `at`, and adds the keys that it loses to `dropped`. */
  async run(value: unknown, at: Path, dropped: string[]): Promise<Checked> {
    const undeclared = findUndeclared(this.shapes, value, at);
    const refused = undeclared.filter(({ isCertain, meant }) => (this.#mayDrop ? meant !== undefined : isCertain));
    const misread = this.schema.misread?.(value) ?? [];
    const checked = await this.schema.check(value);
    const faults = [...misread, ...(checked.issues ?? [])].map((issue) => ({ ...issue, path: [...at, ...issue.path] }));
    if (checked.issues || refused.length + faults.length > 0) return { issues: [...toIssues(refused), ...faults] };

    const stripped = undeclared.filter((key) => wasStripped(key, checked.value, at));
    if (stripped.length > 0 && !this.#mayDrop) return { issues: toIssues(stripped) };
    for (const { path } of stripped) dropped.push(nameOf(path));
    return checked;
  }
}

function toIssues(keys: readonly UndeclaredKey[]): Issue[] {
  return keys.slice(0, MAX_ISSUES + 1).map((key) => ({ path: key.path, message: reasonFor(key) }));
}

function reasonFor({ path, shapes, meant }: UndeclaredKey): string {
  if (meant !== undefined) return `No such key. Did you mean "${meant}"?`;
  const key = String(path.at(-1));
  const names = shapes.find((shape) => !shape.takes(key))?.names;
  if (names === undefined) return "A key cannot have this name";
  const known = names.size > 0 ? `The keys are: ${listOf(names)}` : "There are no keys";
  const isOfAnother = shapes.some((shape) => shape.takes(key));
  return isOfAnother
    ? "It belongs to another form of this object, so it cannot be used with these keys and values"
    : `No such key here. ${known}`;
}

function listOf(names: ReadonlySet<string>): string {
  const listed: string[] = [];
  for (const name of names) {
    if (listed.length === MAX_NAMES) return `${listed.join(", ")} and ${names.size - MAX_NAMES} more`;
    listed.push(name);
  }
  return listed.join(", ");
}

function pick(values: Values, keys: readonly string[]): Values {
  return Object.fromEntries(keys.map((key) => [key, values[key]]));
}
