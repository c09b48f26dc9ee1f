import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { workerData } from "node:worker_threads";
import { parse, tokTypes, type ModuleDeclaration, type Node, type Program, type Token } from "acorn";
import { LRUCache } from "lru-cache";
import { CompileFlags, EvalFlags, Intrinsics, MAX_STACK_SIZE, QuickJS, type QuickJSOptions } from "quickjs-wasi";
import { convertToJson } from "../../core/json.ts";
import { core, type Libraries } from "../guest/core.ts";
import { consoleLibrary, intlLibrary, standInLibrary, timerLibrary } from "../guest/libraries.ts";
import { urlLibrary } from "../guest/url.ts";
import { MiB } from "../limits.ts";
import { ScriptError, type SandboxSetup, type Script } from "../protocol.ts";
import { withMemoryMaximum } from "./memory-maximum.ts";

// Node has this global, but only the DOM's types declare it.
declare const WebAssembly: { Module: new (bytes: Uint8Array) => object };

const { resolve } = createRequire(import.meta.url);
const readWasm = (name: string): Uint8Array => readFileSync(resolve(`quickjs-wasi/${name}`));

const { memoryLimit, maxResponse } = (workerData as SandboxSetup).limits;
/** This leaves room for fragmentation and for an incoming reply. The library cannot address more than 2 GiB. */
const maxMemoryBytes = Math.min(2 * memoryLimit + maxResponse, 2048 * MiB);

const base = {
  wasm: new WebAssembly.Module(withMemoryMaximum(readWasm("quickjs.wasm"), maxMemoryBytes)),
  maxStackSize: MAX_STACK_SIZE,
  memoryLimit,
} as QuickJSOptions;

/**
 * The settings of an instance that runs a script. It has no compiler, so `eval` and the `Function` constructors cannot
 * work however they are reached. All its code comes as bytecode from another instance.
 */
export const runner = {
  ...base,
  intrinsics: (Intrinsics.ALL & ~Intrinsics.EVAL) >>> 0,
  extensions: [{ name: "encoding", wasm: new WebAssembly.Module(readWasm("encoding.so")) }],
} as QuickJSOptions;

const libraries: Libraries = {
  console: consoleLibrary,
  intl: intlLibrary,
  standIns: standInLibrary,
  timers: timerLibrary,
  url: urlLibrary,
};
const compiler = await QuickJS.create(base);

export const guestCode: ReadonlyMap<string, Uint8Array> = new Map(
  Object.entries({ core, convertToJson, ...libraries }).map(([name, code]) => [
    name,
    compiler.compile(`(${code.toString()})`, "sandbox", EvalFlags.STRICT, CompileFlags.STRIP_SOURCE),
  ]),
);
compiler.dispose();

/** The bytecode of scripts, by hash and file. It is bounded, since each script that a model writes is new. */
const compiled = new LRUCache<string, Uint8Array>({
  maxSize: 32 * MiB,
  sizeCalculation: ({ length }) => length + 1024,
});

/** Compiles a script. The script is not trusted here either, so it gets an instance of its own. */
export async function compileScript({ hash, source, file }: Script): Promise<Uint8Array> {
  const key = `${hash} ${file}`;
  const known = compiled.get(key);
  if (known) return known;
  const code = toFunction(source, file);
  const vm = await QuickJS.create(base);
  try {
    // Unlike `compile`, this throws an error that has its line.
    vm.evalCode(code, file, EvalFlags.COMPILE_ONLY);
    const bytecode = vm.compile(code, file);
    compiled.set(key, bytecode);
    return bytecode;
  } finally {
    vm.dispose();
  }
}

interface Edit {
  readonly start: number;
  readonly end: number;
  readonly text: string;
}

const DEFAULT = "$toolwright$default";
const META = "$toolwright$meta";
const ODD_SPACE = /(?! )[\p{Zs}\ufeff]/gu;

/**
 * Turns a script into an expression: a function that takes `ctx`, runs the top level, and returns the default export.
 *
 * Scripts are written as modules, yet many rely on what no module allows, such as assigning to an undeclared name.
 * That shows only as they run, and a script is never run twice. So the `export`s are taken out, and the rest runs as
 * the body of an async function, which allows both. Every line keeps its number.
 */
function toFunction(script: string, file: string): string {
  const source = script.replace(/^\ufeff?#!/, "//");
  const edits: Edit[] = [];
  const fault = (message: string, { loc }: Node): ScriptError =>
    new ScriptError(`${message} (${file}:${loc!.start.line})`);
  let exported: string | undefined;

  const takeOut = (node: ModuleDeclaration): void => {
    const { start, end } = node;
    if (node.type === "ImportDeclaration" || node.type === "ExportAllDeclaration" || ("source" in node && node.source))
      throw fault("An action cannot import anything. Bundle what it needs into the script", node);

    if (node.type === "ExportNamedDeclaration") {
      const named = node.specifiers.find(({ exported: as }) => ("name" in as ? as.name : as.value) === "default");
      if (named && "name" in named.local) exported = named.local.name;
      edits.push({ start, end: node.declaration?.start ?? end, text: ";" });
    } else if (node.declaration.type.endsWith("Declaration") && "id" in node.declaration && node.declaration.id) {
      exported = node.declaration.id.name;
      edits.push({ start, end: node.declaration.start, text: ";" });
    } else {
      // The edit ends at the keyword, since the expression may be in brackets that its node leaves out.
      const keyword = tokens.find((token) => token.start > start)!;
      exported = DEFAULT;
      edits.push({ start, end: keyword.end, text: `;const ${DEFAULT} =` }, { start: end, end, text: ";" });
    }
  };

  const { body, tokens } = read(source, file);
  for (const node of body) if (/^(Import|Export)/.test(node.type)) takeOut(node as ModuleDeclaration);
  if (exported === undefined) {
    throw new ScriptError(`${file} has no default export. Write: export default async function (input, ctx) { … }`);
  }
  for (const [index, { type, start }] of tokens.entries()) {
    if (type === tokTypes._import && tokens[index + 1]?.type === tokTypes.dot)
      edits.push({ start, end: tokens[index + 2]!.end, text: META });
  }
  const code = apply(edits, withPlainSpaces(source, tokens));
  return `((ctx, ${META} = {}) => (async function () {${code}\n;return [${exported}];})())`;
}

function read(source: string, file: string): Pick<Program, "body"> & { tokens: Token[] } {
  const tokens: Token[] = [];
  try {
    const { body } = parse(source, {
      ecmaVersion: "latest",
      sourceType: "script",
      allowImportExportEverywhere: true,
      allowAwaitOutsideFunction: true,
      locations: true,
      onToken: tokens,
    });
    return { body, tokens };
  } catch (error) {
    const { message, loc } = error as SyntaxError & { loc?: { line: number; column: number } };
    const column = loc ? ` at column ${loc.column + 1}` : "";
    throw new ScriptError(`SyntaxError: ${message.replace(/ \(\d+:\d+\)$/, "")}${column} (${file}:${loc?.line ?? 1})`);
  }
}

/** Code from a web page has no-break spaces. The language allows them, but the engine misreads one after `async`. */
function withPlainSpaces(source: string, tokens: readonly Token[]): string {
  if (!source.match(ODD_SPACE)) return source;
  return tokens
    .map(({ start, end }, index) => {
      const gap = source.slice(tokens[index - 1]?.end ?? 0, start);
      return gap.replace(ODD_SPACE, " ") + source.slice(start, end);
    })
    .join("");
}

function apply(edits: readonly Edit[], source: string): string {
  let result = "";
  let done = 0;
  for (const { start, end, text } of edits.toSorted((a, b) => a.start - b.start)) {
    result += source.slice(done, start) + text + source.slice(start, end).replace(/[^\r\n]/g, "");
    done = end;
  }
  return result + source.slice(done);
}
