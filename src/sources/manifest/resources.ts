import { pathToFileURL } from "node:url";
import { brand } from "../../core/brand.ts";
import { messageOf, ToolError } from "../../core/errors.ts";
import type { Resource } from "../../core/resource.ts";
import { toFileOrUrl } from "./place.ts";
import type { Reader } from "./reader.ts";
import type { ManifestResource } from "./schema.ts";

/** It is read anew each time. */
export function toResource(declared: ManifestResource, folder: string | undefined, reader: Reader): Resource {
  const target = toFileOrUrl(declared.uri, folder);
  return {
    ...declared,
    uri: target instanceof URL ? declared.uri : pathToFileURL(target).href,
    execute: (_variables, { signal }) => reader.contents(target, signal).catch(throwAsToolError),
    [brand]: "resource",
  };
}

/** Why something cannot be read is no secret, and no fault of the server's. */
export function throwAsToolError(cause: unknown): never {
  throw new ToolError(messageOf(cause), { cause });
}
