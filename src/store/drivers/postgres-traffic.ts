// Follows the messages on a PostgreSQL connection just far enough to know whether the server owes an answer.

/** A message starts with its type and its length. */
const HEAD_BYTES = 5;
/** The longest part of a message that is read: the head, and a process id. */
const READ_BYTES = HEAD_BYTES + 4;

export class Traffic {
  /** The id that the server gave for its process. A pooler makes one up. */
  pid = 0;
  /** How many `ReadyForQuery` messages have arrived. The first ends the login. */
  answers = 0;
  /** It grows whenever the server sends something. */
  receivedBytes = 0;
  /** How many `ReadyForQuery` messages are due. */
  #due = 1;
  /** Whether the server has been sent a part of a query, with no `Sync` after it. */
  #isUnsynced = false;
  #unsent: Buffer = Buffer.alloc(0);
  /** The start of the message that is arriving. */
  readonly #start = Buffer.alloc(READ_BYTES);
  /** How many of that message's bytes have arrived. */
  #position = 0;

  get isLoggedIn(): boolean {
    return this.answers > 0;
  }

  get isWaiting(): boolean {
    return this.#due > 0 || this.#isUnsynced;
  }

  /** Queues what the driver has written, which is always whole messages. */
  enqueue(chunk: Buffer): void {
    this.#unsent = this.#unsent.length === 0 ? chunk : Buffer.concat([this.#unsent, chunk]);
  }

  /** Takes the messages that may be sent now. Without `mayPipeline`, a query waits for the answer to the one before. */
  takeSendable(mayPipeline: boolean): Buffer {
    const unsent = this.#unsent;
    let end = this.isLoggedIn ? 0 : unsent.length;
    while (end < unsent.length && (mayPipeline || this.#due === 0)) {
      const type = String.fromCharCode(unsent[end]!);
      const endsQuery = type === "S" || type === "Q";
      if (endsQuery) this.#due++;
      this.#isUnsynced = !endsQuery;
      end += 1 + unsent.readUInt32BE(end + 1);
    }
    this.#unsent = unsent.subarray(end);
    return unsent.subarray(0, end);
  }

  noteReceived(chunk: Buffer): void {
    this.receivedBytes += chunk.length;
    let at = 0;
    while (at < chunk.length) {
      const taken = Math.min(this.#size - this.#position, chunk.length - at);
      if (this.#position < READ_BYTES) chunk.copy(this.#start, this.#position, at, at + taken);
      at += taken;
      this.#position += taken;
      if (this.#position >= this.#size) this.#endMessage();
    }
  }

  /** The size of the message that is arriving, as far as that is known. */
  get #size(): number {
    return this.#position < HEAD_BYTES ? HEAD_BYTES : 1 + this.#start.readUInt32BE(1);
  }

  #endMessage(): void {
    const type = String.fromCharCode(this.#start[0]!);
    this.#position = 0;
    if (type === "K") this.pid = this.#start.readInt32BE(HEAD_BYTES);
    if (type !== "Z") return;
    this.answers++;
    this.#due--;
  }
}
