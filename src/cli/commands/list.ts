import { getOwn } from "../../core/json.ts";
import { shorten } from "../../core/text.ts";
import { isViewOnly } from "../../core/view.ts";
import type { ToolListing } from "../../runtime/catalog/entries.ts";
import { viewOf } from "../../runtime/catalog/visible-catalog.ts";
import { propertiesOf, requiredOf } from "../../schema/tree.ts";
import { openSources, type OpenFlags } from "../open/sources.ts";
import { omissionsIn, operationTable } from "../print/operations.ts";
import { failOnProblems, firstLine, plural, printJson, printNote, printTables } from "../terminal.ts";

export default async function list(sources: string[], flags: OpenFlags & { json?: boolean }): Promise<void> {
  const runtime = await openSources(sources, { ...flags, audit: false });
  const { catalog } = runtime;
  const user = await runtime.users.local().finally(() => runtime.close());
  const visible = runtime.visibleTo({ remote: false, user });
  const { tools: listed, allowedTools, prompts, resources, resourceTemplates } = visible;
  // The table also has the tools that a client reaches only by search.
  const listedNames = new Set(listed.map(({ name }) => name));
  const unlisted = allowedTools.filter(({ name }) => !listedNames.has(name));
  const tools = flags.json ? listed : [...listed, ...unlisted];
  failOnProblems([...catalog.problems, ...viewOf(catalog, runtime.target).problems]);
  const hidden = catalog.tools.size - allowedTools.length;
  if (hidden > 0 && (flags.profile === undefined || tools.length === 0))
    printNote(`Not shown: ${plural(hidden, "tool")} that a profile hides, or that this "localUser" may not use.`);
  if (unlisted.length > 0)
    printNote(
      `Clients are listed ${plural(listed.length, "tool")}, and find ${unlisted.length} more by search. --no-search lists all.`,
    );
  const omitted = omissionsIn(catalog);
  if (flags.json)
    return printJson({ tools, prompts, resources, resourceTemplates, ...(omitted.length > 0 && { omitted }) });
  printTables(
    [
      ["TOOL", "ARGUMENTS", "HINTS", "DESCRIPTION"],
      ...tools.map((tool) => [tool.name, argumentsOf(tool), hintsOf(tool), summaryOf(tool)]),
    ],
    [
      ["PROMPT", "ARGUMENTS", "DESCRIPTION"],
      ...prompts.map((prompt) => [prompt.name, signature(prompt.arguments), summaryOf(prompt)]),
    ],
    [
      ["RESOURCE", "URI", "DESCRIPTION"],
      ...resources.map((resource) => [resource.name, resource.uri, summaryOf(resource)]),
      ...resourceTemplates.map((template) => [template.name, template.uriTemplate, summaryOf(template)]),
    ],
    operationTable(catalog, visible),
  );
}

const hints = {
  readOnlyHint: "read-only",
  destructiveHint: "destructive",
  idempotentHint: "idempotent",
  openWorldHint: "open-world",
} as const;

function argumentsOf({ inputSchema }: ToolListing): string {
  const names = Object.keys(propertiesOf(inputSchema));
  return signature(names.map((name) => ({ name, required: requiredOf(inputSchema).includes(name) })));
}

function signature(args: readonly { name: string; required: boolean }[]): string {
  const text = args.map(({ name, required }) => (required ? name : `${name}?`)).join(", ");
  return shorten(text, 48);
}

function hintsOf(tool: ToolListing): string {
  const holding = Object.entries(hints).filter(([hint]) => getOwn(tool.annotations, hint));
  const words: string[] = holding.map(([, word]) => word);
  if (getOwn(tool._meta?.["ui"], "resourceUri")) words.push("view");
  if (isViewOnly(tool)) words.push("view-only");
  return words.join(", ");
}

function summaryOf({ description = "" }: { description?: string }): string {
  return firstLine(description);
}
