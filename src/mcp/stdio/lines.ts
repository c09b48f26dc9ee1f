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
  #pieces: Buffer[] = [];
  #length = 0;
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
    const bytes = this.#pieces.length === 1 ? this.#pieces[0]! : Buffer.concat(this.#pieces);
    const head = this.#head;
    [this.#pieces, this.#length, this.#head] = [[], 0, undefined];
    if (head !== undefined) this.#handlers.overflow(head, bytes.toString());
    else if (bytes.some((byte) => byte > 0x20)) this.#handlers.line(bytes);
  }

  #add(piece: Buffer): void {
    this.#pieces.push(piece);
    this.#length += piece.length;
    if (this.#length <= this.#limit) return;
    const held = Buffer.concat(this.#pieces);
    this.#head ??= held.toString("utf8", 0, END);
    this.#pieces = [Buffer.from(held.subarray(-END))];
  }
}
