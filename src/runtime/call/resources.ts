import { callerKey } from "../../access/principal.ts";
import { toBase64, toBlocks, type ContentBlock, type ResourceContents } from "../../core/content.ts";
import { ToolError } from "../../core/errors.ts";
import { toJsonData } from "../../core/json-data.ts";
import { preview } from "../../core/json.ts";
import { isResult } from "../../core/result.ts";
import { isResourceResult, parseResourceResult } from "../../schema/result.ts";
import type { ResourceMatch } from "../catalog/catalog.ts";
import type { ResourceEntry } from "../catalog/entries.ts";
import type { VisibleCatalog } from "../catalog/visible-catalog.ts";
import type { RuntimeDeps } from "../deps.ts";
import { RequestError } from "../errors.ts";
import { execute } from "../execute.ts";
import type { ResourceListing } from "../listing.ts";
import { finished, startRequest } from "../request.ts";
import { checkContentSize } from "../size.ts";
import { createContext } from "./context.ts";
import type { Caller, Running } from "./request.ts";
import { Run } from "./run.ts";

/** MCP's result of reading a resource. */
export interface ResourceResult {
  contents: ResourceContents[];
}

const ORIGIN = "The resource returned";

export function readResource(
  deps: RuntimeDeps,
  matches: readonly ResourceMatch[],
  uri: string,
  caller: Caller,
): Running<ResourceResult> {
  const overflow = deps.overflow.read(uri, callerKey(caller));
  if (overflow) return finished({ contents: overflow });

  let current: Running<ResourceResult | undefined> | undefined;
  const readFirst = async (): Promise<ResourceResult> => {
    for (const match of matches) {
      current = read(deps, match, uri, caller);
      const result = await current.result;
      if (result) return result;
    }
    throw new RequestError("resource-not-found", `There is no resource ${preview(uri, 200)}.`, { data: { uri } });
  };
  return { result: readFirst(), cancel: (why) => current?.cancel(why) };
}

function read(
  deps: RuntimeDeps,
  { entry, variables }: ResourceMatch,
  uri: string,
  caller: Caller,
): Running<ResourceResult | undefined> {
  const run = new Run(deps, caller, entry);
  return startRequest(run, async () => {
    // A wrapped server knows what its own variables mean.
    const escaping = entry.relayed ? undefined : entry.template.findEscape?.(variables);
    if (escaping !== undefined) throw new ToolError(`The URI ${preview(uri, 200)} is refused: ${escaping}.`);
    const value = await execute(run, variables, { uri }, entry.definition);
    if (value === undefined || value === null) return undefined;
    const result = isResourceResult(value)
      ? parseResourceResult(toJsonData(value, ORIGIN), "The resource's result")
      : { contents: toContents(value, uri, entry.definition.mimeType) };
    checkContentSize(run, result.contents);
    return result;
  });
}

/** The fixed resources, then those that templates say exist now. */
export function listResources(
  deps: RuntimeDeps,
  offer: VisibleCatalog,
  caller: Caller,
): Running<readonly ResourceListing[]> {
  const runs = offer.templates.filter((entry) => entry.definition.list).map((entry) => expand(deps, entry, caller));
  const fixed = offer.resources;
  if (runs.length === 0) return finished(fixed);
  return {
    result: Promise.all(runs.map(({ result }) => result)).then((lists) => [
      ...fixed,
      ...lists.flat().filter(({ uri }) => !offer.hides(uri)),
    ]),
    cancel: (why) => runs.forEach((run) => run.cancel(why)),
  };
}

function expand(deps: RuntimeDeps, entry: ResourceEntry, caller: Caller): Running<ResourceListing[]> {
  const run = new Run(deps, caller, entry);
  const { list, mimeType } = entry.definition;
  return startRequest(run, async () => {
    const resources = await list!(createContext(run, await deps.services.of(entry.app), {}));
    return resources.map((resource) => {
      if (typeof resource.uri !== "string") throw new TypeError(`list() must give { uri }, not ${preview(resource)}.`);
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
    if (block.type === "resource_link") throw new TypeError("A resource cannot return link(). Use embed().");
    return { uri, mimeType: block.mimeType, blob: block.data };
  };
  const blocks = toBlocks(value);
  if (blocks) return blocks.map(fromBlock);
  if (isResult(value)) throw new TypeError("result() is for tools. A resource returns its text, bytes or data.");
  return [{ uri, mimeType: mimeType ?? "application/json", text: JSON.stringify(toJsonData(value, ORIGIN)) }];
}
