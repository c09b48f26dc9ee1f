import { isRecord } from "../../core/json.ts";
import { shorten } from "../../core/text.ts";
import type { ToolListing } from "../../runtime/catalog/entries.ts";
import type { VisibleCatalog } from "../../runtime/catalog/visible-catalog.ts";
import { printTables } from "../terminal.ts";
import { firstLine } from "./words.ts";

type Listing = Pick<VisibleCatalog, "tools" | "prompts" | "resources" | "resourceTemplates">;

const hints = {
  readOnlyHint: "read-only",
  destructiveHint: "destructive",
  idempotentHint: "idempotent",
  openWorldHint: "open-world",
} as const;

/** Prints a table for each kind of which there is any. */
export function printListing(listed: Listing): void {
  printTables(
    [
      ["TOOL", "ARGUMENTS", "HINTS", "DESCRIPTION"],
      ...listed.tools.map((tool) => [tool.name, argumentsOf(tool), hintsOf(tool), summary(tool)]),
    ],
    [
      ["PROMPT", "ARGUMENTS", "DESCRIPTION"],
      ...listed.prompts.map((prompt) => [prompt.name, signature(prompt.arguments), summary(prompt)]),
    ],
    [
      ["RESOURCE", "URI", "DESCRIPTION"],
      ...listed.resources.map((resource) => [resource.name, resource.uri, summary(resource)]),
      ...listed.resourceTemplates.map((template) => [template.name, template.uriTemplate, summary(template)]),
    ],
  );
}

function argumentsOf({ inputSchema: { properties, required } }: ToolListing): string {
  const names = Object.keys(isRecord(properties) ? properties : {});
  return signature(names.map((name) => ({ name, required: Array.isArray(required) && required.includes(name) })));
}

function signature(args: readonly { name: string; required: boolean }[]): string {
  const text = args.map(({ name, required }) => (required ? name : `${name}?`)).join(", ");
  return shorten(text, 48);
}

function hintsOf({ annotations }: ToolListing): string {
  return Object.entries(hints)
    .flatMap(([hint, word]) => (annotations?.[hint as keyof typeof hints] ? word : []))
    .join(", ");
}

function summary({ description = "" }: { description?: string }): string {
  return firstLine(description);
}
