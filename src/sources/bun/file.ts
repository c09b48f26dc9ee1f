import { createReadStream, createWriteStream, statSync, type Stats } from "node:fs";
import { mkdir, readFile, stat, unlink, writeFile } from "node:fs/promises";
import { dirname, extname } from "node:path";
import { Readable } from "node:stream";
import { fileURLToPath } from "node:url";
import { BodyReader, toBuffer, type Body } from "./body.ts";
import { sinkOf, type Sink } from "./sink.ts";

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

/** What `Bun.file()` gives: a path, which need not exist, and is read anew each time. */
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

/** Makes the file's folder too, and gives the number of bytes. */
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
