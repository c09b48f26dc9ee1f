import type { Context } from "../core/context.ts";
import { runThrough } from "../core/middleware.ts";
import { createContext } from "./call/context.ts";
import type { Run } from "./call/run.ts";

/** Opens the entry's services, then runs its `execute` inside its middleware. */
export async function execute<Own extends object>(
  run: Run,
  args: Record<string, unknown>,
  own: Own,
  definition: { readonly execute: (args: Record<string, unknown>, ctx: Context & Own) => unknown },
  resumed = false,
): Promise<unknown> {
  const { kind, name, app, middleware } = run.entry;
  const ctx = createContext(run, await run.deps.services.of(app), own);
  run.checkpoint();
  return runThrough(middleware, { kind, name, args, resumed, ctx }, () => {
    run.checkpoint();
    return definition.execute(args, ctx);
  });
}
