import { basename } from "node:path";
import { kindOf } from "../../core/brand.ts";
import { SetupError } from "../../core/errors.ts";
import type { Logger } from "../../core/log.ts";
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

/** The agents' items, less those that a later one replaces, or one of the project's `own`. */
export function withoutReplaced(items: readonly Item[], own: readonly Item[], log: Logger): Item[] {
  const keyOf = ({ definition, name }: Item): string => `${kindOf(definition)} ${name}`;
  const winners = new Map([...items, ...own].map((item) => [keyOf(item), item]));
  return items.filter((item) => {
    const winner = winners.get(keyOf(item))!;
    if (winner !== item)
      log("warn", `${winner.origin} replaces the ${kindOf(item.definition)} "${item.name}" of ${item.origin}.`);
    return winner === item;
  });
}
