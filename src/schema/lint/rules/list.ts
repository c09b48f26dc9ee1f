import { errors, warnings, when, type Rule } from "../rule.ts";
import { optionalOf } from "../subject.ts";
import { consumers, type Consumer } from "../targets.ts";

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
      return [...counts].flatMap(([name, count]) => when(count > 1, [], `${count} tools are named "${name}".`));
    },
  },
  {
    id: "tool-count",
    summary: "More tools than a request takes: OpenAI and VS Code 128, Anthropic strict 20, Gemini 512, Cursor 40",
    targets: { ...errors(...(Object.keys(toolLimits) as Consumer[])), ...warnings("cursor") },
    source: "SDK types, documentation, reports",
    fix: "List fewer tools, for instance with a profile.",
    list: ({ length }, consumer) =>
      when(length > toolLimits[consumer]!, [], `There are ${length} tools; the limit is ${toolLimits[consumer]}.`),
  },
  {
    id: "request-budget",
    summary: "More than 24 optional or 16 union-typed parameters among all tools",
    targets: errors("anthropic-strict"),
    source: "Anthropic documentation, as quoted",
    fix: "Require more parameters, or make fewer tools strict.",
    list(tools) {
      const places = tools.flatMap((tool) => tool.places);
      const optional = places.reduce((sum, { schema }) => sum + optionalOf(schema).length, 0);
      const unions = places.filter(({ schema }) => "anyOf" in schema || Array.isArray(schema["type"])).length;
      return [
        ...when(optional > 24, [], `The tools have ${optional} optional parameters in all; the limit is 24.`),
        ...when(unions > 16, [], `The tools have ${unions} union-typed parameters in all; the limit is 16.`),
      ];
    },
  },
];
