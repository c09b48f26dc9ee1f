// The request that a call of an imported API would send. `call --dry-run` and the console both show it.
import type { User } from "../../core/access.ts";
import { SetupError } from "../../core/errors.ts";
import type { ApiOperation, Item } from "../../core/source.ts";
import { droppedNotes } from "../../schema/arguments.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { ListedTool } from "../catalog/visible-catalog.ts";
import { BadArguments } from "../errors.ts";

export interface DryRun {
  readonly request: Awaited<ReturnType<ApiOperation["dryRun"]>>;
  /** The request as HTTP writes it. */
  readonly text: string;
  /** The notes that say which arguments were ignored. */
  readonly notes: readonly string[];
}

/** Returns the items that call an operation of an HTTP API. */
export function operationsIn({ sources }: Catalog): Item[] {
  return sources.flatMap(({ items }) => items).filter(({ operation }) => operation);
}

/** Checks and repairs the arguments, and runs nothing else. Returns undefined if the tool calls no API. */
export async function dryRun(
  catalog: Catalog,
  { entry, listing, restore }: ListedTool,
  args: Record<string, unknown>,
  user: User | undefined,
): Promise<DryRun | undefined> {
  const operation = operationsIn(catalog).find(({ name }) => name === entry.name)?.operation;
  if (!operation) return undefined;
  const given = restore ? (restore(args) as Record<string, unknown>) : args;
  const rounded = entry.arguments.explainRounded(given);
  const parsed = rounded === undefined ? await entry.arguments.parse(given) : { problem: rounded };
  if (parsed.problem !== undefined) throw new SetupError(new BadArguments(listing.name, parsed.problem).message);
  const request = await operation.dryRun(parsed.args, user);
  const headers = Object.entries(request.headers).map(([name, value]) => `${name}: ${value}`);
  const body = request.body === undefined ? [] : ["", request.body];
  const text = [`${request.method} ${request.url}`, ...headers, ...body].join("\n");
  return { request, text, notes: droppedNotes(parsed, "tool") };
}
