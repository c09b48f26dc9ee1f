import { LRUCache } from "lru-cache";
import { getOwn } from "../../core/json.ts";
import type { HostCalls, Packed, UrlParts } from "../guest/host.ts";

type Methods = Record<string, (...args: unknown[]) => unknown>;

const urlParts = "href origin protocol username password host hostname port pathname search hash".split(" ");
const localeFields = "baseName language script region calendar caseFirst collation hourCycle numberingSystem numeric";

// Names come from the sandbox, so only those in these tables are ever looked up.
const ranges = ["formatRange", "formatRangeToParts"];
const formats = ["format", "formatToParts"];
const intlClasses = Object.fromEntries(
  Object.entries({
    Collator: ["compare"],
    DateTimeFormat: [...formats, ...ranges],
    DisplayNames: ["of"],
    DurationFormat: formats,
    ListFormat: formats,
    NumberFormat: [...formats, ...ranges],
    PluralRules: ["select", "selectRange"],
    RelativeTimeFormat: formats,
    Segmenter: ["segment"],
  })
    .filter(([name]) => name in Intl)
    .map(([name, methods]) => [name, [...methods, "resolvedOptions"]] as const),
);
const localeMethods = /^toLocale(String|DateString|TimeString|LowerCase|UpperCase)$/;

/** Creating a formatter takes far longer than using it. */
const formatters = new LRUCache<string, Methods>({ max: 64 });
/** Segments take far more memory than their text, and that memory would be the host's. */
const MAX_SEGMENTS = 200_000;

/** The host calls that give a script `URL`, `Intl` and a clock. They keep no state that a script could see. */
export const bridge = {
  now: (): number => Number(process.hrtime.bigint()) / 1e6,

  parseUrl: (url, base) =>
    URL.canParse(url, base ?? undefined) ? partsOf(new URL(url, base ?? undefined)) : undefined,

  changeUrl(href, part, value) {
    const url = new URL(href);
    Reflect.set(url, known(part, urlParts), value);
    return partsOf(url);
  },

  parseQuery: (query) => [...new URLSearchParams(query)],
  writeQuery: (pairs) => new URLSearchParams(pairs).toString(),

  intlClasses: () => intlClasses,

  intl(name, settings, method, args) {
    const result = receiverOf(name, settings, method)[method]!(...args.map(unpack));
    if (result instanceof Intl.Locale) return result.toString();
    return method === "segment" ? listSegments(result as Intl.Segments) : result;
  },

  intlLocale(tag, options) {
    const locale = new Intl.Locale(tag, options ?? undefined);
    const fields = localeFields.split(" ").map((field) => [field, Reflect.get(locale, field)] as const);
    return { ...Object.fromEntries(fields), tag: locale.toString() };
  },

  localize(method, values) {
    const [self, ...args] = values.map(unpack);
    if (typeof method !== "string" || !localeMethods.test(method)) throw new TypeError("No such method.");
    return (self as Methods)[method]!(...args) as string;
  },
} satisfies Partial<HostCalls>;

let collator: { settings: string; methods: Methods } | undefined;

/** Compares two strings. The last collator is kept, because a sort asks for the same one many times. */
export function collate(settings: string, a: string, b: string): number {
  if (collator?.settings !== settings)
    collator = { settings, methods: receiverOf("Collator", JSON.parse(settings) as Packed[], "compare") };
  return collator.methods["compare"]!(a, b) as number;
}

function known(name: string, names: readonly string[]): string {
  if (names.includes(name)) return name;
  throw new TypeError(`There is no "${name}".`);
}

function partsOf(url: URL): UrlParts {
  return Object.fromEntries(urlParts.map((part) => [part, Reflect.get(url, part) as string]));
}

function unpack([type, value]: Packed): unknown {
  if (type === "number") return Number(value);
  if (type === "bigint") return BigInt(value as string);
  return type === "date" ? new Date(Number(value)) : value;
}

function receiverOf(name: string | null, settings: Packed[] | null, method: string): Methods {
  if (name === null) {
    known(method, ["getCanonicalLocales", "supportedValuesOf"]);
    return Intl as unknown as Methods;
  }
  const Formatter = getOwn(Intl, known(name, [...Object.keys(intlClasses), "Locale"])) as Methods &
    (new (...settings: unknown[]) => Methods);
  known(method, settings ? (intlClasses[name] ?? ["maximize", "minimize"]) : ["supportedLocalesOf"]);
  if (!settings) return Formatter;

  const key = JSON.stringify([name, settings]);
  const formatter = formatters.get(key) ?? new Formatter(...settings.map(unpack));
  if (key.length < 1024) formatters.set(key, formatter);
  return formatter;
}

function listSegments(segments: Intl.Segments): object[] {
  const list: object[] = [];
  for (const { segment, index, isWordLike } of segments) {
    list.push({ segment, index, isWordLike });
    if (list.length > MAX_SEGMENTS) throw new RangeError(`The text has more than ${MAX_SEGMENTS} segments.`);
  }
  return list;
}
