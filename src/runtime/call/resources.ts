import { callerKey } from "../../access/principal.ts";
import { isResult, toBase64, toBlocks, type ContentBlock, type ResourceContents } from "../../core/content.ts";
import { ToolError } from "../../core/errors.ts";
import { getOwn, isRecord, preview, toJsonData } from "../../core/json.ts";
import type { ListedResource } from "../../core/resource.ts";
import { isResourceResult, parseResourceResult } from "../../schema/result.ts";
import type { ResourceMatch } from "../catalog/catalog.ts";
import type { ResourceEntry, ResourceListing } from "../catalog/entries.ts";
import type { VisibleCatalog } from "../catalog/visible-catalog.ts";
import type { RuntimeDeps } from "../deps.ts";
import { RequestError } from "../errors.ts";
import { createContext, execute } from "./context.ts";
import type { CallRequest } from "./request.ts";
import { performRequest, Run } from "./run.ts";
import { checkContentSize } from "./tool-result.ts";

export interface ResourceResult {
  contents: ResourceContents[];
}

const ORIGIN = "The resource returned";

/** Reads the first of `matches` that has the resource, or the caller's file or the rest of a truncated text if `uri` names one. */
export async function readResource(
  deps: RuntimeDeps,
  matches: readonly ResourceMatch[],
  uri: string,
  request: CallRequest,
): Promise<ResourceResult> {
  const rest = await deps.overflow.read(uri, callerKey(request.principal));
  const kept = rest ?? (await deps.files()?.read(uri, request.principal));
  if (kept) return { contents: kept };
  for (const { entry, variables, uri: own = uri } of matches) {
    const run = new Run(deps, request, entry);
    const result = await performRequest(run, () => read(run, variables, own));
    if (result) return result;
  }
  throw new RequestError("resource-not-found", `There is no resource ${preview(uri, 200)}.`, { data: { uri } });
}

async function read(
  run: Run<ResourceEntry>,
  variables: Record<string, string>,
  uri: string,
): Promise<ResourceResult | undefined> {
  const { relayed, template, definition } = run.entry;
  // A wrapped server knows what its own variables mean.
  const escaping = relayed ? undefined : template.findEscape?.(variables);
  if (escaping !== undefined) throw new ToolError(`The URI ${preview(uri, 200)} is refused: ${escaping}.`);
  const value = await execute(run, variables, { uri }, definition);
  if (value === undefined || value === null) return undefined;
  const result = isResourceResult(value)
    ? parseResourceResult(toJsonData(value, ORIGIN), "The resource's result")
    : { contents: toContents(value, uri, definition.mimeType) };
  checkContentSize(run, result.contents);
  return { ...run.resultFields, ...result };
}

/** Lists the fixed resources, and then those that the templates' `list` functions give. */
export async function listResources(
  deps: RuntimeDeps,
  catalog: VisibleCatalog,
  request: CallRequest,
): Promise<readonly ResourceListing[]> {
  const listable = catalog.templates.filter((entry) => entry.definition.list);
  if (listable.length === 0) return catalog.resources;
  const lists = await Promise.all(listable.map((entry) => listTemplate(new Run(deps, request, entry))));
  return [...catalog.resources, ...lists.flat().filter(({ uri }) => !catalog.hides(uri))];
}

function listTemplate(run: Run<ResourceEntry>): Promise<ResourceListing[]> {
  const { list, mimeType } = run.entry.definition;
  return performRequest(run, async () => {
    const returned = await list!(await createContext(run, {}));
    const resources = getOwn(returned, "resources") ?? returned;
    if (!Array.isArray(resources)) throw new TypeError(`list() must return a list, not ${preview(returned)}.`);
    return resources.map((resource: ListedResource) => {
      if (typeof getOwn(resource, "uri") !== "string")
        throw new TypeError(`list() must give { uri }, not ${preview(resource)}.`);
      return {
        ...(mimeType && { mimeType }),
        ...toJsonData(resource, "list() returned"),
        name: resource.name ?? resource.uri,
      };
    });
  });
}

function toContents(value: unknown, uri: string, mimeType: string | undefined): ResourceContents[] {
  if (value instanceof Uint8Array || value instanceof ArrayBuffer) {
    return [{ uri, mimeType: mimeType ?? "application/octet-stream", blob: toBase64("resource", value) }];
  }
  const fromBlock = (block: ContentBlock): ResourceContents => {
    if (block.type === "resource") return block.resource;
    if (block.type === "text") return { uri, mimeType: mimeType ?? "text/plain", text: block.text };
    if (block.type === "resource_link") throw new TypeError("A resource cannot return link() or file(). Use embed().");
    return { uri, mimeType: block.mimeType, blob: block.data };
  };
  const blocks = toBlocks(value);
  if (blocks) return blocks.map(fromBlock);
  if (isResult(value)) throw new TypeError("result() is for tools. A resource returns its text, bytes or data.");
  if (mimeType !== undefined && !/json/i.test(mimeType) && [value].flat().some(isWrappedBody))
    throw new TypeError(`A resource of the type ${mimeType} returns its text or bytes, and not { text } or { blob }.`);
  return [{ uri, mimeType: mimeType ?? "application/json", text: JSON.stringify(toJsonData(value, ORIGIN)) }];
}

/** FastMCP's resources return their body in an object, whose JSON would be sent here in place of the body. */
function isWrappedBody(value: unknown): boolean {
  if (!isRecord(value) || !("text" in value || "blob" in value)) return false;
  return Object.keys(value).every((key) => ["text", "blob", "uri", "mimeType"].includes(key));
}
