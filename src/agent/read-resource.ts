import { callerKey } from "../access/principal.ts";
import { wholeResult, type ContentBlock, type ResourceContents } from "../core/content.ts";
import { messageOf, SetupError, ToolError } from "../core/errors.ts";
import { preview } from "../core/json.ts";
import type { Item } from "../core/source.ts";
import { tool } from "../core/tool.ts";
import type { Extension } from "../mcp/extension.ts";
import { runOf } from "../runtime/call/context.ts";
import { RequestError } from "../runtime/errors.ts";
import type { Runtime } from "../runtime/runtime.ts";

const NAME = "read_resource";

/**
 * Gives a model that has only tools a way to read the rest of a truncated text. With `readsAll` it reads the app's
 * resources too, whose own rules apply as over MCP.
 */
export function createResourceReader(runtime: Runtime, readsAll: boolean): Extension {
  const definition = tool({
    description: readsAll
      ? "Read a resource that a result has linked to, or the rest of a truncated result."
      : "Read the rest of a truncated result. It reads no other resource.",
    inputSchema: {
      type: "object",
      properties: { uri: { type: "string", description: "The resource's URI" } },
      required: ["uri"],
    },
    readOnly: true,
    async execute(args, ctx) {
      const { uri } = args as { uri: string };
      const { request, deps } = runOf(ctx);
      const page = await deps.overflow.read(uri, callerKey(request.principal), deps.limits.textBytes);
      // A page is not cut again, which would keep one more copy of the rest for each page.
      const uncut = { limits: { textLines: Infinity, textBytes: Infinity } };
      if (page) return wholeResult({ content: page.map(toBlock) }, uncut);
      if (!readsAll) throw new ToolError(`${preview(uri)} is not the rest of a truncated result, or it has expired.`);
      const { contents } = await runtime.readResource(uri, request).catch((error: unknown) => {
        // The message of a RequestError has been masked already.
        throw error instanceof RequestError ? new ToolError(messageOf(error)) : error;
      });
      return wholeResult({ content: contents.map(toBlock) });
    },
  });
  const items: readonly Item[] = [{ name: NAME, definition, origin: "Toolwright's tool for resources" }];

  return {
    callerTools: ({ whole, allowedTools }) =>
      readsAll || (allowedTools.length > 0 && !whole.tools.has(NAME)) ? items : undefined,
    async start() {
      const { catalog, deps, store } = runtime;
      const taken = catalog.tools.get(NAME);
      if (taken && readsAll)
        throw new SetupError(`${taken.origin} defines the tool "${NAME}", and "readResource" needs that name.`);
      if (taken) deps.overflow.isReadable = false;
      // The rest of a text is stored for other replicas only once this process has joined them.
      else if (store.isExpected) await store.events.start();
    },
  };
}

function toBlock(resource: ResourceContents): ContentBlock {
  return "text" in resource ? { type: "text", text: resource.text } : { type: "resource", resource };
}
