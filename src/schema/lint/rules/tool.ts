import { getOwn, isRecord } from "../../../core/json.ts";
import { geminiApiToolName, mcpToolName, type NameRule } from "../../dialects.ts";
import { findHeaderFaults } from "../../header-annotations.ts";
import { propertiesOf } from "../../tree.ts";
import { tooLarge } from "../../values.ts";
import { optionalOf } from "../linted-tool.ts";
import { clients, consumers, dialectOf, errors, providers, warnings, type Consumer, type Rule } from "../rule.ts";

export function spell({ characters, length, letterFirst }: NameRule): string {
  return `1 to ${length} of ${characters}${letterFirst ? ", starting with a letter or _" : ""}`;
}

const nameRules: Partial<Record<Consumer, NameRule>> = {
  "mcp-sdk": mcpToolName,
  "gemini-parameters": geminiApiToolName,
  "gemini-json": geminiApiToolName,
};

/** How a client builds the name that the model sees, and what it does when that is too long. */
const prefixes: Partial<
  Record<Consumer, { full: (server: string, tool: string) => string; limit: number; ifLonger: string }>
> = {
  "claude-code": { full: (server, tool) => `mcp__${server}__${tool}`, limit: 128, ifLonger: "is refused" },
  cursor: { full: (server, tool) => server + tool, limit: 59, ifLonger: "is left out" },
  codex: { full: (server, tool) => `mcp__${server}__${tool}`, limit: 64, ifLonger: "is shortened with a hash" },
  "gemini-cli": { full: (server, tool) => `mcp_${server}_${tool}`, limit: 63, ifLonger: "loses its middle" },
};

/** Rules about a tool's name, description and output. */
export const toolRules: readonly Rule[] = [
  {
    id: "tool-shape",
    summary: "An entry that is not a tool: no name, no input schema, or a description that is not text",
    targets: errors(...consumers),
    source: "MCP specification",
    fix: "Write it as { name, description, inputSchema }.",
    tool({ raw, name }) {
      if (!isRecord(raw)) return "The entry is not an object.";
      const { inputSchema, description = "" } = raw;
      return [
        name === undefined && ["The tool has no name."],
        !isRecord(inputSchema) && ["The tool has no inputSchema object."],
        typeof description !== "string" && ["The description is not a string."],
      ];
    },
  },
  {
    id: "schema-size",
    summary: "A schema too deep or too large to be checked",
    targets: errors(...consumers),
    source: "Toolwright's own limit",
    fix: "Simplify it, and write recursion with $ref.",
    tool: (tool) => tool.tooLarge && tooLarge,
  },
  {
    id: "tool-name",
    summary: "A name with characters or a length that the target refuses",
    targets: { ...errors(...providers), ...warnings("mcp-sdk") },
    source: "SDK types, documentation",
    fix: "Use up to 64 letters, digits and underscores, starting with a letter.",
    tool({ name }, consumer) {
      const rule = nameRules[consumer] ?? dialectOf(consumer).toolName;
      return name !== undefined && !rule.pattern.test(name) && `The name must be ${spell(rule)}.`;
    },
  },
  {
    id: "vertex-tool-name",
    summary: "A name that the Gemini API takes but Vertex AI does not",
    targets: warnings("gemini-parameters", "gemini-json"),
    source: "Vertex AI documentation",
    fix: "Shorten the name, and use no colon.",
    tool({ name = "" }, consumer) {
      const { toolName } = dialectOf(consumer);
      const onlyApi = geminiApiToolName.pattern.test(name) && !toolName.pattern.test(name);
      return onlyApi && `On Vertex AI the name must be ${spell(toolName)}.`;
    },
  },
  {
    id: "prefixed-name",
    summary:
      "A name that is too long once the client adds the server's: Claude Code 128, Codex 64, Gemini CLI 63, Cursor 59",
    targets: { ...warnings("cursor", "codex", "gemini-cli"), ...errors("claude-code") },
    source: "Client source, documentation, reports",
    fix: "Shorten the name of the tool or the server.",
    tool({ name = "", server }, consumer) {
      const { full, limit, ifLonger } = prefixes[consumer]!;
      const { length } = full(server, name);
      return (
        length > limit && `With the client's prefix the name has ${length} characters; above ${limit} it ${ifLonger}.`
      );
    },
  },
  {
    id: "hyphenated-name",
    summary: "A hyphen in a name, which the client rewrites",
    targets: warnings("cursor"),
    source: "Reports",
    fix: "Use underscores.",
    tool: ({ name }) => name?.includes("-") && "Hyphens in the name are rewritten.",
  },
  {
    id: "description-empty",
    summary: "A description that is present but empty",
    targets: errors("bedrock"),
    source: "Bedrock service model",
    fix: "Describe the tool.",
    tool: ({ raw }) => getOwn(raw, "description") === "" && "The description is empty.",
  },
  {
    id: "description-length",
    summary: "A description over 1,024 characters, or over 2,048 for Claude Code",
    targets: warnings("openai", "openai-strict", "claude-code", "vscode"),
    source: "Client source, changelog, reports",
    fix: "Shorten it, and put what matters most first.",
    tool({ raw }, consumer) {
      const description = getOwn(raw, "description");
      const length = typeof description === "string" ? description.length : 0;
      const limit = consumer === "claude-code" ? 2048 : 1024;
      return length > limit && `The description has ${length} characters; above ${limit} it may be cut or refused.`;
    },
  },
  {
    id: "header-annotation",
    summary: "An invalid `x-mcp-header`, for which a client leaves the tool out",
    targets: errors(...clients),
    source: "MCP specification, client source",
    fix: "Give a string, integer or boolean property a header name of its own.",
    tool({ raw, tooLarge: isTooLarge }) {
      const faults = isTooLarge ? [] : findHeaderFaults(getOwn(raw, "inputSchema"));
      return faults.map(({ path, problem }) => [problem, ...path]);
    },
  },
  {
    id: "output-schema",
    summary: "An output schema for which version 1 of the TypeScript client rejects the whole list",
    targets: errors("mcp-sdk"),
    source: "Tried on @modelcontextprotocol/sdk 1.32",
    fix: "Return an object, and write {} for a property that may be anything.",
    tool({ raw }) {
      const output = getOwn(raw, "outputSchema");
      if (output === undefined) return [];
      if (!isRecord(output) || output["type"] !== "object") return 'The output schema lacks "type": "object".';
      const booleans = Object.entries(propertiesOf(output)).filter(([, value]) => typeof value === "boolean");
      return booleans.map(([key]) => [`The output property "${key}" has a boolean for a schema.`]);
    },
  },
];

const toolLimits: Partial<Record<Consumer, number>> = {
  openai: 128,
  "openai-strict": 128,
  "anthropic-strict": 20,
  "gemini-parameters": 512,
  "gemini-json": 512,
  vscode: 128,
  cursor: 40,
};

/** Rules about all the tools of a request together. */
export const listRules: readonly Rule[] = [
  {
    id: "duplicate-name",
    summary: "Two tools with one name",
    targets: errors(...consumers),
    source: "MCP specification",
    fix: "Give each tool its own name.",
    list(tools) {
      const counts = new Map<string, number>();
      for (const { name } of tools) if (name !== undefined) counts.set(name, (counts.get(name) ?? 0) + 1);
      return [...counts].map(([name, count]) => count > 1 && [`${count} tools are named "${name}".`]);
    },
  },
  {
    id: "tool-count",
    summary: "More tools than a request takes: OpenAI and VS Code 128, Anthropic strict 20, Gemini 512, Cursor 40",
    targets: { ...errors(...(Object.keys(toolLimits) as Consumer[])), ...warnings("cursor") },
    source: "SDK types, documentation, reports",
    fix: "List fewer tools, for instance with a profile.",
    list: ({ length }, consumer) =>
      length > toolLimits[consumer]! && `There are ${length} tools; the limit is ${toolLimits[consumer]}.`,
  },
  {
    id: "request-budget",
    summary: "More than 24 optional or 16 union-typed parameters among all tools",
    targets: errors("anthropic-strict"),
    source: "Anthropic documentation, as quoted",
    fix: "Require more parameters, or make fewer tools strict.",
    list(tools) {
      const locations = tools.flatMap((tool) => tool.locations);
      const optional = locations.reduce((sum, { schema }) => sum + optionalOf(schema).length, 0);
      const unions = locations.filter(({ schema }) => "anyOf" in schema || Array.isArray(schema["type"])).length;
      return [
        optional > 24 && [`The tools have ${optional} optional parameters in all; the limit is 24.`],
        unions > 16 && [`The tools have ${unions} union-typed parameters in all; the limit is 16.`],
      ];
    },
  },
];
