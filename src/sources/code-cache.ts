// Keeps what V8 has compiled of large CommonJS files for the next process, since compiling them is half of a start.
// Node 20 has no such cache of its own.
import { readFileSync } from "node:fs";
import module from "node:module";
import { fileURLToPath } from "node:url";
import { Script } from "node:vm";
import { cacheEntry, cacheFolder } from "./cache.ts";

const WRAPPER_START = Buffer.from("(function (module, exports, require) {");
const WRAPPER_END = Buffer.from("\n})");

/** The command that this process runs. It is undefined if Toolwright is a library in someone else's program. */
let command: string | undefined;

/**
 * Has Toolwright's own code cached, as far as it is imported afterwards. Each command gets its own entries, because an
 * entry holds only the functions that have run.
 */
export function cacheOwnCode(name = ""): void {
  command = name;
  // From 22.8, Node can do the same for the modules that it loads itself.
  const folder = cacheFolder("compiled");
  if (folder) (module as { enableCompileCache?(folder: string): unknown }).enableCompileCache?.(folder);
}

/**
 * Requires one of the scripts in `dist/chunks`, for the code that the build adds. In a library, that is left to the program's own
 * loader, since a test runner may have globals of its own.
 */
export function requireChunk(url: URL): unknown {
  const file = fileURLToPath(url);
  return command === undefined ? module.createRequire(file)(file) : requireCached(file);
}

/** Runs a CommonJS file that needs only `module`, `exports` and `require`, and returns its exports. */
export function requireCached(file: string): unknown {
  const require = module.createRequire(file);
  if (process.versions["bun"]) return require(file);

  const source = Buffer.concat([WRAPPER_START, readFileSync(file), WRAPPER_END]);
  const entry = cacheEntry("compiled", file, source, [command, process.version, process.versions.v8, process.arch]);
  const cachedData = entry?.read();
  const script = new Script(source.toString(), { filename: file, cachedData });
  const own = { exports: {} };
  (script.runInThisContext() as (...args: unknown[]) => void)(own, own.exports, require);
  // V8 compiles a function at its first call, so there is more to keep once the file has been used.
  if (!cachedData || script.cachedDataRejected) entry?.writeLater(() => script.createCachedData());
  return own.exports;
}
