// Turns a tool's view into the `ui://` resource that MCP Apps describes.
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";
import type { AppConfig } from "../../core/app-config.ts";
import { SetupError } from "../../core/errors.ts";
import { omitUndefined } from "../../core/json.ts";
import { resource } from "../../core/resource.ts";
import type { ViewOptions } from "../../core/view.ts";
import type { BuiltInResource, ToolEntry } from "../../runtime/catalog/entries.ts";
import { SETTINGS_NAME, type ViewSettings } from "../../view/protocol.ts";

const MIME_TYPE = "text/html;profile=mcp-app";

const HASH_LENGTH = 16;

/** A view as hosts get it. */
export interface ServedView {
  readonly uri: string;
  readonly html: string;
  /** The resource's `_meta`. */
  readonly meta: Record<string, unknown> & { readonly ui: Record<string, unknown> };
}

const servedViews = new WeakMap<ToolEntry, ServedView>();

/** Returns a tool's view. It is undefined if the tool has none, or if its file has not been bundled. */
export function servedViewOf(tool: ToolEntry): ServedView | undefined {
  const { view } = tool.definition;
  if (view?.html === undefined) return undefined;
  if (!servedViews.has(tool)) {
    const html = withSettings(view.html, { displayModes: view.displayModes, hasOutput: tool.output !== undefined });
    const meta = metaOf(view);
    // Hosts may cache a view by its URI, so that changes with all that they read.
    const hash = hashOf(JSON.stringify([meta, view.domain]) + html).slice(0, HASH_LENGTH);
    servedViews.set(tool, { uri: `${folderOf(tool)}${hash}.html`, html, meta });
  }
  return servedViews.get(tool);
}

export function viewResources(tools: readonly ToolEntry[], app: AppConfig): BuiltInResource[] {
  return tools.filter(servedViewOf).map((tool) => toResource(tool, app));
}

function toResource(tool: ToolEntry, { config: { url } }: AppConfig): BuiltInResource {
  const { uri, html, meta } = servedViewOf(tool)!;
  const { domain, description } = tool.definition.view!;
  if (domain === true && url === undefined)
    throw new SetupError(`${tool.origin}: The view's "domain" is made from the app's "url". Give the app one.`);
  const definition = resource({
    uri,
    description,
    mimeType: MIME_TYPE,
    // Some hosts read this from the list, and others from the content.
    _meta: meta,
    execute(_, ctx) {
      const ui = domain === true ? { ...meta.ui, domain: domainFor(ctx.client.name, String(url)) } : meta.ui;
      return { contents: [{ uri: ctx.uri, mimeType: MIME_TYPE, text: html, _meta: { ...meta, ui } }] };
    },
  });
  // A chat from before a deploy asks for an older hash, and gets the view as it is now.
  const folder = folderOf(tool);
  const match = (asked: string) =>
    asked.startsWith(folder) && /^[\da-f]+\.html$/.test(asked.slice(folder.length)) ? {} : undefined;
  const template = { variables: [], match };
  return { name: `${tool.name}_view`, definition, origin: tool.origin, tool, template };
}

function folderOf({ name }: ToolEntry): string {
  return `ui://views/${encodeURIComponent(name)}/`;
}

function metaOf(view: ViewOptions): ServedView["meta"] {
  const { csp, permissions, border = true, displayModes, domain, description } = view;
  const own = view._meta ?? {};
  return omitUndefined({
    "openai/widgetDescription": description,
    "openai/ui": displayModes && { availableDisplayModes: displayModes },
    ...own,
    ui: {
      ...(own["ui"] as object | undefined),
      ...omitUndefined({
        csp,
        permissions: permissions && Object.fromEntries(permissions.map((name) => [name, {}])),
        domain: typeof domain === "string" ? domain : undefined,
        prefersBorder: border,
        availableDisplayModes: displayModes,
        preferredDisplayMode: displayModes?.[0],
      }),
    },
  });
}

/** Returns a stable origin in the form that a host wants. Another host gets none, since a wrong one stops the view. */
function domainFor(client: string, url: string): string | undefined {
  if (/claude|anthropic/i.test(client)) return `${hashOf(url).slice(0, 32)}.claudemcpcontent.com`;
  return /openai|chatgpt/i.test(client) ? new URL(url).origin : undefined;
}

/** Tells `toolwright/view` about its tool, in an element ahead of every script. Other documents are left as they are. */
function withSettings(html: string, settings: ViewSettings): string {
  if (!html.includes(SETTINGS_NAME)) return html;
  const element = `<meta name="${SETTINGS_NAME}" content='${JSON.stringify(settings)}'>`;
  return insertAtStart(html, element);
}

/** Puts elements first in a document's head. They follow the doctype, so that the browser stays in standards mode. */
export function insertAtStart(html: string, elements: string): string {
  return html.replace(/^(?:\s|<!--[^]*?-->|<(?:!doctype|html|head)\b[^>]*>)*/i, (start) => start + elements);
}

function hashOf(text: string): string {
  return bytesToHex(sha256(utf8ToBytes(text)));
}
