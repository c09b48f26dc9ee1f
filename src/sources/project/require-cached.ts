import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname } from "node:path";
import { Script } from "node:vm";
import { cacheFolder } from "../cache-folder.ts";
import { afterStart } from "./cache-upkeep.ts";

const DIGEST_BYTES = 32;

/**
 * Runs a large CommonJS file that needs only `module`, `exports` and `require`, and keeps what V8 has compiled of it for
 * the next process. Node 20 has no such cache of its own. A cache that cannot be read or written is done without.
 */
export function requireCached(file: string): unknown {
  const require = createRequire(file);
  if (process.versions["bun"]) return require(file);

  const source = readFileSync(file);
  const cache = cacheFolder("compiled", `${basename(file)}-${process.version}-${process.arch}`);
  const cachedData = read(cache, source);
  const script = new Script(`(function (module, exports, require) {${source.toString()}\n})`, {
    filename: file,
    cachedData,
  });
  const module = { exports: {} };
  (script.runInThisContext() as (...args: unknown[]) => void)(module, module.exports, require);
  // V8 compiles a function at its first call, so there is more to keep once the file has been used.
  if (!cachedData || script.cachedDataRejected) afterStart(() => write(cache, source, script.createCachedData()));
  return module.exports;
}

/** V8 trusts the bytes that it is given, and knows their source only by its length. */
function digest(source: Buffer, code: Buffer): Buffer {
  return createHash("sha256").update(source).update(code).digest();
}

function read(cache: string, source: Buffer): Buffer | undefined {
  try {
    const bytes = readFileSync(cache);
    const code = bytes.subarray(DIGEST_BYTES);
    return digest(source, code).equals(bytes.subarray(0, DIGEST_BYTES)) ? code : undefined;
  } catch {
    return undefined;
  }
}

function write(cache: string, source: Buffer, code: Buffer): void {
  try {
    mkdirSync(dirname(cache), { recursive: true });
    writeFileSync(cache, Buffer.concat([digest(source, code), code]));
  } catch {
    // The next process compiles the file again.
  }
}
