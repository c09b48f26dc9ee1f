import type { ActionRequest } from "../../core/action.ts";
import type { GuestDeps, UrlParts } from "./host.ts";

interface Urls {
  URL: unknown;
  URLSearchParams: unknown;
  /** Returns the options with a `URLSearchParams` body as text, since JSON would turn it into `{}`. */
  withForm(options: ActionRequest | undefined): object | undefined;
}

/** Implements `URL` and `URLSearchParams` through the host, so that they parse a URL as the network rules do. */
export function urlLibrary({ host }: GuestDeps): Urls {
  type Pair = [string, string];
  const text = (value: unknown): string => String(value).toWellFormed();
  /** Links parameters to their URL, by setting their pairs and a listener for changes. */
  let attach: (params: URLSearchParams, query: string, onChange: () => void) => URLSearchParams;

  class URLSearchParams {
    #pairs: Pair[];
    #onChange: (() => void) | undefined;

    static {
      attach = (params, query, onChange) => {
        params.#pairs = host("parseQuery", query);
        params.#onChange = onChange;
        return params;
      };
    }

    constructor(init: unknown = {}) {
      if (typeof init !== "object") {
        this.#pairs = host("parseQuery", text(init));
        return;
      }
      const pairs = init && Symbol.iterator in init ? (init as Iterable<unknown[]>) : Object.entries(init ?? {});
      this.#pairs = Array.from(pairs, ([...pair]) => {
        if (pair.length !== 2) throw new TypeError("Each query pair must be a name and a value.");
        return pair.map(text) as Pair;
      });
    }

    get size(): number {
      return this.#pairs.length;
    }

    get(name: unknown): string | null {
      return this.getAll(name)[0] ?? null;
    }

    getAll(name: unknown): string[] {
      return this.#pairs.filter(matching(name)).map(([, value]) => value);
    }

    has(name: unknown, value?: unknown): boolean {
      return this.#pairs.some(matching(name, value));
    }

    append(name: unknown, value: unknown): void {
      this.#pairs.push([text(name), text(value)]);
      this.#onChange?.();
    }

    set(name: unknown, value: unknown): void {
      const first = this.#pairs.findIndex(matching(name));
      if (first < 0) return this.append(name, value);
      this.#become(this.#without(name).toSpliced(first, 0, [text(name), text(value)]));
    }

    delete(name: unknown, value?: unknown): void {
      this.#become(this.#without(name, value));
    }

    sort(): void {
      this.#become(this.#pairs.toSorted(([a], [b]) => Number(a > b) - Number(a < b)));
    }

    forEach(visit: (value: string, name: string, params: this) => void, self?: unknown): void {
      for (const [name, value] of this) visit.call(self, value, name, this);
    }

    *entries(): Generator<Pair> {
      for (let index = 0; index < this.#pairs.length; index++) yield [...this.#pairs[index]!];
    }

    *keys(): Generator<string> {
      for (const [name] of this) yield name;
    }

    *values(): Generator<string> {
      for (const [, value] of this) yield value;
    }

    [Symbol.iterator](): Generator<Pair> {
      return this.entries();
    }

    toString(): string {
      return host("writeQuery", this.#pairs);
    }

    #without(name: unknown, value?: unknown): Pair[] {
      const isMatch = matching(name, value);
      return this.#pairs.filter((pair) => !isMatch(pair));
    }

    #become(pairs: Pair[]): void {
      this.#pairs = pairs;
      this.#onChange?.();
    }
  }

  function matching(name: unknown, value?: unknown): (pair: Pair) => boolean {
    return (pair) => pair[0] === text(name) && (value === undefined || pair[1] === text(value));
  }

  const parse = (url: unknown, base: unknown): UrlParts | undefined =>
    host("parseUrl", text(url), base === undefined ? null : text(base));

  class URL {
    #parts: UrlParts;
    #params: URLSearchParams | undefined;

    static {
      for (const part of Object.keys(parse("about:blank", undefined)!)) {
        Object.defineProperty(this.prototype, part, {
          get(this: URL) {
            return this.#parts[part];
          },
          set(this: URL, value: unknown) {
            this.#change(part, value);
            if (this.#params) this.#attach(this.#params);
          },
          enumerable: true,
          configurable: true,
        });
      }
    }

    static canParse(url: unknown, base?: unknown): boolean {
      return parse(url, base) !== undefined;
    }

    static parse(url: unknown, base?: unknown): URL | null {
      return URL.canParse(url, base) ? new URL(url, base) : null;
    }

    constructor(url: unknown, base?: unknown) {
      const parts = parse(url, base);
      if (!parts) throw new TypeError(`Invalid URL: ${text(url)}`);
      this.#parts = parts;
    }

    get searchParams(): URLSearchParams {
      return (this.#params ??= this.#attach(new URLSearchParams()));
    }

    toString(): string {
      return this.#parts["href"]!;
    }

    toJSON(): string {
      return this.toString();
    }

    #attach(params: URLSearchParams): URLSearchParams {
      return attach(params, this.#parts["search"]!, () => this.#change("search", params));
    }

    #change(part: string, value: unknown): void {
      this.#parts = host("changeUrl", this.toString(), part, text(value));
    }
  }

  return {
    URL,
    URLSearchParams,
    withForm(options) {
      if (!(options?.body instanceof URLSearchParams)) return options;
      const given = options.headers ?? {};
      const headers = (Array.isArray(given) ? given : Object.entries(given)) as Pair[];
      const isTyped = headers.some(([name]) => name.toLowerCase() === "content-type");
      const type = ["content-type", "application/x-www-form-urlencoded;charset=UTF-8"];
      return { ...options, body: options.body.toString(), headers: isTyped ? headers : [...headers, type] };
    },
  };
}
