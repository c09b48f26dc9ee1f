import { basename, dirname, extname } from "node:path";
import { kindOf } from "../../core/brand.ts";
import { SetupError } from "../../core/errors.ts";
import type { Definition, Item } from "../../core/source.ts";
import { displayPath } from "../paths.ts";
import type { Adapt } from "../plugin/adapter.ts";
import { hasToolShape, isDeclared, looksLikeTool } from "../plugin/module.ts";
import { folders } from "./layout.ts";
import { SCRIPT } from "./scan.ts";

export function isDefinition(value: unknown): value is Definition {
  const kind = kindOf(value);
  return kind === "tool" || kind === "prompt" || kind === "resource";
}

/** Returns the name of a file's default export: its own name, or for an `index` file that of its folder. */
export function stemOf(file: string): string {
  const own = basename(file, extname(file));
  const folder = basename(dirname(file));
  return own === "index" && !folders.includes(folder) ? folder : own;
}

/** An exported item. If several files export one definition, the export with the highest `rank` names it. */
export interface Export extends Item {
  readonly rank: number;
}

/**
 * Returns the tools, prompts and resources among a file's exports, and ignores the other exports. In an agent's folder
 * or a package, a tool needs no `tool()` around it, and gets the ID that the agents give it.
 */
export function findDefinitions(module: object, file: string, adapt: Adapt, isAgentFile = false): Export[] {
  const own = basename(file).replace(SCRIPT, "");
  const stem = isAgentFile ? own : stemOf(file);
  const found: Export[] = [];
  for (const [key, value] of Object.entries(module)) {
    const isPlugin = !isDefinition(value) && (isDeclared(value) || (isAgentFile && hasToolShape(value)));
    const definition: unknown = isPlugin ? adapt(value) : value;
    if (isDefinition(definition)) {
      const name = definition.name ?? (key === "default" ? stem : `${stem}_${key}`);
      const rank = (own === "index" ? 0 : 2) + (key === "default" ? 1 : 0);
      found.push({ name, definition, origin: displayPath(file), rank });
    } else if (key === "default" && looksLikeTool(value)) {
      const fault = isAgentFile ? 'has no "args". Add: args: {}' : "is a plain object. Wrap it in tool().";
      throw new SetupError(`The default export looks like a tool, but ${fault}`);
    }
  }
  return found;
}

/** Keeps each definition once, so that a re-export from a file such as `index.ts` does not make a second tool. */
export function withoutReexports(found: readonly Export[]): Item[] {
  const best = new Map<Definition, Export>();
  for (const item of found) if (item.rank > (best.get(item.definition)?.rank ?? -1)) best.set(item.definition, item);
  return found.filter((item) => best.get(item.definition) === item);
}
