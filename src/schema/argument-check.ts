// Validates a call's arguments, and applies the rules for undeclared keys at every depth.
import { preview } from "../core/json.ts";
import { mapNumerals, toNative } from "../core/numerals.ts";
import type { Issue } from "./checker.ts";
import type { Checked, Compiled } from "./compile.ts";
import { MAX_ISSUES } from "./explain.ts";
import {
  findUndeclared,
  guesser,
  namesOf,
  shapesOf,
  wasStripped,
  type Shape,
  type UndeclaredKey,
} from "./undeclared.ts";
import { getOrCreate, joinSome, nameOf, pick, toPointer, type Path } from "./values.ts";
import type { StrippedKey } from "./zod/stripped-keys.ts";

export type Values = Record<string, unknown>;

export interface AcceptedArguments {
  readonly args: Values;
  readonly extra: Values;
  /** The undeclared keys that were given, at any depth, and that the tool does not get. */
  readonly dropped: readonly string[];
  readonly issues?: undefined;
}

export type CheckResult = AcceptedArguments | { readonly issues: readonly Issue[] };

/** A tool's `additionalProperties`, compiled. */
export type Additional = false | Compiled | undefined;

const NONE: Values = Object.freeze({});
const EMPTY: readonly string[] = Object.freeze([]);
const ROOT: Path = Object.freeze([]);

/** Checks a call's arguments as they are. It repairs nothing. */
export class ArgumentCheck {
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
    return checked instanceof Promise ? checked.then((settled) => this.#toResult(settled)) : this.#toResult(checked);
  }

  #toResult(checked: Checked): CheckResult {
    if (checked.issues) return checked;
    const args = checked.value as Values;
    if (!checked.stripped?.length) return { args, extra: NONE, dropped: EMPTY };
    const dropped: string[] = [];
    const issues = this.#declared.judgeStripped(checked.stripped, ROOT, dropped);
    return issues.length > 0 ? { issues } : { args, extra: NONE, dropped };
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
    const known = this.names.size > 0 ? `The arguments are: ${joinSome(this.names, ", ")}` : "There are no arguments";
    const issues: Issue[] = [];
    for (const key of keys) {
      const meant = guess(key);
      if (meant !== undefined) issues.push({ path: [key], message: `No such argument. Did you mean "${meant}"?` });
      else if (this.#undeclared === "refuse") issues.push({ path: [key], message: `No such argument. ${known}` });
    }
    return issues.length > 0 ? { issues } : { value: NONE };
  }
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

    // A key that the listed schema shows too gets the message that is based on that schema.
    const reported = new Map(checked.stripped?.map((key) => [toPointer([...at, ...key.path]), key]));
    const isReported = ({ path }: UndeclaredKey): boolean => reported.has(toPointer(path));
    const stripped = undeclared.filter((key) => isReported(key) || wasStripped(key, checked.value, at));
    if (stripped.length > 0 && !this.#mayDrop) return { issues: toIssues(stripped) };
    for (const { path } of stripped) {
      dropped.push(nameOf(path));
      reported.delete(toPointer(path));
    }
    const issues = this.judgeStripped([...reported.values()], at, dropped);
    return issues.length > 0 ? { issues } : checked;
  }

  /** Returns an issue for each removed key that is refused, and adds the others to `dropped`. */
  judgeStripped(keys: readonly StrippedKey[], at: Path, dropped: string[]): Issue[] {
    const guessers = new Map<object, ReturnType<typeof guesser>>();
    const refusedTexts = new Set<Path | undefined>();
    const issues: Issue[] = [];
    for (const { path, textPath, holder, names } of keys) {
      const meant = getOrCreate(guessers, holder, () => guesser(holder, names))(String(path.at(-1)));
      if (this.#mayDrop && meant === undefined) dropped.push(nameOf([...at, ...path]));
      else if (issues.length <= MAX_ISSUES && !refusedTexts.has(textPath)) {
        // An issue's path has to lead to a value that was given, so the message names the first key inside a text.
        if (textPath) refusedTexts.add(textPath);
        const prefix = textPath ? `It has the key ${preview(nameOf(path.slice(textPath.length)))}. ` : "";
        issues.push({ path: [...at, ...(textPath ?? path)], message: prefix + noSuchKey(names, meant) });
      }
    }
    return issues;
  }
}

function toIssues(keys: readonly UndeclaredKey[]): Issue[] {
  return keys.slice(0, MAX_ISSUES + 1).map((key) => ({ path: key.path, message: reasonFor(key) }));
}

function reasonFor({ path, shapes, meant }: UndeclaredKey): string {
  const key = String(path.at(-1));
  const names = shapes.find((shape) => !shape.takes(key))?.names;
  if (names === undefined) return "A key cannot have this name";
  const isOfAnother = shapes.some((shape) => shape.takes(key));
  return isOfAnother
    ? "It belongs to another form of this object, so it cannot be used with these keys and values"
    : noSuchKey(names, meant);
}

function noSuchKey(names: ReadonlySet<string>, meant: string | undefined): string {
  if (meant !== undefined) return `No such key. Did you mean "${meant}"?`;
  return `No such key here. ${names.size > 0 ? `The keys are: ${joinSome(names, ", ")}` : "There are no keys"}`;
}
