import type { User } from "./access.ts";
import type { Context } from "./context.ts";

/** One run of a tool, prompt or resource, as middleware sees it. */
export interface Call<Services = unknown, Args = Record<string, unknown>, Who = User> {
  readonly kind: "tool" | "prompt" | "resource";
  readonly name: string;
  /** Already checked, with defaults applied. */
  readonly args: Args;
  /** It is a task whose code has run before, and now runs again from the top. */
  readonly resumed: boolean;
  readonly ctx: Context<Services, Who | undefined>;
}

/**
 * Wraps `execute`. Call `next()` at most once, and return what it gives or a result of your own. Throw a `ToolError` to
 * refuse the call.
 */
export type Middleware<Services = unknown, Args = Record<string, unknown>, Who = User> = (
  call: Call<Services, Args, Who>,
  next: () => Promise<unknown>,
) => unknown;

/** Runs `execute` inside each of `layers`, the first outermost. */
export function runThrough(layers: readonly Middleware[], call: Call, execute: () => unknown): unknown {
  const enter = (index: number): unknown => {
    const layer = layers[index];
    if (!layer) return execute();
    const runInner = async (): Promise<unknown> => enter(index + 1);
    let hasCalledNext = false;
    return layer(call, () => {
      // This throws instead of rejecting, so that the call fails even if the middleware drops the promise.
      if (hasCalledNext) throw secondNext(layer, call);
      hasCalledNext = true;
      return runInner();
    });
  };
  return enter(0);
}

/** Running a tool again would act twice on one request, one consent and one count of the rate limit. */
function secondNext(layer: Middleware, { kind, name }: Call): TypeError {
  // A function that is written in place takes the name of its field.
  const which = layer.name === "" || layer.name === "use" ? "A middleware" : `The middleware "${layer.name}"`;
  return new TypeError(`${which} called next() twice for the ${kind} "${name}". It may be called only once.`);
}
