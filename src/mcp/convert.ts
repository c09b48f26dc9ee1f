import type { ContentBlock, ToolResult } from "../core/content.ts";
import type { Client } from "../core/context.ts";
import { getOwn, isRecord, omitUndefined, type JsonSchema } from "../core/json.ts";
import { digitsOf } from "../core/numerals.ts";
// Converts between the runtime's values and the shapes that each revision of MCP has for them.
import { metaKeys } from "../core/protocol.ts";
import type { InputRequest } from "../runtime/call/request.ts";
import type { Catalog } from "../runtime/catalog/catalog.ts";
import type { ToolListing } from "../runtime/catalog/entries.ts";
import type { Revision } from "./revisions.ts";

/** Builds `ctx.client` from what a client says about itself. */
export function toClient(info: unknown, capabilities: unknown): Client {
  const name = getOwn(info, "name");
  const version = getOwn(info, "version");
  return {
    name: typeof name === "string" ? name : "unknown",
    version: typeof version === "string" ? version : "unknown",
    capabilities: isRecord(capabilities) ? capabilities : {},
  };
}

/** Converts an input request to the MCP request that the client answers. */
export function toClientRequest(input: InputRequest, revision: Revision): { method: string; params: object } {
  const { method, params } = toRequest(input, revision);
  return { method, params: input.meta ? { ...params, _meta: input.meta } : params };
}

function toRequest(input: InputRequest, revision: Revision): { method: string; params: object } {
  switch (input.kind) {
    case "input":
    case "consent": {
      const relayed = input.kind === "input" ? input.relayed : undefined;
      const params = relayed ?? { message: input.message, requestedSchema: input.form };
      return { method: "elicitation/create", params: revision.modern ? { mode: "form", ...params } : params };
    }
    case "link": {
      const { message, url, elicitationId } = input;
      const params = { mode: "url", message, url, ...(!revision.modern && { elicitationId }) };
      return { method: "elicitation/create", params };
    }
    case "sample":
      return { method: "sampling/createMessage", params: input.params };
    case "roots":
      return { method: "roots/list", params: {} };
  }
}

/** What decides the shape of a result. */
export interface Dialect {
  readonly revision: Revision;
  readonly catalog: Catalog;
}

/** Returns the fields that tell a client not to cache a result. Lists and resources can change at any time. */
export function cacheHints(revision: Revision): object | undefined {
  return revision.modern ? { ttlMs: 0, cacheScope: "private" } : undefined;
}

/** Adds the `resultType` and the server's name that protocol version 2026-07-28 puts on every result, unless it has them. */
export function completeResult(result: object, { revision, catalog }: Dialect): object {
  if (!revision.modern) return result;
  const { _meta } = result as { _meta?: object };
  if ("resultType" in result && _meta && metaKeys.serverInfo in _meta) return result;
  const server = { name: catalog.name, version: catalog.version };
  return { resultType: "complete", ...result, _meta: { [metaKeys.serverInfo]: server, ..._meta } };
}

export function serverInfo({ name, version, app, sources }: Catalog): object {
  const named = app.config.name === undefined ? sources.find((source) => source.name) : undefined;
  return { name, version, ...named?.details, ...omitUndefined({ title: app.config.title, icons: app.config.icons }) };
}

/** A client rejects a whole result for one block that its revision lacks, so each such block becomes an older kind. */
export function adaptBlock(block: ContentBlock, revision: Revision): ContentBlock {
  if (block.type === "resource_link" && !revision.resourceLinks) {
    return { type: "text", text: `${block.name}: ${block.uri}${block.description ? `\n${block.description}` : ""}` };
  }
  if (block.type === "audio" && !revision.audio) {
    return { type: "resource", resource: { uri: "toolwright://audio", mimeType: block.mimeType, blob: block.data } };
  }
  return block;
}

/** The `{ result }` objects that `adaptToolResult` has made, as opposed to a tool's own data of that form. */
export const wrappedData = new WeakSet<object>();

export function adaptToolResult(
  result: ToolResult,
  tool: Pick<ToolListing, "outputSchema">,
  revision: Revision,
): ToolResult {
  if (revision.structured === "any") return result;
  const { structuredContent: data, ...rest } = result;
  if (revision.structured === "none")
    return { ...rest, content: rest.content.map((block) => adaptBlock(block, revision)) };
  const fits = data === undefined || (tool.outputSchema ? isObjectSchema(tool.outputSchema) : isPlainObject(data));
  if (fits) return result;
  const structuredContent = { result: data };
  wrappedData.add(structuredContent);
  return { ...rest, structuredContent };
}

/** Where structured output has to be an object, any other kind is listed and sent as `{ result }`. */
export function adaptTool(listing: ToolListing, revision: Revision): ToolListing {
  const tool = listing.execution && !revision.tasks ? { ...listing, execution: undefined } : listing;
  const { outputSchema, ...rest } = tool;
  if (!outputSchema || revision.structured === "any") return tool;
  if (revision.structured === "none") return rest;
  if (isObjectSchema(outputSchema)) return tool;
  const { $schema, ...inner } = outputSchema;
  const result: unknown = JSON.parse(JSON.stringify(inner), (key, value: unknown) =>
    key === "$ref" && typeof value === "string" ? value.replace(/^#(?=\/|$)/, "#/properties/result") : value,
  );
  return { ...rest, outputSchema: { $schema, type: "object", properties: { result }, required: ["result"] } };
}

function isObjectSchema(schema: JsonSchema): boolean {
  return schema["type"] === "object";
}

/** A `Numeral` is an object here, but a number once it is sent. */
function isPlainObject(value: unknown): boolean {
  return isRecord(value) && digitsOf(value) === undefined;
}
