import { ByteBuffer } from "../byte-buffer.ts";

const NEWLINE = 0x0a;
/** How much of each end of an over-long line is kept. */
const END = 256;

interface Handlers {
  line(bytes: Buffer): void;
  /** A line passed the limit. Only its two ends were kept. */
  overflow(head: string, tail: string): void;
}

/** Splits a stream of bytes into lines, in linear time, never holding more than `limit` bytes of one. */
export class LineSplitter {
  readonly #limit: number;
  readonly #handlers: Handlers;
  #line = new ByteBuffer();
  /** Set while the rest of an over-long line is skipped. */
  #head: string | undefined;

  constructor(limit: number, handlers: Handlers) {
    this.#limit = limit;
    this.#handlers = handlers;
  }

  push(chunk: Buffer): void {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      this.#add(chunk.subarray(start, end));
      this.flush();
      start = end + 1;
    }
    if (start < chunk.length) this.#add(chunk.subarray(start));
  }

  /** Ends the current line, as at the end of the input. */
  flush(): void {
    const [{ bytes }, head] = [this.#line, this.#head];
    [this.#line, this.#head] = [new ByteBuffer(), undefined];
    if (head !== undefined) this.#handlers.overflow(head, bytes.toString());
    else if (bytes.some((byte) => byte > 0x20)) this.#handlers.line(bytes);
  }

  #add(piece: Buffer): void {
    this.#line.add(piece);
    if (this.#head === undefined && this.#line.length <= this.#limit) return;
    const { bytes } = this.#line;
    this.#head ??= bytes.toString("utf8", 0, END);
    this.#line = new ByteBuffer();
    this.#line.add(Buffer.from(bytes.subarray(-END)));
  }
}
