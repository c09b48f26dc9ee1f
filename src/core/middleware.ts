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

/** Wraps `execute`. Return what `next()` gives, or a result of your own; throw a `ToolError` to refuse the call. */
export type Middleware<Services = unknown, Args = Record<string, unknown>, Who = User> = (
  call: Call<Services, Args, Who>,
  next: () => Promise<unknown>,
) => unknown;

/** Runs `execute` inside each of `layers`, the first outermost. */
export function runThrough(layers: readonly Middleware[], call: Call, execute: () => unknown): unknown {
  const enter = (index: number): unknown => {
    const layer = layers[index];
    return layer ? layer(call, async () => enter(index + 1)) : execute();
  };
  return enter(0);
}
