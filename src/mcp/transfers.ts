import { asDelay, type Limits } from "../core/limits.ts";
import type { Logger } from "../core/log.ts";

/** A client that holds less than this is not tracked. Node announces "drain" only after more than this was waiting. */
export const NOTABLE_BYTES = 64 * 1024;

/** How long a response is safe from being crowded out. Its call has run, and its client may be reading at full speed. */
const READING_TIME = 3000;

/** The memory that one client holds: a body that it has half sent, or a response that it has not read. */
export interface Transfer {
  readonly kind: "request" | "response";
  /** Gives the client up, and frees the memory. */
  drop(): void;
}

/** The transfers under way. The oldest are dropped to make room, so that slow clients cannot shut the others out. */
export class Transfers {
  readonly #limits: Limits;
  readonly #log: Logger;
  /** The oldest first. */
  readonly #held = new Map<Transfer, { bytes: number; readonly since: number; readonly timer: NodeJS.Timeout }>();
  #bytes = 0;

  constructor(limits: Limits, log: Logger) {
    this.#limits = limits;
    this.#log = log;
  }

  /** Notes how much `transfer` holds now. Its time runs from the first such note until it is released. */
  hold(transfer: Transfer, bytes: number): void {
    let held = this.#held.get(transfer);
    if (!held) {
      const timer = setTimeout(() => this.#drop(transfer, "transferTimeout"), asDelay(this.#limits.transferTimeout));
      this.#held.set(transfer, (held = { bytes: 0, since: performance.now(), timer: timer.unref() }));
    }
    this.#bytes += bytes - held.bytes;
    held.bytes = bytes;
    this.makeRoom();
  }

  release(transfer: Transfer): void {
    const held = this.#held.get(transfer);
    if (!held) return;
    this.#held.delete(transfer);
    this.#bytes -= held.bytes;
    clearTimeout(held.timer);
  }

  /** False if more than the limit is still held, by responses that are too new to drop. One alone always has room. */
  makeRoom(): boolean {
    if (this.#fits) return true;
    const cutOff = performance.now() - READING_TIME;
    for (const [transfer, { since }] of this.#held) {
      if (transfer.kind === "request" || since < cutOff) this.#drop(transfer, "transferBytes");
      if (this.#fits) return true;
    }
    return false;
  }

  get #fits(): boolean {
    return this.#bytes <= this.#limits.transferBytes || this.#held.size <= 1;
  }

  #drop(transfer: Transfer, limit: keyof Limits): void {
    this.release(transfer);
    this.#log("warn", `A ${transfer.kind} that was still under way was dropped at the limit "${limit}".`);
    transfer.drop();
  }
}
