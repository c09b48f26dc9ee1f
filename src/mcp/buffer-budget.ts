import { asDelay, unref, type Timer } from "../core/async.ts";
import { Holdings, type Share } from "../core/capacity.ts";
import type { ResolvedLimits } from "../core/limits.ts";
import type { Logger } from "../core/log.ts";

/** A smaller buffer is not tracked, since Node emits "drain" only after more than this was waiting. */
export const TRACKED_BYTES = 64 * 1024;

/** How long a response is safe from eviction. Its call has already run, and its client may be reading at full speed. */
const MIN_READING_MS = 3000;

/** A buffer that is held for one client: a partly received body, or an unread response. */
export interface Transfer {
  readonly kind: "request" | "response";
  /** The caller that it counts against. This must not change once the transfer is held. */
  readonly share: Share;
  /** Abandons the transfer, and frees its memory. */
  drop(): void;
}

/**
 * Bounds the memory of the transfers in progress. To make room, it drops the oldest ones of the caller who holds the
 * most, so that slow clients cannot shut the others out.
 */
export class BufferBudget {
  readonly #limits: ResolvedLimits;
  readonly #log: Logger;
  readonly #held = new Map<Transfer, { readonly since: number; readonly timer: Timer }>();
  readonly #bytes: Holdings<Transfer>;

  constructor(limits: ResolvedLimits, log: Logger) {
    this.#limits = limits;
    this.#log = log;
    this.#bytes = new Holdings(limits.transferBytes);
  }

  /** Records how many bytes `transfer` holds now. Its time-out runs from the first such call until it is released. */
  hold(transfer: Transfer, bytes: number): void {
    if (!this.#held.has(transfer)) {
      const timer = setTimeout(() => this.#drop(transfer, "transferTimeout"), asDelay(this.#limits.transferTimeout));
      this.#held.set(transfer, { since: performance.now(), timer: unref(timer) });
    }
    this.#bytes.set(transfer.share, transfer, bytes);
    this.makeRoom(transfer.share);
  }

  release(transfer: Transfer): void {
    const held = this.#held.get(transfer);
    if (!held) return;
    this.#held.delete(transfer);
    this.#bytes.delete(transfer.share, transfer);
    clearTimeout(held.timer);
  }

  /**
   * Drops transfers until the total fits. Returns false if the caller has to wait, because it holds something and the
   * remaining responses are too new to drop. A single transfer always fits.
   */
  makeRoom(share: Share): boolean {
    if (this.#fits) return true;
    const cutOff = performance.now() - MIN_READING_MS;
    for (const transfer of this.#bytes.evictable(share)) {
      const { since } = this.#held.get(transfer)!;
      if (transfer.kind === "request" || since < cutOff) this.#drop(transfer, "transferBytes");
      if (this.#fits) return true;
    }
    return this.#bytes.weightOf(share) === 0;
  }

  get #fits(): boolean {
    return !this.#bytes.isOverLimit || this.#held.size <= 1;
  }

  #drop(transfer: Transfer, limit: keyof ResolvedLimits): void {
    this.release(transfer);
    this.#log("warn", `A ${transfer.kind} that was still under way was dropped at the limit "${limit}".`);
    transfer.drop();
  }
}
