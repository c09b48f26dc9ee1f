import type { ToolResult } from "../../core/content.ts";
import { SetupError } from "../../core/errors.ts";
import { isRecord, omitUndefined } from "../../core/json.ts";
import { byteLength } from "../../core/text.ts";
import { withUiMeta } from "../../core/view.ts";
import { wrappedData } from "../../mcp/convert.ts";
import type { Extension } from "../../mcp/extension.ts";
import type { Catalog } from "../../runtime/catalog/catalog.ts";
import type { ToolEntry, ToolListing } from "../../runtime/catalog/entries.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { IS_WRAPPED } from "../../view/protocol.ts";
import { servedViewOf, viewResources } from "./resource.ts";

const listsWithViews = new WeakMap<readonly ToolListing[], readonly ToolListing[]>();

/** Views (MCP Apps). It is portable, since a view's file has been bundled by the time that its tool gets here. */
export function createViewsExtension(runtime: Runtime): Extension {
  return {
    builtInResources: viewResources,

    // Every client is told, because some hosts show views without declaring that they do.
    transformTools(tools, catalog) {
      if (!hasViews(catalog.whole)) return tools;
      if (!listsWithViews.has(tools)) {
        const listed = tools.map((tool) => withView(tool, catalog.tool(tool.name)!.entry));
        listsWithViews.set(tools, listed);
      }
      return listsWithViews.get(tools)!;
    },

    methods: {
      async "tools/call"(_params, { catalog }, next) {
        const result = await next();
        return hasViews(catalog) ? withShapeMarked(result) : result;
      },
    },

    capabilities: () => (hasViews(runtime.catalog) ? { extensions: { "io.modelcontextprotocol/ui": {} } } : undefined),

    start: async () => checkViewSizes(runtime),
  };
}

/** Throws if a view is too large to be served. */
export function checkViewSizes({ catalog, limits }: Runtime): void {
  for (const tool of catalog.tools.values()) {
    const problem = whyTooLarge(tool, limits.contentBytes);
    if (problem) throw new SetupError(`${tool.origin}: ${problem}`);
  }
}

export function hasViews(catalog: Catalog): boolean {
  return catalog.builtInResources.length > 0;
}

/** A view is never cut, so one over the limit could not be read at all. */
export function whyTooLarge(tool: ToolEntry, limit: number): string | undefined {
  const bytes = byteLength(servedViewOf(tool)?.html ?? "");
  if (bytes <= limit) return undefined;
  return `The view of "${tool.name}" has ${bytes} bytes, over the limit "contentBytes" of ${limit}. Load its large files from an origin in its "csp".`;
}

function withView(listing: ToolListing, tool: ToolEntry): ToolListing {
  const resourceUri = servedViewOf(tool)?.uri;
  if (resourceUri === undefined) return listing;
  const entrypoints = tool.definition.view?.entrypoints?.map((type) => ({ type }));
  const meta = withUiMeta(listing._meta, omitUndefined({ resourceUri, entrypoints }));
  // Older hosts read only the flat key.
  return { ...listing, _meta: { ...meta, "ui/resourceUri": resourceUri } };
}

/** Says whether data of the form `{ result }` is the tool's own, or the wrapper that older revisions need. */
function withShapeMarked(result: Partial<ToolResult>): object {
  const data = result.structuredContent;
  if (!isRecord(data) || Object.keys(data).join() !== "result") return result;
  return { ...result, _meta: { ...result._meta, [IS_WRAPPED]: wrappedData.has(data) } };
}
