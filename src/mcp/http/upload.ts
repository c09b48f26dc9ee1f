import type { Share } from "../../core/fair-share.ts";
import { Gathered } from "../gathered.ts";
import { invalidRequest } from "../jsonrpc.ts";
import { overloaded } from "../ledger.ts";
import { NOTABLE_BYTES, type Transfer, type Transfers } from "../transfers.ts";

/** A request's body as it arrives. It settles once, and ignores whatever comes after that. */
export class Upload implements Transfer {
  readonly kind = "request";
  readonly share: Share;
  /** Undefined if it is over the limit. */
  readonly body: Promise<Buffer | undefined>;
  readonly #limit: number;
  readonly #transfers: Transfers | undefined;
  #gathered: Gathered | undefined = new Gathered();
  #resolve!: (body: Buffer | undefined) => void;
  #reject!: (error: Error) => void;

  constructor(limit: number, transfers: Transfers | undefined, share: Share) {
    this.share = share;
    this.#limit = limit;
    this.#transfers = transfers;
    this.body = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  get isOver(): boolean {
    return this.#gathered === undefined;
  }

  add(chunk: Buffer): void {
    const gathered = this.#gathered;
    if (!gathered) return;
    if (gathered.length + chunk.length > this.#limit) {
      this.#resolve(undefined);
      return this.#close();
    }
    gathered.add(chunk);
    if (gathered.length > NOTABLE_BYTES) this.#transfers?.hold(this, gathered.length);
  }

  end(): void {
    this.#resolve(this.#gathered?.bytes);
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
    this.#transfers?.release(this);
    this.#gathered = undefined;
  }
}
