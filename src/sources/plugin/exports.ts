import { basename } from "node:path";
import type { Logger } from "../../core/context.ts";
import { SetupError } from "../../core/errors.ts";
import type { Item } from "../../core/source.ts";
import { displayPath } from "../display-path.ts";
import { isDefinition, looksLikeTool } from "../exports.ts";
import { SCRIPT } from "../scan.ts";
import type { Adapt } from "./adapter.ts";
import { hasToolShape, isDeclared } from "./module.ts";

/** The tools of a file in an agent's folder or a package, with the IDs that the agents give them. */
export function findAgentTools(module: object, file: string, adapt: Adapt): Item[] {
  const stem = basename(file).replace(SCRIPT, "");
  return Object.entries(module).flatMap(([key, value]) => {
    const definition = isDefinition(value) ? value : (isDeclared(value) || hasToolShape(value)) && adapt(value);
    if (definition) {
      const name = definition.name ?? (key === "default" ? stem : `${stem}_${key}`);
      return { name, definition, origin: displayPath(file) };
    }
    if (key === "default" && looksLikeTool(value)) {
      throw new SetupError('The default export looks like a tool, but has no "args". Add: args: {}');
    }
    return [];
  });
}

/** The exports of a file in `tools/`, with those that a plugin package's `tool()` made turned into ours. */
export function adaptDeclared(module: object, adapt: Adapt): object {
  return Object.fromEntries(
    Object.entries(module).map(([key, value]) => [key, isDeclared(value) ? adapt(value) : value]),
  );
}

/** The items of all layers, less those whose name a later layer has too. */
export function withoutReplaced(layers: readonly (readonly Item[])[], log: Logger): Item[] {
  const kept: Item[] = [];
  for (const layer of layers.toReversed()) {
    const later = new Map(kept.map((item) => [item.name, item]));
    const left = layer.filter(({ name, origin }) => {
      const winner = later.get(name);
      if (winner) log("warn", `${winner.origin} replaces the tool "${name}" of ${origin}.`);
      return !winner;
    });
    kept.unshift(...left);
  }
  return kept;
}
