// Finds the tools, prompts and resources that a project's files define, but that loading them does not serve.
import { readFileSync, realpathSync, statSync } from "node:fs";
import { basename } from "node:path";
import { kindOf } from "../../core/brand.ts";
import type { Problem } from "../../core/source.ts";
import { displayPath } from "../paths.ts";
import { hasToolShape, isDeclared, looksLikeTool, pluginPackages } from "../plugin/module.ts";
import { lineAt } from "../text-file.ts";
import { isDefinition, stemOf } from "./exports.ts";
import { codeOf, importsAny, importsOf, SCRIPT, withoutComments } from "./scan.ts";

export interface LoadedFile {
  readonly file: string;
  readonly source: string;
  readonly exports: object;
}

/** A script's name, however its extension is spelt, or a name with no extension. */
const SCRIPT_LIKE = /\.([cm]?[jt]s[a-z]?|es6?)(\.txt)?$|^[^.]+$/i;
const JSX_VIEW = /\.view\.[jt]sx$/;
const LARGEST_SCRIPT_BYTES = 1_000_000;
const DEFINITION = /\b(?:tool|prompt|resource)\(\s*\{/;
/** One leading space is allowed, because deleting "export default" leaves it, and no block is indented by one. */
const UNEXPORTED_DEFINITION = /^ ?(?:(?:const|let|var) (\w+) = )?(?:app\.)?(?:tool|prompt|resource)\(\{/gm;
/** What makes the code that follows a part of the same statement, even on the next line. */
const BEFORE_A_VALUE = /(\bdefault|[=(,[])\s*/g;
const IMPORTS_A_FACTORY = /\{[^{}]*\b(tool|prompt|resource)\b/;
const DEEPEST_NESTING = 4;

/** Returns a problem for each of the `loaded` files that defines something which none of them exports by itself. */
export function findUnexported(loaded: readonly LoadedFile[]): Problem[] {
  const served = new Set(loaded.flatMap(({ exports }) => Object.values(exports) as unknown[]));
  let imported: Set<string> | undefined;
  const isHelper = ({ file }: LoadedFile): boolean => (imported ??= importedStems(loaded)).has(stemOf(file));
  const visited = new Set<unknown>();
  return loaded.flatMap((one) => {
    const found = inCollection(one, served, visited) ?? unexported(one);
    if (found) return [problemAt(one, found)];
    const plain = unwrapped(one);
    return plain && !isHelper(one) ? [problemAt(one, plain)] : [];
  });
}

/**
 * Returns a problem for each of `files`, none of which has been run, that seems to define something. `whySkipped` gives
 * the cause and the fix.
 */
export function findSkipped(
  files: readonly string[],
  imported: ReadonlySet<string>,
  whySkipped: (file: string) => string,
): Problem[] {
  const scripts = files.filter(
    (file) => !imported.has(file) && isScriptLike(file) && !imported.has(realpathSync(file)),
  );
  return scripts.flatMap((file) => {
    const source = readFileSync(file, "utf8");
    const offset = definitionIn(source);
    if (offset < 0) return [];
    const message = `It defines a tool, prompt or resource, but is not loaded. ${whySkipped(file)}`;
    return [problemAt({ file, source }, { offset, message })];
  });
}

interface Finding {
  readonly offset: number;
  readonly message: string;
}

function problemAt({ file, source }: Pick<LoadedFile, "file" | "source">, { offset, message }: Finding): Problem {
  const name = displayPath(file);
  return { origin: offset < 0 ? name : `${name}:${lineAt(source, offset)}`, message };
}

/** Finds an exported object, list, map or set that holds a definition. */
function inCollection(loaded: LoadedFile, served: ReadonlySet<unknown>, visited: Set<unknown>): Finding | undefined {
  const holdsUnserved = (value: unknown, depth: number): boolean => {
    if (typeof value !== "object" || value === null || visited.has(value)) return false;
    if (isServable(value)) return !served.has(value);
    if (kindOf(value) !== undefined || depth === DEEPEST_NESTING) return false;
    visited.add(value);
    return membersOf(value).some((member) => holdsUnserved(member, depth + 1));
  };
  const [key] = Object.entries(loaded.exports).find(([, value]) => holdsUnserved(value, 0)) ?? [];
  if (key === undefined) return undefined;
  const what = key === "default" ? "The default export" : `The export "${key}"`;
  return {
    offset: exportOffset(loaded.source, key),
    message: `${what} holds a tool, prompt or resource, but does not export it. Export each one by itself.`,
  };
}

function membersOf(value: object): unknown[] {
  if (Array.isArray(value) || value instanceof Map || value instanceof Set) return [...value.values()];
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype !== Object.prototype && prototype !== null) return [];
  // Descriptors are read, so that no getter runs.
  return Object.values(Object.getOwnPropertyDescriptors(value)).map((descriptor): unknown => descriptor.value);
}

/** Finds a top-level definition that nothing refers to, or that is in a file which exports none. */
function unexported({ source, exports }: LoadedFile): Finding | undefined {
  if (source.search(UNEXPORTED_DEFINITION) < 0) return undefined;
  const code = codeOf(source);
  const hasExport = Object.values(exports).some(isServable);
  const repeated = repeatedWords(withoutComments(source));
  const continuations = new Set([...code.matchAll(BEFORE_A_VALUE)].map((match) => match.index + match[0].length));
  const isUsed = ({ 0: text, 1: name = "", index }: RegExpExecArray): boolean =>
    repeated.has(name) || continuations.has(text.startsWith(" ") ? index + 1 : index);
  const lost = [...code.matchAll(UNEXPORTED_DEFINITION)].find((match) => !hasExport || !isUsed(match));
  const message = "It defines a tool, prompt or resource, but does not export it. Export each one by itself.";
  return lost && { offset: lost.index, message };
}

function repeatedWords(text: string): Set<string> {
  const seen = new Set<string>();
  const repeated = new Set<string>();
  for (const word of text.match(/\w{1,4096}/g) ?? []) (seen.has(word) ? repeated : seen).add(word);
  return repeated;
}

/** Finds a plain object, or a function or promise that makes a tool, in a file that serves nothing. */
function unwrapped({ source, exports }: LoadedFile): Finding | undefined {
  const entries: [string, unknown][] = Object.entries(exports);
  if (entries.some(([, value]) => isServable(value))) return undefined;
  const [plain] = entries.find(([, value]) => looksLikeTool(value)) ?? [];
  if (plain !== undefined) {
    const message = `The export "${plain}" looks like a tool, but is a plain object. Wrap it in tool().`;
    return { offset: exportOffset(source, plain), message };
  }
  const offset = "default" in exports ? definitionIn(source) : -1;
  const message = "It defines a tool, prompt or resource, but exports something else. Export what tool() returns.";
  return offset < 0 ? undefined : { offset, message };
}

function isServable(value: unknown): boolean {
  return isDefinition(value) || isDeclared(value) || hasToolShape(value);
}

function exportOffset(source: string, key: string): number {
  const name = key.replace(/\W/g, ".");
  return codeOf(source).search(new RegExp(String.raw`\bexport\s+((const|let|var)\s+)?${name}\b`));
}

/** Returns the stems of the files that the `loaded` ones import. */
function importedStems(loaded: readonly LoadedFile[]): Set<string> {
  const paths = loaded
    .flatMap(({ source }) => importsOf(source) ?? [])
    .filter(({ specifier }) => /^[.@~#].*\//.test(specifier));
  return new Set(paths.map(({ specifier }) => basename(specifier).replace(SCRIPT, "")));
}

function isScriptLike(file: string): boolean {
  if (!SCRIPT_LIKE.test(basename(file)) || JSX_VIEW.test(file)) return false;
  const stats = statSync(file, { throwIfNoEntry: false });
  return stats !== undefined && stats.isFile() && stats.size <= LARGEST_SCRIPT_BYTES;
}

/** Returns the offset of a script's first definition, or -1. Another library's `tool()` does not count. */
function definitionIn(source: string): number {
  if (!DEFINITION.test(source)) return -1;
  const code = codeOf(source);
  if (importsAny(source, ["toolwright", ...pluginPackages])) return code.search(DEFINITION);
  const isForeign = importsOf(source)?.some(
    ({ specifier, statement }) => IMPORTS_A_FACTORY.test(statement) && !/^(\.|[@~#]\/)/.test(specifier),
  );
  return isForeign ? -1 : code.search(/\bexport\s+(default|const\s+\w+\s*=)\s*(\w+\.)?(tool|prompt|resource)\(\s*\{/);
}
