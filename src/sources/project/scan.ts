import { readdirSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { parse } from "es-module-lexer";
import { withoutBom } from "../text-file.ts";

export const SCRIPT = /\.[cm]?[jt]s$/;
export const VIEW = /\.view\.[cm]?[jt]sx?$/;
export const TEST_OR_TYPES = /\.(test|spec|test-d|bench|d)\.[cm]?[jt]sx?$/;
const SKIPPED_FOLDER = /^(node_modules|tests?|fixtures)$/;

/** Returns the scripts under `folder` that may define something, in the same order on every system. */
export function findScripts(folder: string): string[] {
  return findFiles(folder).filter((file) => SCRIPT.test(file));
}

/** Returns the files under `folder`, except tests and those whose names start with `_` or `.`. */
export function findFiles(folder: string, visited = new Set<string>()): string[] {
  if (!isSearchable(folder)) return [];
  // Links are followed, and may form a loop.
  const real = realpathSync(folder);
  if (visited.has(real)) return [];
  visited.add(real);
  const names = readdirSync(folder).filter((name) => !/^[._]/.test(name) && !TEST_OR_TYPES.test(name));
  return names.toSorted().flatMap((name) => {
    const path = join(folder, name);
    if (SCRIPT.test(name) || !isSearchable(path)) return [path];
    return SKIPPED_FOLDER.test(name) ? [] : findFiles(path, visited);
  });
}

/** Whether `path` is a folder. Throws if that cannot be told, since the tools in it would be left out silently. */
function isSearchable(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() === true;
}

/** A string is matched in runs, since a choice at each character would overflow the stack for one of many megabytes. */
const COMMENT_OR_STRING =
  /\/\/.*|\/\*[^]*?\*\/|`[^`\\]*(?:\\[^][^`\\]*)*`|"[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'/g;
/** An import at the very start of a script, whose first name is not a type. */
const PLAIN_FIRST_IMPORT = /^import \{ (?!type )\w[\w, ]*\} from ["']([^"']+)["']/;
const REQUIRE = /\brequire\s*\(\s*["'`]([^"'`\n]+)["'`]/g;

/**
 * Lists what a script imports or requires for more than its types, each with the text of its statement. Returns undefined
 * if a syntax error keeps the script from being read.
 */
export function importsOf(source: string): { specifier: string; statement: string }[] | undefined {
  const script = withoutBom(source);
  try {
    const imported = parse(script)[0]
      .filter((entry) => entry.specifier && !("typeOnly" in entry && entry.typeOnly))
      .map((entry) => ({ specifier: entry.specifier!, statement: script.slice(entry.importStart, entry.importEnd) }));
    // The lexer knows only `import`.
    const code = source.includes("require") ? codeOf(source) : source;
    const required = [...source.matchAll(REQUIRE)].filter(({ index }) => code.startsWith("require", index));
    return [...imported, ...required.map(([statement, specifier]) => ({ specifier: specifier!, statement }))];
  } catch {
    return undefined;
  }
}

/** Whether a script imports one of `packages`. A broken script that quotes one counts too, so that its error is reported. */
export function importsAny(source: string, packages: readonly string[]): boolean {
  // Most tool files start with that import, and then the lexer does not have to be compiled.
  const [, first] = PLAIN_FIRST_IMPORT.exec(source) ?? [];
  if (first !== undefined && packages.includes(first)) return true;
  const quoted = packages.filter((name) => ['"', "'", "`"].some((quote) => source.includes(quote + name + quote)));
  return quoted.length > 0 && (importsOf(source)?.some(({ specifier }) => quoted.includes(specifier)) ?? true);
}

/** Blanks out a script's comments. Everything else keeps its offset and its line. */
export function withoutComments(source: string): string {
  return source.replace(COMMENT_OR_STRING, (token) => (token.startsWith("/") ? blank(token) : token));
}

/** Blanks out a script's comments and strings. Everything else keeps its offset and its line. */
export function codeOf(source: string): string {
  return source.replace(COMMENT_OR_STRING, blank);
}

function blank(text: string): string {
  // An unbounded repetition can overflow the stack on a very long line.
  return text.replace(/.{1,4096}/g, (part) => " ".repeat(part.length));
}
