import { isRecord } from "../../core/json.ts";
import type { ToolListing } from "../../runtime/listing.ts";
import { openSources, reportProblems, type OpenFlags } from "../open.ts";
import { print, printJson, printTable, remark } from "../terminal.ts";

const hints = {
  readOnlyHint: "read-only",
  destructiveHint: "destructive",
  idempotentHint: "idempotent",
  openWorldHint: "open-world",
} as const;

export default async function list(sources: string[], options: OpenFlags & { json?: boolean }): Promise<void> {
  const runtime = await openSources(sources, { ...options, audit: false });
  const { catalogue } = runtime;
  const user = await runtime.users.local().finally(() => runtime.close());
  const { tools, prompts, resources, resourceTemplates } = runtime.offer({ remote: false, user });
  const listed = { tools, prompts, resources, resourceTemplates };
  if (reportProblems([...catalogue.problems, ...catalogue.view(runtime.target).problems])) process.exitCode = 1;
  const hidden = catalogue.tools.size - tools.length;
  if (hidden > 0 && options.profile === undefined)
    remark(`${hidden} of the tools are hidden by a profile, or need another "localUser".`);
  if (options.json) return printJson(listed);

  const tables = [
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
  ];
  for (const [index, table] of tables.filter((rows) => rows.length > 1).entries()) {
    if (index > 0) print("");
    printTable(table);
  }
}

function argumentsOf({ inputSchema: { properties, required } }: ToolListing): string {
  const names = Object.keys(isRecord(properties) ? properties : {});
  return signature(names.map((name) => ({ name, required: Array.isArray(required) && required.includes(name) })));
}

function signature(args: readonly { name: string; required: boolean }[]): string {
  const text = args.map(({ name, required }) => (required ? name : `${name}?`)).join(", ");
  return text.length > 48 ? `${text.slice(0, 47)}…` : text;
}

function hintsOf({ annotations }: ToolListing): string {
  return Object.entries(hints)
    .flatMap(([hint, word]) => (annotations?.[hint as keyof typeof hints] ? word : []))
    .join(", ");
}

function summary({ description = "" }: { description?: string }): string {
  return description.trim().split("\n")[0]!;
}
