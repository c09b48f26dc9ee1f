import { createHash, createHmac, type BinaryLike, type BinaryToTextEncoding, type Hash } from "node:crypto";
import { resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { inspect, stripVTControlCharacters } from "node:util";
import findProgram from "which";
import { sleep as sleepFor } from "../../core/async.ts";
import { BodyReader, chunkOf, file, toBuffer, write, type Chunk } from "./file.ts";
import { Glob } from "./glob.ts";
import { createShell } from "./shell.ts";
import { spawn, spawnSync } from "./spawn.ts";

export const isBun: boolean = process.versions["bun"] !== undefined;

/** Waits for a number of milliseconds, or until a date. */
async function sleep(time: number | Date): Promise<void> {
  await sleepFor(time instanceof Date ? time.getTime() - Date.now() : time);
}

function sleepSync(milliseconds: number): void {
  if (!(milliseconds >= 0)) throw new TypeError("Bun.sleepSync() needs a number of milliseconds.");
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}

function which(program: string, { PATH, cwd = "." }: { PATH?: string; cwd?: string } = {}): string | null {
  if (PATH === "" && !/[\\/]/.test(program)) return null;
  return findProgram.sync(/[\\/]/.test(program) ? resolve(cwd, program) : program, { path: PATH, nothrow: true });
}

class CryptoHasher {
  readonly algorithm: string;
  readonly #create: () => Pick<Hash, "digest"> & { update(data: BinaryLike): unknown };
  #hash;

  /** With a key, it computes an HMAC. */
  constructor(algorithm: string, key?: Chunk) {
    this.algorithm = algorithm;
    this.#create = () => (key === undefined ? createHash(algorithm) : createHmac(algorithm, chunkOf(key)));
    this.#hash = this.#create();
  }

  static hash(algorithm: string, data: Chunk, encoding?: BinaryToTextEncoding): string | Buffer {
    return new CryptoHasher(algorithm).update(data).digest(encoding);
  }

  update(data: Chunk, encoding?: BufferEncoding): this {
    this.#hash.update(typeof data === "string" ? Buffer.from(data, encoding) : chunkOf(data));
    return this;
  }

  /** Returns the digest, and starts afresh. */
  digest(encoding?: BinaryToTextEncoding): string | Buffer {
    const bytes = this.#hash.digest();
    this.#hash = this.#create();
    return encoding ? bytes.toString(encoding) : bytes;
  }
}

const ENTITIES: Readonly<Record<string, string>> = {
  "&": "&amp;",
  "<": "&lt;",
  ">": "&gt;",
  '"': "&quot;",
  "'": "&#x27;",
};

const readerOf = (stream: ReadableStream): BodyReader => new BodyReader(() => toBuffer(stream));

export const bun = {
  $: createShell(),
  spawn,
  spawnSync,
  file,
  write,
  Glob,
  sleep,
  sleepSync,
  which,
  CryptoHasher,
  env: process.env,
  argv: process.argv,
  nanoseconds: (): number => Math.round(performance.now() * 1e6),
  fileURLToPath,
  pathToFileURL,
  inspect: (value: unknown, options?: object): string => inspect(value, { depth: 8, ...options }),
  stripANSI: stripVTControlCharacters,
  escapeHTML: (value: unknown): string => String(value).replace(/[&<>"']/g, (character) => ENTITIES[character]!),
  readableStreamToText: (stream: ReadableStream): Promise<string> => readerOf(stream).text(),
  readableStreamToJSON: (stream: ReadableStream): Promise<unknown> => readerOf(stream).json(),
  readableStreamToBytes: (stream: ReadableStream): Promise<Uint8Array> => readerOf(stream).bytes(),
  readableStreamToArrayBuffer: (stream: ReadableStream): Promise<ArrayBuffer> => readerOf(stream).arrayBuffer(),
  readableStreamToBlob: (stream: ReadableStream): Promise<Blob> => readerOf(stream).blob(),
};
