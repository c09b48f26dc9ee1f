import { z } from "zod";
import { hasOverlongHost, LinearRegExp } from "../patterns/matcher.ts";
import { getOrCreate } from "../values.ts";
import { readBigint, readDate, startsWithImpossibleDay } from "./json-forms.ts";

/** A schema or one of its checks, from any copy of zod 4. */
interface ZodPart {
  readonly _zod: {
    readonly def: Definition;
    readonly constr: new (def: Definition) => ZodPart;
    readonly propValues?: Readonly<Record<string, ReadonlySet<unknown>>>;
    pattern?: RegExp;
    check?: (payload: z.core.ParsePayload<string>) => unknown;
  };
}

type Definition = Readonly<Record<string, unknown>>;

/** Where a value comes from: a caller's JSON, the author's own transform of that JSON, or a tool's result. */
type Origin = "caller" | "transform" | "result";

/** The members of a definition that hold other parts. */
const CHILDREN =
  "checks innerType element items rest catchall keyType valueType options left right in out schema".split(" ");

const NOT_A_BIGINT = "Expected an integer. Send one above 2^53 as a string of digits.";
const NOT_A_DATE = "Expected a real date, written as 2026-01-31, or with a time and zone as 2026-01-31T09:30:00Z.";

/**
 * Returns the schema that is run in place of an author's. Its patterns take linear time, and for input it reads bigints
 * and dates from their JSON forms. The author's schema is never changed, and parts that need no change are shared.
 */
export function guardedCopy(schema: z.core.$ZodType, isInput: boolean): z.ZodType {
  const copies = new Map<Origin, Map<ZodPart, ZodPart | undefined>>();

  function copy(part: ZodPart, origin: Origin): ZodPart {
    const known = getOrCreate(copies, origin, () => new Map<ZodPart, ZodPart | undefined>());
    // A part that is present but undefined is still being copied, so it contains itself.
    if (known.has(part)) return known.get(part) ?? asPart(z.lazy(() => asSchema(known.get(part)!)));
    known.set(part, undefined);
    const result = withJsonForms(withLinearPatterns(withCopiedChildren(part, origin)), origin);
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
      const childOrigin = key === "out" && origin === "caller" ? "transform" : origin;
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

  return asSchema(copy(asPart(schema), isInput ? "caller" : "result"));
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
