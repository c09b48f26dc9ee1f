import { createReadStream, createWriteStream, statSync, type Stats } from "node:fs";
import { mkdir, readFile, stat, unlink, writeFile } from "node:fs/promises";
import { dirname, extname } from "node:path";
import { Readable, type Writable } from "node:stream";
import { finished } from "node:stream/promises";
import { fileURLToPath } from "node:url";

export type Body = string | ArrayBuffer | ArrayBufferView | ReadableStream | BlobLike | readonly Body[];

/** A `Blob`, a `Response` or a Bun file. */
interface BlobLike {
  arrayBuffer(): Promise<ArrayBuffer>;
}

export function isBinary(value: unknown): value is Exclude<Body, string | readonly Body[]> {
  if (value instanceof ArrayBuffer || value instanceof ReadableStream || ArrayBuffer.isView(value)) return true;
  return typeof (value as Partial<BlobLike> | null | undefined)?.arrayBuffer === "function";
}

export async function toBuffer(body: Body): Promise<Buffer> {
  if (Array.isArray(body)) return Buffer.concat(await Promise.all(body.map(toBuffer)));
  if (typeof body === "string" || body instanceof ArrayBuffer || ArrayBuffer.isView(body)) return chunkOf(body);
  if (body instanceof ReadableStream) return toBuffer(new Response(body));
  if (isBinary(body)) return Buffer.from(await (body as BlobLike).arrayBuffer());
  throw new TypeError("Expected a string, bytes, a Blob, a Response or a stream.");
}

export type Chunk = string | ArrayBuffer | ArrayBufferView;

export function chunkOf(chunk: Chunk): Buffer {
  if (ArrayBuffer.isView(chunk)) return Buffer.from(chunk.buffer, chunk.byteOffset, chunk.byteLength);
  return typeof chunk === "string" ? Buffer.from(chunk) : Buffer.from(chunk);
}

/** The ways in which Bun lets a file or a stream be read whole. Its members can be copied onto another object. */
export class BodyReader {
  readonly #read: () => Promise<Buffer>;

  constructor(read: () => Promise<Buffer>) {
    this.#read = read;
  }

  readonly text = async (): Promise<string> => new TextDecoder().decode(await this.#read());
  readonly json = async (): Promise<unknown> => JSON.parse(await this.text());
  // This makes a copy, since a small Buffer is part of a pool that it shares with others.
  readonly bytes = async (): Promise<Uint8Array<ArrayBuffer>> => new Uint8Array(await this.#read());
  readonly arrayBuffer = async (): Promise<ArrayBuffer> => (await this.bytes()).buffer;
  readonly blob = async (): Promise<Blob> => new Blob([await this.bytes()]);

  /** `FormData` and `new Blob()` would otherwise send "[object Blob]" for the contents. */
  toString(): never {
    throw new TypeError(
      "On Node, a Bun file cannot be used as it is here. Use await file.blob(), or its text or name.",
    );
  }
}

// This lets `fetch` and `Response` take a file, as in Bun. A real Blob would have to be read when it is made.
Object.setPrototypeOf(BodyReader.prototype, Blob.prototype);

const types: Readonly<Record<string, string>> = {
  ".css": "text/css;charset=utf-8",
  ".csv": "text/csv",
  ".gif": "image/gif",
  ".html": "text/html;charset=utf-8",
  ".jpeg": "image/jpeg",
  ".jpg": "image/jpeg",
  ".js": "text/javascript;charset=utf-8",
  ".json": "application/json;charset=utf-8",
  ".md": "text/markdown",
  ".mp3": "audio/mpeg",
  ".pdf": "application/pdf",
  ".png": "image/png",
  ".svg": "image/svg+xml",
  ".ts": "text/javascript;charset=utf-8",
  ".txt": "text/plain;charset=utf-8",
  ".wav": "audio/x-wav",
  ".webp": "image/webp",
};

/** The value of `Bun.file()`. Its path need not exist, and is read again each time. */
export class BunFile extends BodyReader {
  readonly name: string;
  readonly type: string;

  constructor(path: string | URL, type?: string) {
    if (typeof path !== "string" && !(path instanceof URL)) throw new TypeError("Expected a file's path or URL.");
    super(() => readFile(path));
    this.name = path instanceof URL ? fileURLToPath(path) : path;
    this.type = type ?? types[extname(this.name).toLowerCase()] ?? "application/octet-stream";
  }

  get size(): number {
    return statSync(this.name, { throwIfNoEntry: false })?.size ?? 0;
  }

  get lastModified(): number {
    return Math.floor(statSync(this.name, { throwIfNoEntry: false })?.mtimeMs ?? 0);
  }

  exists(): Promise<boolean> {
    return this.stat().then(
      (stats) => !stats.isDirectory(),
      () => false,
    );
  }

  stat(): Promise<Stats> {
    return stat(this.name);
  }

  slice(start?: number, end?: number): BodyReader {
    return new BodyReader(async () => (await readFile(this.name)).subarray(start, end));
  }

  stream(): ReadableStream {
    return Readable.toWeb(createReadStream(this.name)) as ReadableStream;
  }

  write(body: Body): Promise<number> {
    return write(this, body);
  }

  writer(): Sink {
    return sinkOf(createWriteStream(this.name));
  }

  delete(): Promise<void> {
    return unlink(this.name);
  }

  unlink(): Promise<void> {
    return this.delete();
  }
}

export function file(path: string | URL, options?: { type?: string }): BunFile {
  return new BunFile(path, options?.type);
}

/** Makes the file's folder too, and returns the number of bytes. */
export async function write(
  target: string | URL | BunFile,
  body: Body,
  { createPath = true, mode }: { createPath?: boolean; mode?: number } = {},
): Promise<number> {
  const { name } = target instanceof BunFile ? target : new BunFile(target);
  const bytes = await toBuffer(body);
  if (createPath) await mkdir(dirname(name), { recursive: true });
  await writeFile(name, bytes, { mode });
  return bytes.length;
}

export interface Sink {
  write(chunk: Chunk): number;
  flush(): Promise<void>;
  end(): Promise<void>;
}

export function sinkOf(stream: Writable): Sink {
  // An error is reported by `end`. A program that stops reading its input has not failed.
  stream.on("error", () => {});
  return {
    write(chunk) {
      const bytes = chunkOf(chunk);
      stream.write(bytes);
      return bytes.length;
    },
    flush: () => new Promise((resolve) => stream.write("", () => resolve())),
    end: () =>
      finished(stream.end(), { readable: false }).catch((error: NodeJS.ErrnoException) => {
        if (error.code !== "EPIPE" && error.code !== "ERR_STREAM_PREMATURE_CLOSE") throw error;
      }),
  };
}
