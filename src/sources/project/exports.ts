import { basename, dirname, extname } from "node:path";
import { kindOf } from "../../core/brand.ts";
import { SetupError } from "../../core/errors.ts";
import { isRecord } from "../../core/json.ts";
import type { Definition, Item } from "../../core/source.ts";
import { displayPath } from "../paths.ts";
import { folders } from "./layout.ts";
import { SCRIPT } from "./scan.ts";

/** An exported item. If several files export one definition, the export with the highest `rank` names it. */
export interface Export extends Item {
  readonly rank: number;
}

export function isDefinition(value: unknown): value is Definition {
  const kind = kindOf(value);
  return kind === "tool" || kind === "prompt" || kind === "resource";
}

export function looksLikeTool(value: unknown): value is Record<string, unknown> {
  return isRecord(value) && "description" in value && typeof value["execute"] === "function";
}

/** Returns the name of a file's default export: its own name, or for an `index` file that of its folder. */
export function stemOf(file: string): string {
  const own = basename(file, extname(file));
  const folder = basename(dirname(file));
  return own === "index" && !folders.includes(folder) ? folder : own;
}

/** Returns the tools, prompts and resources among a file's exports, and ignores the other exports. */
export function findDefinitions(module: object, file: string): Export[] {
  const isIndex = basename(file).replace(SCRIPT, "") === "index";
  const stem = stemOf(file);
  return Object.entries(module).flatMap(([key, value]) => {
    if (isDefinition(value)) {
      const name = value.name ?? (key === "default" ? stem : `${stem}_${key}`);
      const rank = (isIndex ? 0 : 2) + (key === "default" ? 1 : 0);
      return { name, definition: value, origin: displayPath(file), rank };
    }
    if (key === "default" && looksLikeTool(value)) {
      throw new SetupError("The default export looks like a tool, but is a plain object. Wrap it in tool().");
    }
    return [];
  });
}

/** Keeps each definition once, so that a re-export from a file such as `index.ts` does not make a second tool. */
export function withoutReexports(found: readonly Export[]): Item[] {
  const best = new Map<Definition, Export>();
  for (const item of found) if (item.rank > (best.get(item.definition)?.rank ?? -1)) best.set(item.definition, item);
  return found.filter((item) => best.get(item.definition) === item);
}
