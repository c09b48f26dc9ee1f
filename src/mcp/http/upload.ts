import type { Share } from "../../core/capacity.ts";
import { overloaded } from "../admission-control.ts";
import { NOTABLE_BYTES, type Transfer, type BufferBudget } from "../buffer-budget.ts";
import { ByteBuffer } from "../byte-buffer.ts";
import { invalidRequest } from "../jsonrpc.ts";

/** A request's body as it arrives. It settles once, and ignores whatever comes after that. */
export class Upload implements Transfer {
  readonly kind = "request";
  readonly share: Share;
  /** Undefined if it is over the limit. */
  readonly body: Promise<Buffer | undefined>;
  readonly #limit: number;
  readonly #bufferBudget: BufferBudget | undefined;
  #buffer: ByteBuffer | undefined = new ByteBuffer();
  #resolve!: (body: Buffer | undefined) => void;
  #reject!: (error: Error) => void;

  constructor(limit: number, bufferBudget: BufferBudget | undefined, share: Share) {
    this.share = share;
    this.#limit = limit;
    this.#bufferBudget = bufferBudget;
    this.body = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  get isOver(): boolean {
    return this.#buffer === undefined;
  }

  add(chunk: Buffer): void {
    const buffer = this.#buffer;
    if (!buffer) return;
    if (buffer.length + chunk.length > this.#limit) {
      this.#resolve(undefined);
      return this.#close();
    }
    buffer.add(chunk);
    if (buffer.length > NOTABLE_BYTES) this.#bufferBudget?.hold(this, buffer.length);
  }

  end(): void {
    this.#resolve(this.#buffer?.bytes);
    this.#close();
  }

  breakOff(): void {
    if (!this.isOver) this.#reject(invalidRequest("The request ended before its body did."));
    this.#close();
  }

  drop(): void {
    this.#reject(overloaded());
    this.#close();
  }

  #close(): void {
    this.#bufferBudget?.release(this);
    this.#buffer = undefined;
  }
}
