import { readdirSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";

export const SCRIPT = /\.[cm]?[jt]s$/;
export const TEST_OR_TYPES = /\.(test|spec|test-d|bench|d)\.[cm]?[jt]sx?$/;
const SKIPPED_FOLDER = /^[._]|^(node_modules|tests?|fixtures)$/;

/** The scripts under `folder` that may define something, in the same order on every system. */
export function findScripts(folder: string): string[] {
  return findFiles(folder).filter((file) => SCRIPT.test(file));
}

/** The files under `folder`, less tests and what has a name that starts with `_` or `.`. */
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

const COMMENT_OR_STRING = /\/\/.*|\/\*[^]*?\*\/|`(?:\\[^]|[^`\\])*`|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'/g;
const TYPE_IMPORT = /\b(?:import|export)\s+type\s*(?:\{[^}]*\}|\*\s*as\s+\w+)\s*from\s*"package"/g;
const IMPORT = /\b(?:from|import|require)\s*\(?\s*"package"/;

/** Whether a script imports one of `packages`, for more than its types. A mention in a comment or a string is none. */
export function importsAny(source: string, packages: readonly string[]): boolean {
  if (!packages.some((name) => source.includes(name))) return false;
  const code = source.replace(COMMENT_OR_STRING, (token) =>
    packages.includes(token.slice(1, -1)) ? '"package"' : " ",
  );
  return IMPORT.test(code.replace(TYPE_IMPORT, ""));
}

/** A script with its comments blanked out. Everything else keeps its offset and its line. */
export function withoutComments(source: string): string {
  return source.replace(COMMENT_OR_STRING, (token) => (token.startsWith("/") ? blank(token) : token));
}

/** A script with its comments and strings blanked out. Everything else keeps its offset and its line. */
export function codeOf(source: string): string {
  return source.replace(COMMENT_OR_STRING, blank);
}

function blank(text: string): string {
  return text.replace(/./g, " ");
}
