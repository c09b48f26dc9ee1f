// What `list` and `call --dry-run` print about the operations of OpenAPI documents.
import type { User } from "../../core/access.ts";
import { SetupError } from "../../core/errors.ts";
import type { Item, Omission } from "../../core/source.ts";
import { printable } from "../../core/text.ts";
import type { Catalog } from "../../runtime/catalog/catalog.ts";
import type { ListedTool, VisibleCatalog } from "../../runtime/catalog/visible-catalog.ts";
import { BadArguments } from "../../runtime/errors.ts";
import { droppedNotes } from "../../schema/arguments.ts";
import { tokensOf } from "../../schema/lower/budget.ts";
import { print, printJson, printNote, UsageError } from "../terminal.ts";

function operationsIn({ sources }: Catalog): Item[] {
  return sources.flatMap(({ items }) => items).filter(({ operation }) => operation);
}

export function omissionsIn({ sources }: Catalog): Omission[] {
  return sources.flatMap(({ omitted = [] }) => omitted);
}

/** Returns a table of every operation, including those that only a search finds and those that are not served. */
export function operationTable(catalog: Catalog, visible: VisibleCatalog): string[][] {
  const served = operationsIn(catalog).map(({ name, operation }) => {
    const { route, missingCredential } = operation!;
    const tool = visible.tool(name);
    if (!tool) return [name, route, "", "Hidden by a profile or a policy."];
    return [
      name,
      route,
      String(tokensOf(tool.listing)),
      missingCredential ? `No credential: set ${missingCredential}.` : "",
    ];
  });
  const omitted = omissionsIn(catalog).map(({ name, route, reason }) => [name, route, "", `Left out: ${reason}`]);
  return [["OPERATION", "REQUEST", "TOKENS", "NOTE"], ...served, ...omitted];
}

/** Prints the request that a call would send. The arguments are checked and repaired, and nothing else runs. */
export async function printRequest(
  catalog: Catalog,
  { entry, listing, restore }: ListedTool,
  args: Record<string, unknown>,
  user: User | undefined,
  asJson = false,
): Promise<void> {
  const operation = operationsIn(catalog).find(({ name }) => name === entry.name)?.operation;
  if (!operation)
    throw new UsageError(`--dry-run is for the tools of an OpenAPI document, and ${entry.name} is not one.`);
  const given = restore ? (restore(args) as Record<string, unknown>) : args;
  const rounded = entry.arguments.explainRounded(given);
  const parsed = rounded === undefined ? await entry.arguments.parse(given) : { problem: rounded };
  if (parsed.problem !== undefined) throw new SetupError(new BadArguments(listing.name, parsed.problem).message);
  for (const note of droppedNotes(parsed, "tool")) printNote(note);
  const request = await operation.dryRun(parsed.args, user);
  if (asJson) return printJson(request);
  const headers = Object.entries(request.headers).map(([name, value]) => `${name}: ${value}`);
  const body = request.body === undefined ? [] : ["", request.body];
  print(printable([`${request.method} ${request.url}`, ...headers, ...body].join("\n")));
}
