const NOTHING = Buffer.alloc(0);

/** The bytes of a message that comes in pieces. They are copied together, since a tiny piece costs far more than its bytes. */
export class ByteBuffer {
  #buffer: Buffer = NOTHING;
  #length = 0;

  get length(): number {
    return this.#length;
  }

  get bytes(): Buffer {
    return this.#length === this.#buffer.length ? this.#buffer : this.#buffer.subarray(0, this.#length);
  }

  add(piece: Buffer): void {
    if (this.#length === 0) {
      this.#buffer = piece;
    } else {
      const needed = this.#length + piece.length;
      if (needed > this.#buffer.length) {
        const larger = Buffer.allocUnsafe(Math.max(needed, Math.ceil(1.5 * this.#buffer.length)));
        this.#buffer.copy(larger, 0, 0, this.#length);
        this.#buffer = larger;
      }
      piece.copy(this.#buffer, this.#length);
    }
    this.#length += piece.length;
  }
}
