// The functions in this folder run inside the sandbox. They travel as source text, so each may use only its own
// parameters and the language's globals. A script can tamper with them; the host relies on nothing that they do.

/** A value that JSON would change, by its type and its text. */
export type Packed = readonly [type: "number" | "bigint" | "date" | "undefined" | "json", value?: unknown];

export type UrlParts = Readonly<Record<string, string>>;

/** All that code in the sandbox can ask of the host. Arguments and results travel as JSON. */
export interface HostCalls {
  /** Ends the call with a result. `isTrimmed` says that its texts were far too long, and were shortened. */
  finish(result: unknown, isTrimmed: boolean): void;
  fail(message: string, stack: string): void;
  fetch(id: number, url: string, options: string): void;
  secret(name: string, url: string): { text: string; isStandIn: boolean } | undefined;
  /** The script has read the stand-in of this secret character by character. */
  standInRead(name: string): void;
  log(level: string, message: string): void;
  /** Returns the milliseconds on a monotonic clock. */
  now(): number;
  parseUrl(url: string, base: string | null): UrlParts | undefined;
  changeUrl(href: string, part: string, value: string): UrlParts;
  parseQuery(query: string): [string, string][];
  writeQuery(pairs: [string, string][]): string;
  intlClasses(): Record<string, readonly string[]>;
  /** Calls a method of `new Intl[name](...settings)`, or of the class if `settings` is null, or of `Intl` itself. */
  intl(name: string | null, settings: Packed[] | null, method: string, args: Packed[]): unknown;
  intlLocale(tag: string, options: unknown): Record<string, unknown>;
  /** Calls a method such as `toLocaleString` on the first value. */
  localize(method: string, values: Packed[]): string;
}

/**
 * A collator's `compare`, without the JSON, since a sort calls it so often. `settings` is its packed arguments as JSON.
 * It gives nothing if anything is amiss, and the same call through `Host` then says what.
 */
export type Compare = (settings: string, a: string, b: string) => number | undefined;

export type Host = <Name extends keyof HostCalls>(
  name: Name,
  ...args: Parameters<HostCalls[Name]>
) => ReturnType<HostCalls[Name]>;

export interface GuestDeps {
  readonly host: Host;
  readonly compare: Compare;
  /** Ends the call with an error that nothing has caught. */
  readonly fail: (thrown: unknown) => void;
}
