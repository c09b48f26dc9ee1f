import type { GuestDeps, Packed } from "./host.ts";

type Print = (...values: unknown[]) => void;

export function consoleLibrary({ host }: GuestDeps): { console: Record<string, Print>; show(value: unknown): string } {
  const readable = (_key: string, value: unknown): unknown => {
    if (value instanceof Map || value instanceof Set) return [...value];
    return typeof value === "bigint" || value instanceof Error || value instanceof RegExp ? String(value) : value;
  };

  const show = (value: unknown): string => {
    if (value instanceof Error) return value.toString();
    if (Object(value) !== value) return String(value);
    if (typeof value === "function") return `[Function ${value.name}]`;
    try {
      return JSON.stringify(value, readable);
    } catch {
      return Object.prototype.toString.call(value);
    }
  };

  const format = ([first, ...rest]: unknown[]): string => {
    const fill = (mark: string): string => (rest.length > 0 ? show(rest.shift()) : mark);
    const head = typeof first === "string" ? first.replace(/%[sdifjoO]/g, fill) : show(first);
    return [head, ...rest.map(show)].join(" ");
  };

  const at =
    (level: string): Print =>
    (...values) =>
      host("log", level, values.length > 0 ? format(values) : "");

  const console: Record<string, Print> = {
    debug: at("debug"),
    trace: at("debug"),
    warn: at("warn"),
    error: at("error"),
    assert: (holds, ...values) => (holds ? undefined : at("error")("Assertion failed:", ...values)),
  };
  for (const name of ["log", "info", "dir", "table", "group", "groupCollapsed"]) console[name] = at("info");
  for (const name of ["groupEnd", "time", "timeLog", "timeEnd", "count", "countReset", "clear"])
    console[name] = () => {};
  return { console, show };
}

type Start = (callback: unknown, delay?: unknown, ...args: unknown[]) => number;

interface Timers {
  setTimeout: Start;
  setInterval: Start;
  clearTimeout(id: unknown): void;
  clearInterval(id: unknown): void;
  tick(now: number): number | undefined;
}

/** Timers live in the script's own memory. The host only learns when to wake it next. */
export function timerLibrary({ host, fail }: GuestDeps): Timers {
  interface Timer {
    readonly id: number;
    readonly run: () => void;
    readonly delay: number;
    readonly repeats: boolean;
  }
  /** The timers in the order in which they are due. A cleared timer stays here until it is due. */
  const queue: { due: number; timer: Timer }[] = [];
  const live = new Set<unknown>();
  let ids = 0;

  const enqueue = (timer: Timer): void => {
    const due = host("now") + timer.delay;
    queue.splice(queue.findLastIndex((other) => other.due <= due) + 1, 0, { due, timer });
  };

  const starter =
    (repeats: boolean): Start =>
    (callback, delay, ...args) => {
      if (typeof callback !== "function") throw new TypeError("A timer's callback must be a function.");
      const run = (): void => void callback(...args);
      const id = ++ids;
      live.add(id);
      enqueue({ id, run, delay: Math.min(Math.max(Number(delay) || 0, 1), 2 ** 31), repeats });
      return id;
    };

  const clear = (id: unknown): void => void live.delete(id);

  return {
    setTimeout: starter(false),
    setInterval: starter(true),
    clearTimeout: clear,
    clearInterval: clear,
    tick(now) {
      while (queue[0] && !live.has(queue[0].timer.id)) queue.shift();
      if (!queue[0] || queue[0].due > now) return queue[0]?.due;
      const { timer } = queue.shift()!;
      if (timer.repeats) enqueue(timer);
      else clear(timer.id);
      try {
        timer.run();
      } catch (error) {
        fail(error);
      }
      return -1;
    },
  };
}

type Method = (this: unknown, ...args: unknown[]) => unknown;

/**
 * Tells the host when a script reads a stand-in character by character, as it does to sign with it. That only improves
 * the error for such a script: one that avoids these methods still has nothing but the stand-in.
 */
export function standInLibrary({ host }: GuestDeps): { watch(name: string, standIn: string): void } {
  const watched = new Map<string, string>();

  const report = (isRead: (standIn: string) => boolean): void => {
    for (const [standIn, name] of watched) {
      if (!isRead(standIn)) continue;
      watched.delete(standIn);
      host("standInRead", name);
    }
  };

  const reportWhole = (text: unknown): void => {
    if (typeof text === "string") report((standIn) => text.includes(standIn));
  };

  const observe = (
    owner: object,
    key: PropertyKey,
    after: (self: unknown, first: unknown, result: unknown) => void,
  ) => {
    const original = Reflect.get(owner, key) as Method;
    const value: Method = function (...args) {
      const result = original.apply(this, args);
      after(this, args[0], result);
      return result;
    };
    Object.defineProperty(owner, key, { value, writable: true, configurable: true });
  };

  // A loop over a stand-in passes its "@". Searching the whole text at each step would take quadratic time.
  for (const method of ["charCodeAt", "codePointAt", "charAt"]) {
    observe(String.prototype, method, (text, index, result) => {
      if (result !== 64 && result !== "@") return;
      report((standIn) => String(text).startsWith(standIn, Number(index) - standIn.indexOf("@")));
    });
  }
  observe(String.prototype, "split", (text, separator) => reportWhole(separator === "" ? text : undefined));
  observe(String.prototype, Symbol.iterator, reportWhole);
  observe(TextEncoder.prototype, "encode", (_encoder, text) => reportWhole(text));

  return { watch: (name, standIn) => void watched.set(standIn, name) };
}

interface Locales {
  Intl: object;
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
    // This is a function and not a class, because it may be called without `new`.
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
