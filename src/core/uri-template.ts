import { SetupError } from "./errors.ts";

type Expressions<Uri> = Uri extends `${string}{${infer Expression}}${infer Rest}`
  ? Expression | Expressions<Rest>
  : never;
type PathNames<Expression> = Expression extends `?${string}`
  ? never
  : Expression extends `+${infer Name}`
    ? Name
    : Expression;
type Split<List> = List extends `${infer Name},${infer Rest}` ? Name | Split<Rest> : List;
type QueryNames<Expression> = Expression extends `?${infer List}` ? Split<List> : never;

/** The variables of a URI template, as `execute` receives them. */
export type UriVariables<Uri extends string> = string extends Uri
  ? Record<string, string>
  : { [Name in PathNames<Expressions<Uri>> & string]: string } & {
      [Name in QueryNames<Expressions<Uri>> & string]?: string;
    };

export interface UriTemplate {
  /** The names of the template's variables. A fixed URI has none. */
  readonly variables: readonly string[];
  /** Returns the decoded variables, or undefined if `uri` does not match the template. */
  match(uri: string): Record<string, string> | undefined;
  /** Says which of those variables would lead out of its folder if it were used in a file's path or in a URL. */
  findEscape?(variables: Readonly<Record<string, string>>): string | undefined;
}

/** A variable of the path, with the literal text that follows it. */
interface Part {
  name: string;
  spansSlashes: boolean;
  after: string;
}

/** The start of a URI, in which letter case does not count. A user's name does, so a host after one is left out. */
const SCHEME_AND_HOST = /^[a-z][a-z\d+.-]*:(\/\/[^/?#@]*(?=[/?#]|$))?/i;

/** Parses the forms of RFC 6570 that can be matched without ambiguity: `{name}`, `{+name}` and a final `{?a,b}`. */
export function parseTemplate(template: string): UriTemplate {
  if (!/^[a-z][a-z\d+.-]*:/i.test(template)) {
    throw new SetupError(`The URI "${template}" needs a scheme, as in "notes://${template}".`);
  }
  const [, path = template, query] = /^(.*)\{\?(\w+(?:,\w+)*)\}$/.exec(template) ?? [];
  const [prefix = "", ...pieces] = path.split(/\{(\+?)(\w+)\}/);
  const parts: Part[] = [];
  for (let i = 0; i < pieces.length; i += 3) {
    parts.push({ spansSlashes: pieces[i] === "+", name: pieces[i + 1]!, after: pieces[i + 2]! });
  }
  if ([prefix, ...parts.map((part) => part.after)].some((literal) => /[{}]/.test(literal))) {
    throw new SetupError(`The URI template "${template}" may use only {name}, {+name} and a final {?a,b}.`);
  }
  const queryNames = query?.split(",") ?? [];

  const normalPrefix = normalizeEscapes(prefix);
  const caseless = SCHEME_AND_HOST.exec(normalPrefix)?.[0] ?? "";
  const normalParts = parts.map((part) => ({ ...part, after: normalizeEscapes(part.after) }));
  /** Matches another spelling of the template's literal text. The variables keep their letter case. */
  const matchEquivalent = (text: string): string[] | undefined => {
    if (text.slice(0, caseless.length).toLowerCase() !== caseless.toLowerCase()) return undefined;
    if (!text.startsWith(normalPrefix.slice(caseless.length), caseless.length)) return undefined;
    return matchParts(normalParts, text.slice(normalPrefix.length));
  };

  return {
    variables: [...parts.map((part) => part.name), ...queryNames],
    match(uri) {
      const end = query !== undefined && uri.includes("?") ? uri.indexOf("?") : uri.length;
      const exact = uri.startsWith(prefix) ? matchParts(parts, uri.slice(prefix.length, end)) : undefined;
      const values = exact ?? matchEquivalent(normalizeEscapes(uri.slice(0, end)));
      if (!values) return undefined;
      const given = [...new URLSearchParams(uri.slice(end))].filter(([name]) => queryNames.includes(name));
      return Object.fromEntries([
        ...given,
        ...parts.map((part, i) => [part.name, decodePercents(values[i]!)] as const),
      ]);
    },
    findEscape(variables) {
      for (const [index, { name, spansSlashes }] of parts.entries()) {
        const value = variables[name]!;
        if (value.split(/[/\\]/).includes("..")) return `its "${name}" has ".." as a part of a path`;
        // In `file://{+path}` and `docs://pages{+path}`, the first slash of the path belongs to the variable.
        const before = parts[index - 1]?.after ?? prefix;
        const mayBeAbsolute = spansSlashes && (!before.endsWith("/") || /^file:\/\/$/i.test(before));
        if (!mayBeAbsolute && /^[/\\]/.test(value)) return `its "${name}" is an absolute path`;
      }
      return undefined;
    },
  };
}

/** Backtracks as a regular expression would, but remembers dead ends, so that no URI takes exponential time. */
function matchParts(parts: readonly Part[], text: string): string[] | undefined {
  const deadEnds = parts.map(() => new Set<number>());
  const matchFrom = (index: number, start: number): string[] | undefined => {
    const part = parts[index];
    if (!part) return start === text.length ? [] : undefined;
    const stops = part.spansSlashes ? "" : "/?#";
    // Reaching an end that already failed means that every later end has failed too.
    for (let end = start + 1; end <= text.length && !deadEnds[index]!.has(end); end++) {
      if (stops.includes(text[end - 1]!)) break;
      const rest = text.startsWith(part.after, end) && matchFrom(index + 1, end + part.after.length);
      if (rest) return [text.slice(start, end), ...rest];
      deadEnds[index]!.add(end);
    }
    return undefined;
  };
  return matchFrom(0, 0);
}

/** Decodes percent-escapes. A stray `%`, as in `100%`, and escapes that are not UTF-8 are left as they are. */
export function decodePercents(value: string): string {
  return value.replace(/(?:%[\da-f]{2})+/gi, (escapes) => {
    try {
      return decodeURIComponent(escapes);
    } catch {
      return escapes;
    }
  });
}

/**
 * Returns one spelling for all the URIs that RFC 3986 holds to be equivalent. Clients pass a URI through their own
 * parser, which may change its case and its escapes, drop a default port or add a slash after the host.
 */
export function normalizeUri(uri: string): string {
  const escaped = normalizeEscapes(uri);
  if (!URL.canParse(escaped)) return escaped;
  const url = new URL(escaped);
  if (url.host && !url.pathname) url.pathname = "/";
  return url.href.replace(SCHEME_AND_HOST, (start) => start.toLowerCase());
}

/** Escapes the characters that a URI cannot hold, and decodes those that never need an escape. */
function normalizeEscapes(text: string): string {
  return text.replace(/%[\da-fA-F]{2}|[^\w.~:/?#[\]@!$&'()*+,;=\p{Surrogate}-]/gu, (found) => {
    if (found.length < 3) return encodeURIComponent(found);
    const character = String.fromCharCode(Number.parseInt(found.slice(1), 16));
    return /[\w.~-]/.test(character) ? character : found.toUpperCase();
  });
}
