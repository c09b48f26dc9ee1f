import { z } from "zod";
import type { StandardResult } from "../../core/infer.ts";
import { hasOverlongHost, LinearRegExp } from "../patterns/matcher.ts";
import { getOrCreate } from "../values.ts";
import { readBigint, readDate, startsWithImpossibleDay } from "./json-forms.ts";
import {
  findStripped,
  watchMember,
  watchObject,
  watchPipe,
  watchRoot,
  watchUnion,
  type Run,
  type StrippedKey,
  type Visit,
} from "./stripped-keys.ts";

/** A schema or one of its checks, from any copy of zod 4. */
interface ZodPart {
  readonly _zod: {
    readonly def: Definition;
    readonly constr: new (def: Definition) => ZodPart;
    readonly propValues?: Readonly<Record<string, ReadonlySet<unknown>>>;
    run: Run;
    pattern?: RegExp;
    check?: (payload: z.core.ParsePayload<string>) => unknown;
  };
}

type Definition = Readonly<Record<string, unknown>>;

/**
 * Where a value comes from: a caller's JSON, the author's own transform of that JSON, or a tool's result. `watched` is
 * a caller's JSON within a union or at the start of a pipe, where the listed schema does not show which keys are kept.
 */
type Origin = "caller" | "watched" | "transform" | "result";

/** What a library's check gives. Only zod's says which keys it has removed. */
export type LibraryResult = StandardResult<unknown> & { readonly stripped?: readonly StrippedKey[] };

export type LibraryCheck = (value: unknown) => LibraryResult | Promise<LibraryResult>;

/** The members of a definition that hold other parts. */
const CHILDREN =
  "checks innerType element items rest catchall keyType valueType options left right in out schema".split(" ");

const NOT_A_BIGINT = "Expected an integer. Send one above 2^53 as a string of digits.";
const NOT_A_DATE = "Expected a real date, written as 2026-01-31, or with a time and zone as 2026-01-31T09:30:00Z.";

/** Returns the check for a zod schema. */
export function zodCheck(schema: z.core.$ZodType, isInput: boolean): LibraryCheck {
  const copy = guardedCopy(asPart(schema), isInput);
  if (!isInput || copy === asPart(schema)) return asSchema(copy)["~standard"].validate;
  let latest: readonly Visit[] = [];
  const root = withRun(
    copy,
    watchRoot(copy._zod.run, (visits) => (latest = visits)),
  );
  const { validate } = asSchema(root)["~standard"];
  return (value) => {
    // Even an asynchronous parse has started by the time that `validate` returns.
    const result = validate(value);
    const visits = latest;
    const withStripped = (settled: StandardResult<unknown>): LibraryResult =>
      settled.issues || visits.length === 0 ? settled : { ...settled, stripped: findStripped(value, visits) };
    return result instanceof Promise ? result.then(withStripped) : withStripped(result);
  };
}

/**
 * Returns the schema that is run in place of an author's. Its patterns take linear time, and for input it reads bigints
 * and dates from their JSON forms. The author's schema is never changed, and parts that need no change are shared.
 */
function guardedCopy(schema: ZodPart, isInput: boolean): ZodPart {
  const copies = new Map<Origin, Map<ZodPart, ZodPart | undefined>>();

  function copy(part: ZodPart, origin: Origin): ZodPart {
    const known = getOrCreate(copies, origin, () => new Map<ZodPart, ZodPart | undefined>());
    // A part that is present but undefined is still being copied, so it contains itself.
    if (known.has(part)) return known.get(part) ?? asPart(z.lazy(() => asSchema(known.get(part)!)));
    known.set(part, undefined);
    const guarded = withJsonForms(withLinearPatterns(withCopiedChildren(part, origin)), origin);
    const result = origin === "result" ? guarded : watched(guarded, part, origin);
    known.set(part, result);
    return result;
  }

  function withCopiedChildren(part: ZodPart, origin: Origin): ZodPart {
    const { def } = part._zod;
    if (def["type"] === "lazy") {
      const getter = def["getter"] as () => ZodPart;
      // Zod remembers a lazy schema's content in its definition.
      return rebuilt(part, { getter: () => copy(getter(), origin), _cachedInner: undefined });
    }

    const changes: Record<string, unknown> = {};
    for (const key of CHILDREN) {
      const before = [def[key]].flat();
      const childOrigin = originOf(key, def, origin);
      const after = before.map((child) => (isPart(child) ? copy(child, childOrigin) : child));
      if (after.some((child, i) => child !== before[i])) changes[key] = Array.isArray(def[key]) ? after : after[0];
    }
    const shape = (def["shape"] ?? {}) as Record<string, ZodPart>;
    const fields = Object.entries(shape).map(([name, field]) => [name, copy(field, origin)] as const);
    if (fields.some(([name, field]) => field !== shape[name])) changes["shape"] = Object.fromEntries(fields);

    if (Object.keys(changes).length === 0) return part;
    // A discriminator is looked up before it is read, so one that is a bigint would never be found.
    if (hasBigintDiscriminator(part)) return new (asPart(z.union([]))._zod.constr)({ ...def, ...changes });
    return rebuilt(part, changes);
  }

  return copy(schema, isInput ? "caller" : "result");
}

/** Returns the origin of the values of the children that `def` holds under `key`. */
function originOf(key: string, def: Definition, origin: Origin): Origin {
  if (origin === "result" || origin === "transform") return origin;
  if (key === "out") return "transform";
  const isHidden = key === "in" ? endsInSchema(def) : key === "options" && def["discriminator"] === undefined;
  return isHidden ? "watched" : origin;
}

/** Whether a part is a pipe with a schema at its end. One that ends in a transform removes no key there. */
function endsInSchema(def: Definition): boolean {
  return def["type"] === "pipe" && (def["out"] as ZodPart)._zod.def["type"] !== "transform";
}

/** Returns the copy of `original` in a form that records which keys it removes, if it can remove any. */
function watched(part: ZodPart, original: ZodPart, origin: Origin): ZodPart {
  const { def, run } = part._zod;
  const { type, shape, catchall, options } = def;
  if (type === "object" || type === "intersection") {
    const strips = type === "object" && catchall === undefined;
    return origin === "caller" ? part : withRun(part, watchObject(run, shape as object | undefined, strips));
  }
  // A part that needed no copy has no watched object in it.
  if (part === original) return part;
  if (endsInSchema(original._zod.def)) return withRun(part, watchPipe(run));
  if (type !== "union" || def["discriminator"] !== undefined) return part;
  const members = (options as ZodPart[]).map((member) => withRun(member, watchMember(member._zod.run)));
  const union = rebuilt(part, { options: members });
  return withRun(union, watchUnion(union._zod.run));
}

function withRun(part: ZodPart, run: Run): ZodPart {
  const copy = rebuilt(part, {});
  copy._zod.run = run;
  return copy;
}

function withLinearPatterns(part: ZodPart): ZodPart {
  const { def } = part._zod;
  if (def["type"] === "template_literal") {
    const template = rebuilt(part, {});
    template._zod.pattern = new LinearRegExp(template._zod.pattern!);
    return template;
  }

  const changes: Record<string, unknown> = {};
  for (const key of ["pattern", "hostname", "protocol"]) {
    if (def[key] instanceof RegExp) changes[key] = new LinearRegExp(def[key]);
  }
  // `z.stringFormat()` tests its pattern through a function.
  const pattern = changes["pattern"] as RegExp | undefined;
  if (pattern && def["fn"]) changes["fn"] = (text: string) => pattern.test(text);
  if (def["format"] === "url") return refusingOverlongHosts(rebuilt(part, changes));
  return Object.keys(changes).length > 0 ? rebuilt(part, changes) : part;
}

function refusingOverlongHosts(url: ZodPart): ZodPart {
  const check = url._zod.check!;
  url._zod.check = (payload) => {
    if (!hasOverlongHost(payload.value)) return check(payload);
    payload.issues.push({ code: "invalid_format", format: "url", input: payload.value });
    return undefined;
  };
  return url;
}

function withJsonForms(part: ZodPart, origin: Origin): ZodPart {
  const { type, coerce, values } = part._zod.def;
  if (type === "date") return withDateReader(part, origin, coerce === true);
  if (origin === "result") return part;
  if (type === "literal" && (values as unknown[]).some(isBigint)) {
    return reading(part, (value) => ((values as unknown[]).includes(value) ? value : (readBigint(value) ?? value)));
  }
  // An author who coerces what their own transform gives has chosen how it is read.
  if (type !== "bigint" || (coerce && origin === "transform")) return part;
  return reading(part, readBigint, NOT_A_BIGINT);
}

function withDateReader(part: ZodPart, origin: Origin, isCoerced: boolean): ZodPart {
  const unlessImpossible = (value: unknown): unknown => (startsWithImpossibleDay(value) ? undefined : value);
  if (origin === "result") {
    const checked = asSchema(isCoerced ? reading(part, unlessImpossible, NOT_A_DATE) : part);
    return asPart(z.pipe(checked, z.custom<Date>(hasFourDigitYear, "A date must lie in the years 0 to 9999.")));
  }
  // A caller's text is never left to `z.coerce.date()`, which would read a time with no zone in the server's own.
  return reading(part, isCoerced && origin === "transform" ? unlessImpossible : readDate, NOT_A_DATE);
}

/** The listed format, `date-time`, has no way to write another year. */
function hasFourDigitYear(date: unknown): boolean {
  const year = (date as Date).getUTCFullYear();
  return year >= 0 && year <= 9999;
}

/** Passes a value through `read` before `part` checks it. If `read` gives undefined, `problem` is the issue. */
function reading(part: ZodPart, read: (value: unknown) => unknown, problem?: string): ZodPart {
  const reader = z.unknown().transform((value, { issues }) => {
    const result = read(value);
    if (result === undefined && problem) issues.push({ code: "custom", message: problem, input: value });
    return result;
  });
  return asPart(z.pipe(reader, asSchema(part)));
}

function hasBigintDiscriminator({ _zod }: ZodPart): boolean {
  const { discriminator } = _zod.def;
  return typeof discriminator === "string" && [...(_zod.propValues?.[discriminator] ?? [])].some(isBigint);
}

/** A new part of the same class. Getters are kept, since a default may be computed anew for each use. */
function rebuilt({ _zod: { def, constr } }: ZodPart, changes: Definition): ZodPart {
  const members = { ...Object.getOwnPropertyDescriptors(def), ...Object.getOwnPropertyDescriptors(changes) };
  return new constr(Object.defineProperties({}, members));
}

function isBigint(value: unknown): boolean {
  return typeof value === "bigint";
}

function isPart(value: unknown): value is ZodPart {
  return typeof value === "object" && value !== null && "_zod" in value;
}

function asPart(schema: z.core.$ZodType): ZodPart {
  return schema as unknown as ZodPart;
}

function asSchema(part: ZodPart): z.ZodType {
  return part as unknown as z.ZodType;
}
