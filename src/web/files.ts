import { createFilesExtension } from "../features/files/extension.ts";
import { Files } from "../features/files/service.ts";
import type { Extension } from "../mcp/extension.ts";
import type { Runtime } from "../runtime/runtime.ts";

/**
 * Lets a handler's tools use `file()` and `ctx.upload`. It is passed in, so that a bundle without it stays small.
 *
 * @example
 * ```ts
 * export default createHandler({ app, tools, files, store: (env) => env.DB });
 * ```
 */
export function files(runtime: never): unknown {
  return createFilesExtension(async () => new Files(runtime as Runtime, undefined)) satisfies Extension;
}
