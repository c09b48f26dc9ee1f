import { mapNumerals, toNative } from "../core/numerals.ts";
import type { Issue } from "./checker.ts";
import type { Checked, Compiled } from "./compile.ts";
import { MAX_ISSUES } from "./explain.ts";
import { nameOf, type Path } from "./path.ts";
import { shapesOf, type Shape } from "./shapes.ts";
import { findUndeclared, guesser, namesOf, wasStripped, type UndeclaredKey } from "./undeclared.ts";

export type Values = Record<string, unknown>;

export interface Accepted {
  readonly args: Values;
  readonly extra: Values;
  /** The undeclared keys that were given, at any depth, and that the tool does not get. */
  readonly dropped: readonly string[];
  readonly issues?: undefined;
}

export type Verdict = Accepted | { readonly issues: readonly Issue[] };

/** A tool's `additionalProperties`, compiled. */
export type Additional = false | Compiled | undefined;

const NONE: Values = Object.freeze({});
const NO_KEYS: readonly string[] = Object.freeze([]);
const ROOT: Path = Object.freeze([]);
const MAX_NAMES = 50;

/** A schema's own check of a call's arguments, with the rules for those that it does not declare. It repairs nothing. */
export class ArgumentCheck {
  readonly names: ReadonlySet<string>;
  readonly #declared: DeepCheck;
  /** What becomes of an undeclared argument: `pass` leaves it to a schema that takes such keys itself. */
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

  /** Most calls have only declared keys and a validator that does not await, and then this makes no promise either. */
  run(given: Values): Verdict | Promise<Verdict> {
    for (const key in given) if (!this.names.has(key)) return this.#runInFull(given);
    if (!this.#declared.isPlain(given)) return this.#runInFull(given);
    const checked = this.#declared.schema.check(given);
    return checked instanceof Promise ? checked.then(toVerdict) : toVerdict(checked);
  }

  /** The keys that nothing declares or invites, at any depth, whatever else is wrong with `given`. */
  undeclared(given: Values): string[] {
    const isExtra = (path: Path): boolean => this.#other !== undefined && !this.names.has(String(path[0]));
    const found = findUndeclared(this.#declared.shapes, given, ROOT);
    return found.filter(({ path, isCertain }) => isCertain && !isExtra(path)).map(({ path }) => nameOf(path));
  }

  async #runInFull(given: Values): Promise<Verdict> {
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
    const extra = this.#other
      ? await this.#checkExtra(this.#other, given, others, dropped)
      : this.#refuse(given, others);
    if (checked.issues || extra.issues) return { issues: [...(extra.issues ?? []), ...(checked.issues ?? [])] };
    const ignored = this.#undeclared === "drop" ? [...others, ...dropped] : dropped;
    return { args: checked.value as Values, extra: extra.value, dropped: ignored };
  }

  async #checkExtra(
    check: DeepCheck,
    given: Values,
    keys: readonly string[],
    dropped: string[],
  ): Promise<Checked<Values>> {
    const entries: [string, unknown][] = [];
    const issues: Issue[] = [];
    for (const key of keys) {
      const checked = await check.run(given[key], [key], dropped);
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

function toVerdict(checked: Checked): Verdict {
  return checked.issues ? checked : { args: checked.value as Values, extra: NONE, dropped: NO_KEYS };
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

  /** Whether the schema's own check says all that there is to say of a call's arguments. */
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

export function pick(values: Values, keys: readonly string[]): Values {
  return Object.fromEntries(keys.map((key) => [key, values[key]]));
}
