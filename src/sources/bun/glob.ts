// Bun's patterns are not those of the usual libraries: parentheses and bars are plain text, and `{a}` is a choice of one.
import { readdirSync, realpathSync, statSync } from "node:fs";
import { isAbsolute, parse, resolve, sep } from "node:path";
import { setImmediate } from "node:timers/promises";

interface ScanOptions {
  cwd?: string;
  dot?: boolean;
  absolute?: boolean;
  followSymlinks?: boolean;
  throwErrorOnBrokenSymlink?: boolean;
  onlyFiles?: boolean;
}

const GLOBSTAR = "**";
const MAX_ALTERNATIVES = 10_000;
/** An escaped character, a class in brackets, a run of stars, or any other character. */
const TOKEN = /\\.|\[[!^]?(?:\\.|[^\\])(?:\\.|[^\\\]])*\]|\*+|./gsu;

/** `Bun.Glob`. */
export class Glob {
  readonly #pattern: string;
  #expression: RegExp | undefined;

  constructor(pattern: string) {
    if (typeof pattern !== "string") throw new TypeError("Bun.Glob needs a pattern as a string.");
    this.#pattern = pattern;
  }

  match(path: string): boolean {
    this.#expression ??= toExpression(this.#pattern.replace(/^!+/, ""));
    const isNegated = /^!*/.exec(this.#pattern)![0].length % 2 === 1;
    return this.#expression.test(path) !== isNegated;
  }

  async *scan(options?: string | ScanOptions): AsyncGenerator<string> {
    for (const path of this.#walk(options)) {
      if (path === undefined) await setImmediate();
      else yield path;
    }
  }

  *scanSync(options?: string | ScanOptions): Generator<string> {
    for (const path of this.#walk(options)) if (path !== undefined) yield path;
  }

  /** Yields each match once. It also yields undefined before it reads a folder, so that a long scan can let others run. */
  *#walk(given: string | ScanOptions = {}): Generator<string | undefined> {
    const options = typeof given === "string" ? { cwd: given } : given;
    const cwd = realpathSync(options.cwd ?? ".");
    const found = new Set<string>();
    for (const pattern of expandBraces(this.#pattern)) {
      const root = isAbsolute(pattern) ? parse(pattern).root : "";
      const segments = pattern.slice(root.length).split("/").filter(Boolean);
      const scan = { ...options, cwd, onlyFolders: pattern.endsWith("/") };
      for (const path of walk(root, segments, scan, [])) {
        if (path === undefined) yield undefined;
        if (path === undefined || found.has(path)) continue;
        found.add(path);
        yield options.absolute ? resolve(options.cwd ?? ".", path) : path;
      }
    }
  }
}

type Scan = ScanOptions & { readonly cwd: string; readonly onlyFolders: boolean };

/** Yields the matches of `segments` in `folder`, which is empty or ends in a separator. `links` are the targets of the links that led there. */
function* walk(
  folder: string,
  segments: readonly string[],
  scan: Scan,
  links: readonly string[],
): Generator<string | undefined> {
  const [segment, ...rest] = segments;
  if (segment === undefined) return;
  if (segment === "." || segment === "..") return yield* walk(folder + segment + sep, rest, scan, links);
  const isGlobstar = segment === GLOBSTAR;
  if (isGlobstar) yield* walk(folder, rest, scan, links);

  yield undefined;
  const glob = new Glob(segment);
  const isLiteral = !/[*?[]/.test(segment);
  for (const entry of readdirSync(resolve(scan.cwd, folder), { withFileTypes: true })) {
    const isHidden = entry.name.startsWith(".") && !scan.dot && !segment.startsWith(".");
    if (isHidden || !glob.match(entry.name)) continue;
    const path = folder + entry.name;
    const isFollowed = entry.isSymbolicLink() && (scan.followSymlinks || (isLiteral && rest.length > 0));
    const kind = (isFollowed && statOfTarget(resolve(scan.cwd, path), scan)) || entry;
    const isWanted = ((scan.onlyFiles ?? true) ? kind.isFile() : true) && (!scan.onlyFolders || kind.isDirectory());
    if (rest.length === 0 && isWanted) yield path;
    if (!kind.isDirectory()) continue;
    const target = isFollowed ? realpathSync(resolve(scan.cwd, path)) : undefined;
    // A link to a folder above it would otherwise be followed without end.
    if (target !== undefined && links.includes(target)) continue;
    yield* walk(path + sep, isGlobstar ? segments : rest, scan, target === undefined ? links : [...links, target]);
  }
}

function statOfTarget(link: string, { throwErrorOnBrokenSymlink = false }: Scan): ReturnType<typeof statSync> {
  return statSync(link, { throwIfNoEntry: throwErrorOnBrokenSymlink });
}

/** Returns a pattern for each way through the choices in braces. */
function expandBraces(pattern: string): string[] {
  const done: string[] = [];
  const pending = [pattern];
  while (pending.length > 0) {
    const tokens = pending.pop()!.match(TOKEN) ?? ([] as string[]);
    const close = tokens.indexOf("}", tokens.indexOf("{"));
    const open = close < 0 ? -1 : tokens.lastIndexOf("{", close);
    if (open < 0) {
      done.push(tokens.join(""));
      continue;
    }
    const choices = [""];
    for (const token of tokens.slice(open + 1, close)) {
      if (token === ",") choices.unshift("");
      else choices[0] += token;
    }
    for (const choice of choices)
      pending.push(tokens.slice(0, open).join("") + choice + tokens.slice(close + 1).join(""));
    if (done.length + pending.length > MAX_ALTERNATIVES)
      throw new RangeError(`The pattern's braces give more than ${MAX_ALTERNATIVES} choices.`);
  }
  return done;
}

function toExpression(pattern: string): RegExp {
  const sources = expandBraces(pattern).map((alternative) => {
    const segments = alternative.split("/");
    const parts = segments.map((segment, index) => {
      const isLast = index === segments.length - 1;
      if (segment === GLOBSTAR) return isLast ? ".*" : "(?:.*/)?";
      return segment.replace(TOKEN, toSource) + (isLast ? "" : "/");
    });
    return parts.join("");
  });
  return new RegExp(`^(?:${sources.join("|")})$`, "su");
}

function toSource(token: string): string {
  if (token.startsWith("*")) return "[^/]*";
  if (token === "?") return "[^/]";
  const [, negation, members] = /^\[([!^]?)(.+)\]$/su.exec(token) ?? [];
  if (members === undefined) return literal(token);
  const ranges = members.replace(/(\\?.)(?:-(\\?.))?/gsu, (_, from: string, to: string = from) =>
    codeOf(from) <= codeOf(to) ? `${literal(from)}-${literal(to)}` : "",
  );
  return negation ? `[^/${ranges}]` : `[${ranges}]`;
}

/** Returns the code point of a character, which may have a backslash before it. */
function codeOf(character: string): number {
  return character.replace(/^\\(?=.)/s, "").codePointAt(0)!;
}

function literal(character: string): string {
  return `\\u{${codeOf(character).toString(16)}}`;
}
