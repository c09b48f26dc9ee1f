import type { GuestDeps, Packed } from "./host.ts";

interface Locales {
  Intl: object;
  /** Does the work of a method such as `toLocaleString`. */
  localize(method: string, self: unknown, args: unknown[]): unknown;
}

/** The engine has no `Intl`, so each of its methods is a call to the host's. */
export function intlLibrary({ host, compare }: GuestDeps): Locales {
  const pack = (value: unknown): Packed => {
    if (value instanceof Date) return ["date", String(value.getTime())];
    if (value instanceof Number || value instanceof String) return pack(value.valueOf());
    if (typeof value === "number") return ["number", Object.is(value, -0) ? "-0" : String(value)];
    if (typeof value === "bigint") return ["bigint", String(value)];
    if (value === undefined) return ["undefined"];
    const isList = typeof value === "object" && value !== null && Symbol.iterator in value;
    return ["json", isList ? [...(value as Iterable<unknown>)] : value];
  };

  const method =
    (name: string | null, settings: Packed[] | null, called: string) =>
    (...args: unknown[]): unknown => {
      // As the callback of `map`, a method also gets the whole list.
      const result = host("intl", name, settings, called, args.slice(0, 2).map(pack));
      if (called !== "segment") return result;
      const segments = (result as Intl.SegmentData[]).map((segment) => ({ ...segment, input: String(args[0]) }));
      const containing = (at = 0): unknown =>
        segments.find(({ index, segment }) => index <= at && at < index + segment.length);
      return Object.assign(segments, { containing });
    };

  const comparer = (settings: Packed[]): ((a: unknown, b: unknown) => unknown) => {
    const json = JSON.stringify(settings);
    return (a, b) =>
      compare(json, String(a), String(b)) ?? method("Collator", settings, "compare")(String(a), String(b));
  };
  const usualComparer = comparer([]);

  class Locale {
    readonly #tag: string;

    constructor(tag: unknown, options?: unknown) {
      const { tag: full, ...fields } = host("intlLocale", String(tag), options);
      this.#tag = String(full);
      Object.assign(this, fields);
    }

    maximize(): Locale {
      return new Locale(method("Locale", [pack(this.#tag)], "maximize")());
    }

    minimize(): Locale {
      return new Locale(method("Locale", [pack(this.#tag)], "minimize")());
    }

    toString(): string {
      return this.#tag;
    }

    toJSON(): string {
      return this.#tag;
    }
  }

  const Intl: Record<string, unknown> = {
    Locale,
    getCanonicalLocales: method(null, null, "getCanonicalLocales"),
    supportedValuesOf: method(null, null, "supportedValuesOf"),
  };
  for (const [name, methods] of Object.entries(host("intlClasses"))) {
    // Not a class, since it may be called without `new`.
    const Formatter = function (locales: unknown, options: unknown): object {
      const settings = [pack(locales), pack(options)];
      // Bad settings throw here, and not on first use.
      method(name, settings, "resolvedOptions")();
      const formatter = Object.create(Formatter.prototype as object) as Record<string, unknown>;
      for (const called of methods)
        formatter[called] = called === "compare" ? comparer(settings) : method(name, settings, called);
      return formatter;
    };
    Intl[name] = Object.assign(Formatter, { supportedLocalesOf: method(name, null, "supportedLocalesOf") });
  }

  return {
    Intl,
    localize(called, self, args) {
      if (called === "localeCompare")
        return (args.length > 1 ? comparer(args.slice(1, 3).map(pack)) : usualComparer)(self, args[0]);
      if (!Array.isArray(self) && !ArrayBuffer.isView(self)) return host("localize", called, [self, ...args].map(pack));
      const items = self as ArrayLike<{ toLocaleString(...args: unknown[]): string } | undefined>;
      return Array.from(items, (item) => item?.toLocaleString(...args)).join();
    },
  };
}
