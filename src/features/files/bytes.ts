// Reads whatever a file is made from as parts of one size, and holds one part at a time.
import type { FileData } from "../../core/content.ts";
import { preview } from "../../core/json.ts";
import { encodeText } from "../../core/text.ts";

/** The size of a stored part. D1 refuses a row of more than 2 MB. Stored files depend on it, so it must never change. */
export const PART_BYTES: number = 384 * 1024;

/** The work that a file is read for. */
interface Reader {
  readonly signal: AbortSignal;
  noteProgress?(): void;
}

/**
 * Gives `use` the data in parts of `PART_BYTES`, the last one shorter. Each part is overwritten by the next. The data's
 * stream is closed afterwards, whether or not it was read.
 */
export async function readInParts<Result>(
  data: FileData,
  reader: Reader,
  use: (parts: AsyncIterable<Uint8Array>) => Promise<Result>,
): Promise<Result> {
  const source = openSource(data);
  try {
    return await use(partsOf(source, reader));
  } finally {
    Promise.resolve(source.close()).catch(() => {});
  }
}

async function* partsOf(source: Source, reader: Reader): AsyncGenerator<Uint8Array> {
  const { signal } = reader;
  const part = new Uint8Array(PART_BYTES);
  let filled = 0;
  for await (const bytes of asBytes(piecesOf(source, signal))) {
    reader.noteProgress?.();
    for (let offset = 0; offset < bytes.length;) {
      const taken = bytes.subarray(offset, offset + PART_BYTES - filled);
      part.set(taken, filled);
      offset += taken.length;
      filled += taken.length;
      if (filled < PART_BYTES) continue;
      signal.throwIfAborted();
      yield part;
      filled = 0;
    }
  }
  if (filled > 0) yield part.subarray(0, filled);
}

async function* asBytes(pieces: AsyncIterable<unknown>): AsyncGenerator<Uint8Array> {
  // A piece of text can end in the first half of a character, which then waits for the next piece.
  let half = "";
  for await (const piece of pieces) {
    if (typeof piece === "string") {
      for (let start = 0; start < piece.length; start += PART_BYTES) {
        const text = half + piece.slice(start, start + PART_BYTES);
        half = /[\ud800-\udbff]/.test(text.at(-1)!) ? text.at(-1)! : "";
        yield encodeText(text.slice(0, text.length - half.length));
      }
      continue;
    }
    if (half) yield encodeText(half);
    half = "";
    if (ArrayBuffer.isView(piece)) yield new Uint8Array(piece.buffer, piece.byteOffset, piece.byteLength);
    else if (piece instanceof ArrayBuffer) yield new Uint8Array(piece);
    else throw new TypeError(`A file's stream may give only text and bytes, not ${preview(piece, 40)}.`);
  }
  if (half) yield encodeText(half);
}

/** Yields a source's pieces. If `signal` fires, this throws at once, even if the source hangs. */
async function* piecesOf(source: Source, signal: AbortSignal): AsyncGenerator<unknown> {
  let interrupt: (reason: unknown) => void = () => {};
  const abort = (): void => interrupt(signal.reason);
  signal.addEventListener("abort", abort);
  try {
    for (;;) {
      signal.throwIfAborted();
      const { done, value } = await new Promise<{ done?: boolean; value?: unknown }>((resolve, reject) => {
        interrupt = reject;
        Promise.resolve(source.next()).then(resolve, reject);
      });
      if (done) return;
      yield value;
    }
  } finally {
    signal.removeEventListener("abort", abort);
  }
}

interface Source {
  next(): { done?: boolean; value?: unknown } | Promise<{ done?: boolean; value?: unknown }>;
  close(): unknown;
}

function openSource(data: FileData): Source {
  if (typeof data === "string" || data instanceof ArrayBuffer || ArrayBuffer.isView(data)) return openSource([data]);
  if ("getReader" in data) {
    const reader = data.getReader() as ReadableStreamDefaultReader;
    return { next: () => reader.read(), close: () => reader.cancel() };
  }
  if (!(Symbol.asyncIterator in data) && !(Symbol.iterator in data)) return openSource(data.stream() as FileData);
  const iterator = Symbol.asyncIterator in data ? data[Symbol.asyncIterator]() : data[Symbol.iterator]();
  return {
    next: () => iterator.next(),
    close() {
      // The iterator of a Node stream would not return before its pending read does.
      (data as { destroy?(): void }).destroy?.();
      return iterator.return?.();
    },
  };
}

/** Makes a stream that reads nothing until it is asked to. `onEnd` is called when it ends, fails or is cancelled. */
export function toStream(chunks: AsyncIterator<Uint8Array>, onEnd?: () => void): ReadableStream<Uint8Array> {
  return new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        const { done, value } = await chunks.next().catch((error: unknown) => {
          onEnd?.();
          throw error;
        });
        if (!done) return controller.enqueue(value);
        onEnd?.();
        controller.close();
      },
      async cancel() {
        onEnd?.();
        await chunks.return?.();
      },
    },
    { highWaterMark: 0 },
  );
}

/** Reads a whole file into one array, with no second copy. */
export async function readWhole(file: { size: number; stream(): ReadableStream<Uint8Array> }): Promise<Uint8Array> {
  const whole = new Uint8Array(file.size);
  let filled = 0;
  for await (const chunk of file.stream()) {
    whole.set(chunk, filled);
    filled += chunk.length;
  }
  return whole;
}
