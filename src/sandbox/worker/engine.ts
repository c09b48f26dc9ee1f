import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { workerData } from "node:worker_threads";
import { LRUCache } from "lru-cache";
import { CompileFlags, EvalFlags, Intrinsics, MAX_STACK_SIZE, QuickJS, type QuickJSOptions } from "quickjs-wasi";
import { convertToJson } from "../../core/json.ts";
import { core, type Libraries } from "../guest/core.ts";
import { consoleLibrary, intlLibrary, standInLibrary, timerLibrary } from "../guest/libraries.ts";
import { urlLibrary } from "../guest/url.ts";
import { MiB } from "../limits.ts";
import type { SandboxSetup, Script } from "../protocol.ts";
import { withMemoryMaximum } from "./memory-maximum.ts";
import { toFunction } from "./module-syntax.ts";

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
