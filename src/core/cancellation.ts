const descriptions = {
  "client-cancelled": "the client cancelled it",
  "console-cancelled": "it was stopped from the console",
  "client-disconnected": "the client disconnected",
  "session-ended": "the client ended its session",
  unanswered: "its question was not answered",
  "retry-abandoned": "its retry was given up",
  "outer-call-stopped": "the call that made it was stopped",
  interrupted: "it was interrupted",
  shutdown: "the server is shutting down",
} as const;

/** Why a call was cancelled. */
export type CancelReason = keyof typeof descriptions;

/** Whether someone wants the work itself to stop, and not only the wait for it. */
export function isDeliberate(reason: CancelReason): boolean {
  return reason === "client-cancelled" || reason === "console-cancelled";
}

/** Returns the reason as a clause for a message, such as "the client disconnected". */
export function describeCancelReason(reason: CancelReason): string {
  return descriptions[reason];
}

/**
 * The cancellation token of one request. It does the job of an `AbortController`, which costs a tenth of a whole call
 * to create. A tool's `ctx.signal` is made from it on first use.
 */
export class Cancellation {
  #reason: CancelReason | undefined;
  #listeners: ((reason: CancelReason) => void)[] = [];

  /** The reason, or undefined if the request has not been cancelled. */
  get reason(): CancelReason | undefined {
    return this.#reason;
  }

  /** Cancels the request. Only the first reason counts. */
  cancel(reason: CancelReason): void {
    if (this.#reason) return;
    this.#reason = reason;
    for (const listener of this.#listeners) listener(reason);
    this.#listeners = [];
  }

  /** Calls `listener` on cancellation, or at once if that has happened. Returns a function that removes the listener. */
  onCancel(listener: (reason: CancelReason) => void): () => void {
    if (this.#reason) listener(this.#reason);
    else this.#listeners.push(listener);
    return () => {
      this.#listeners = this.#listeners.filter((other) => other !== listener);
    };
  }
}
