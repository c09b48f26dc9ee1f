import { callerOf, type Context } from "../../core/context.ts";

/** How long a server is taken to go on with a call that was cancelled. It never says when it has stopped. */
const ABANDONED_CALL_MS = 60_000;

/**
 * Finds the call for a message that names none. One caller must never see what was meant for another, so wherever
 * there is doubt there is no answer.
 */
export class Attribution {
  /** The calls in flight, each with its caller. */
  readonly #calls = new Map<Context, unknown>();
  /** The last two callers to abandon a call. Whoever calls next, that is enough to tell whether another did. */
  #abandoned: { caller: unknown; until: number }[] = [];
  #firstCaller: unknown;
  #isShared = false;

  begin(ctx: Context): void {
    const caller = callerOf(ctx) ?? Symbol("anonymous");
    this.#calls.set(ctx, caller);
    this.#isShared ||= (this.#firstCaller ??= caller) !== caller;
  }

  end(ctx: Context): void {
    const caller = this.#calls.get(ctx);
    this.#calls.delete(ctx);
    if (!ctx.signal.aborted) return;
    const others = this.#abandoned.filter((other) => other.caller !== caller);
    this.#abandoned = [...others.slice(-1), { caller, until: performance.now() + ABANDONED_CALL_MS }];
  }

  /** A question comes from a call that the server is still working on. */
  forQuestion(): Context | undefined {
    const lingering = this.#abandoned.filter(({ until }) => until > performance.now()).map(({ caller }) => caller);
    return new Set([...this.#calls.values(), ...lingering]).size === 1 ? this.#latest : undefined;
  }

  /** A log may be about any call that there has ever been. */
  forLog(): Context | undefined {
    return this.#isShared ? undefined : this.#latest;
  }

  get #latest(): Context | undefined {
    return [...this.#calls.keys()].at(-1);
  }
}
