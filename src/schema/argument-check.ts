import type { Issue } from "./ajv.ts";
import type { Checked, Compiled } from "./compile.ts";
import type { Declared } from "./declared.ts";
import { nameOf, valueAt, type Path } from "./path.ts";
import { guesser, strayFinder, type Stray } from "./strays.ts";

export type Values = Record<string, unknown>;

export interface Accepted {
  readonly args: Values;
  readonly extra: Values;
  /** The keys that were given, at any depth, and that the tool does not get. */
  readonly dropped: readonly string[];
  readonly issues?: undefined;
}

export type Verdict = Accepted | { readonly issues: readonly Issue[] };

/** A tool's `additionalProperties`, with a schema compiled. */
export type Additional = boolean | Compiled | undefined;

const NONE: Values = Object.freeze({});
const NO_KEYS: readonly string[] = Object.freeze([]);

/** A schema's own check of a call's arguments, with the rules for those that it does not declare. It repairs nothing. */
export class ArgumentCheck {
  readonly names: ReadonlySet<string>;
  readonly #declared: DeepCheck;
  /** What becomes of an undeclared argument: `pass` leaves it to a schema that takes such keys itself. */
  readonly #undeclared: "drop" | "refuse" | "extra" | "pass";
  readonly #other: DeepCheck | undefined;

  constructor(schema: Compiled, { names, others }: Declared, additional: Additional) {
    this.names = names;
    this.#declared = new DeepCheck(schema, 1);
    this.#other = typeof additional === "object" ? new DeepCheck(additional, 0) : undefined;
    if (additional !== undefined) this.#undeclared = additional ? "extra" : "refuse";
    else this.#undeclared = ({ taken: "pass", refused: "refuse", unsaid: "drop" } as const)[others];
  }

  /** Most calls have only declared keys and a validator that does not await, and then this makes no promise either. */
  run(given: Values): Verdict | Promise<Verdict> {
    for (const key in given) if (!this.names.has(key)) return this.#runInFull(given);
    if (!this.#declared.isPlain(given)) return this.#runInFull(given);
    const checked = this.#declared.schema.check(given);
    return checked instanceof Promise ? checked.then(toVerdict) : toVerdict(checked);
  }

  async #runInFull(given: Values): Promise<Verdict> {
    const dropped: string[] = [];
    const others = Object.keys(given).filter((key) => !this.names.has(key));
    if (others.length === 0 || this.#undeclared === "pass") {
      const checked = await this.#declared.run(given, [], dropped);
      return checked.issues ? checked : { args: checked.value as Values, extra: pick(given, others), dropped };
    }

    const present = Object.keys(given).filter((key) => this.names.has(key));
    const checked = await this.#declared.run(pick(given, present), [], dropped);
    const extra =
      this.#undeclared === "extra" ? await this.#checkExtra(given, others, dropped) : this.#refuse(given, others);
    if (checked.issues || extra.issues) return { issues: [...(extra.issues ?? []), ...(checked.issues ?? [])] };
    const ignored = this.#undeclared === "drop" ? [...others, ...dropped] : dropped;
    return { args: checked.value as Values, extra: extra.value, dropped: ignored };
  }

  async #checkExtra(given: Values, keys: readonly string[], dropped: string[]): Promise<Checked<Values>> {
    const entries: [string, unknown][] = [];
    const issues: Issue[] = [];
    for (const key of keys) {
      const checked = (await this.#other?.run(given[key], [key], dropped)) ?? { value: given[key] };
      if (!checked.issues) entries.push([key, checked.value]);
      for (const issue of checked.issues ?? []) issues.push({ ...issue, path: [key, ...issue.path] });
    }
    return issues.length > 0 ? { issues } : { value: Object.fromEntries(entries) };
  }

  /** Even where others are dropped, a likely misspelling is refused: dropping it would silently change the call. */
  #refuse(given: Values, keys: readonly string[]): Checked<Values> {
    const names = [...this.names];
    const guess = guesser(given, this.names);
    const known = names.length > 0 ? `The arguments are: ${names.join(", ")}` : "There are no arguments";
    const issues = keys.flatMap((key) => {
      const meant = guess(key);
      if (meant !== undefined) return { path: [key], message: `No such argument. Did you mean "${meant}"?` };
      return this.#undeclared === "refuse" ? { path: [key], message: `No such argument. ${known}` } : [];
    });
    return issues.length > 0 ? { issues } : { value: NONE };
  }
}

function toVerdict(checked: Checked): Verdict {
  return checked.issues ? checked : { args: checked.value as Values, extra: NONE, dropped: NO_KEYS };
}

/** A schema's own check, with the rule for undeclared keys applied to every object from `depth` down. */
class DeepCheck {
  readonly schema: Compiled;
  readonly #findStrays: (value: unknown) => readonly Stray[];

  constructor(schema: Compiled, depth: number) {
    this.schema = schema;
    this.#findStrays = strayFinder(schema.json, depth);
  }

  /** Whether the schema's own check says all that there is to say of `value`. */
  isPlain(value: unknown): boolean {
    return this.#findStrays(value).length === 0 && !this.schema.misread?.(value).length;
  }

  /** Checks the part of the arguments at `at`, and adds the keys that it loses to `dropped`. */
  async run(value: unknown, at: Path, dropped: string[]): Promise<Checked> {
    const strays = this.#findStrays(value);
    const misses = strays.flatMap(({ path, meant }) =>
      meant === undefined ? [] : { path, message: `No such key. Did you mean "${meant}"?` },
    );
    const misread = this.schema.misread?.(value) ?? [];
    const checked = await this.schema.check(value);
    const issues = [...misses, ...misread, ...(checked.issues ?? [])];
    if (checked.issues || issues.length > 0) return { issues };
    // Some validators strip such keys, and others hand them on.
    for (const { path } of strays)
      if (valueAt(checked.value, path) === undefined) dropped.push(nameOf([...at, ...path]));
    return checked;
  }
}

export function pick(values: Values, keys: readonly string[]): Values {
  return Object.fromEntries(keys.map((key) => [key, values[key]]));
}
