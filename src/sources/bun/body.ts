/** What Bun takes wherever it takes data. */
export type Body = string | ArrayBuffer | ArrayBufferView | ReadableStream | Readable | readonly Body[];

/** A `Blob`, a `Response` or a Bun file. */
interface Readable {
  arrayBuffer(): Promise<ArrayBuffer>;
}

export function isBinary(value: unknown): value is Exclude<Body, string | readonly Body[]> {
  if (value instanceof ArrayBuffer || value instanceof ReadableStream || ArrayBuffer.isView(value)) return true;
  return typeof (value as Partial<Readable> | null | undefined)?.arrayBuffer === "function";
}

export async function toBuffer(body: Body): Promise<Buffer> {
  if (Array.isArray(body)) return Buffer.concat(await Promise.all(body.map(toBuffer)));
  if (typeof body === "string" || body instanceof ArrayBuffer || ArrayBuffer.isView(body)) return chunkOf(body);
  if (body instanceof ReadableStream) return toBuffer(new Response(body));
  if (isBinary(body)) return Buffer.from(await (body as Readable).arrayBuffer());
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
  // A copy, since a small Buffer is a part of a pool that it shares with others.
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

// So that `fetch` and `Response` take a file, as in Bun. A real Blob would have to be read when it is made.
Object.setPrototypeOf(BodyReader.prototype, Blob.prototype);
