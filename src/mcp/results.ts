import type { ContentBlock } from "../core/content.ts";
import { isRecord, type JsonSchema } from "../core/json.ts";
import { digitsOf, withBareNumerals } from "../core/numerals.ts";
import type { ToolResult } from "../core/result.ts";
import type { Catalog } from "../runtime/catalog/catalog.ts";
import type { ToolListing } from "../runtime/listing.ts";
import { metaKeys, type Revision } from "./revisions.ts";

/** What any result is encoded with. */
export interface Dialect {
  readonly revision: Revision;
  readonly catalog: Catalog;
}

/** Declared whether or not there is anything to list, as that can change while a client is connected. */
const capabilities = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  completions: {},
  logging: {},
};

/** Tasks are declared only if a tool has them, so that no client changes its ways for a server without any. */
export function capabilitiesOf({ revision, catalog }: Dialect): object {
  if (catalog.taskTools.length === 0) return capabilities;
  if (revision.modern) return { ...capabilities, extensions: { [metaKeys.tasks]: {} } };
  return revision.tasks
    ? { ...capabilities, tasks: { list: {}, cancel: {}, requests: { tools: { call: {} } } } }
    : capabilities;
}

/** For results that 2026-07-28 lets a client cache. None may be: lists and resources can change at any time. */
export const uncacheable = { ttlMs: 0, cacheScope: "private" };

export function serverInfo({ name, version, app }: Catalog): object {
  return { name, version, title: app.config.title, icons: app.config.icons };
}

/** A result as JSON text. `modernFields` are added only where the revision has them. */
export function encodeResult(dialect: Dialect, result: object, modernFields?: object): string {
  return withBareNumerals(stringifyResult(dialect, result, modernFields));
}

function stringifyResult(dialect: Dialect, result: object, modernFields: object | undefined): string {
  if (!dialect.revision.modern) return JSON.stringify(result);
  const { catalog } = dialect;
  if (modernFields || "_meta" in result || "resultType" in result) {
    const _meta = { ...signatureOf(catalog), ...(result as { _meta?: object })._meta };
    return JSON.stringify({ resultType: "complete", ...result, ...modernFields, _meta });
  }
  // Most results, and every plain call's: only what is theirs needs encoding.
  let ending = endings.get(catalog);
  if (ending === undefined) endings.set(catalog, (ending = `"_meta":${JSON.stringify(signatureOf(catalog))}}`));
  const own = JSON.stringify(result).slice(1, -1);
  return `{"resultType":"complete",${own}${own && ","}${ending}`;
}

const endings = new WeakMap<Catalog, string>();

function signatureOf({ name, version }: Catalog): object {
  return { [metaKeys.serverInfo]: { name, version } };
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
  return fits ? result : { ...rest, structuredContent: { result: data } };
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
