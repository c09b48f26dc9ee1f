import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { CompileFlags, EvalFlags, Intrinsics, MAX_STACK_SIZE, QuickJS, type QuickJSOptions } from "quickjs-wasi";
import { consoleLibrary } from "../guest/console.ts";
import { core, type Libraries } from "../guest/core.ts";
import { intlLibrary } from "../guest/intl.ts";
import { timerLibrary } from "../guest/timers.ts";
import { urlLibrary } from "../guest/url.ts";
import type { Script } from "../protocol.ts";
import { toFunction } from "./module.ts";

// Node has it, but only the types of the DOM declare it.
declare const WebAssembly: { Module: new (bytes: Uint8Array) => object };

const { resolve } = createRequire(import.meta.url);
const compileWasm = (name: string): object => new WebAssembly.Module(readFileSync(resolve(`quickjs-wasi/${name}`)));

const base = { wasm: compileWasm("quickjs.wasm"), maxStackSize: MAX_STACK_SIZE } as QuickJSOptions;

/**
 * The settings of an instance that runs a script. It has no compiler, so `eval` and the `Function` constructors cannot
 * work however they are reached. All its code comes as bytecode from another instance.
 */
export const runner = {
  ...base,
  intrinsics: (Intrinsics.ALL & ~Intrinsics.EVAL) >>> 0,
  extensions: [{ name: "encoding", wasm: compileWasm("encoding.so") }],
} as QuickJSOptions;

const libraries: Libraries = { console: consoleLibrary, intl: intlLibrary, timers: timerLibrary, url: urlLibrary };
const compiler = await QuickJS.create(base);

/** The bytecode of our own code in the sandbox, by name. */
export const guestCode: ReadonlyMap<string, Uint8Array> = new Map(
  Object.entries({ core, ...libraries }).map(([name, code]) => [
    name,
    compiler.compile(`(${code.toString()})`, "sandbox", EvalFlags.STRICT, CompileFlags.STRIP_SOURCE),
  ]),
);
compiler.dispose();

/** By hash and file. A thread serves one manifest, which has only so many scripts. */
const compiled = new Map<string, Uint8Array>();

/** The script is not trusted here either, so it gets an instance of its own. */
export async function compileScript({ hash, source, file }: Script, memoryLimit: number): Promise<Uint8Array> {
  const key = `${hash} ${file}`;
  const known = compiled.get(key);
  if (known) return known;
  const code = toFunction(source, file);
  const vm = await QuickJS.create({ ...base, memoryLimit });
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
