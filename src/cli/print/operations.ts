// What `list` and `call --dry-run` print about the operations of OpenAPI documents.
import type { User } from "../../core/access.ts";
import type { Omission } from "../../core/source.ts";
import { printable } from "../../core/text.ts";
import { dryRun, operationsIn } from "../../runtime/call/dry-run.ts";
import type { Catalog } from "../../runtime/catalog/catalog.ts";
import type { ListedTool, VisibleCatalog } from "../../runtime/catalog/visible-catalog.ts";
import { tokensOf } from "../../schema/lower/budget.ts";
import { print, printJson, printNote, UsageError } from "../terminal.ts";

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
  tool: ListedTool,
  args: Record<string, unknown>,
  user: User | undefined,
  asJson = false,
): Promise<void> {
  const planned = await dryRun(catalog, tool, args, user);
  if (!planned)
    throw new UsageError(`--dry-run is for the tools of an OpenAPI document, and ${tool.entry.name} is not one.`);
  for (const note of planned.notes) printNote(note);
  if (asJson) printJson(planned.request);
  else print(printable(planned.text));
}
