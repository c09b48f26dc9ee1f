import { byteLength } from "../../../core/text.ts";
import { charactersOf, rootCombinators, words } from "../../dialects.ts";
import { constantsOf, propertiesOf } from "../../tree.ts";
import type { Path } from "../../values.ts";
import { consumers, dialectOf, eachKeyword, errors, warnings, type Match, type Rule } from "../rule.ts";

const unions = words("anyOf oneOf allOf");
const openaiCombinators = new Set([...unions, "enum", "not"]);

/** Rules about an input schema's root, and about the schema as a whole. */
export const rootRules: readonly Rule[] = [
  {
    id: "root-type",
    summary: 'A root without `"type": "object"`',
    targets: errors(...consumers),
    source: "MCP specification; tried on @modelcontextprotocol/sdk 1.32",
    fix: 'Give the root "type": "object".',
    root(schema) {
      const steps = "type" in schema ? ["type"] : [];
      return schema["type"] !== "object" && [["The root is not declared an object.", ...steps]];
    },
  },
  {
    id: "root-properties",
    summary: "A root without `properties`",
    targets: errors("openai", "openai-strict"),
    source: "Reports",
    fix: 'Add "properties": {}.',
    root: (schema) => !("properties" in schema) && "The root has no properties.",
  },
  {
    id: "root-combinator",
    summary:
      "`anyOf`, `oneOf` or `allOf` at the root; for OpenAI also `enum` and `not`; VS Code deletes conditions too",
    targets: {
      ...errors("openai", "openai-strict", "anthropic", "anthropic-strict"),
      ...warnings("claude-code", "vscode"),
    },
    source: "Documentation, client source, reports",
    fix: "List every property at the root, and say in the description which go together.",
    root(root, consumer) {
      const refused =
        consumer === "vscode" ? rootCombinators : consumer.startsWith("openai") ? openaiCombinators : unions;
      return eachKeyword(root, (keyword) => refused.has(keyword), "is not supported at the root.");
    },
  },
  {
    id: "root-keywords",
    summary: "Anything but `type`, `properties` and `required` at the root",
    targets: warnings("bedrock"),
    source: "Amazon Nova documentation",
    fix: "Remove it from the root.",
    root(schema, consumer) {
      const allowed = dialectOf(consumer).rootKeywords!;
      return eachKeyword(schema, (keyword) => !allowed.has(keyword), "at the root may make Nova ignore the tool.");
    },
  },
  {
    id: "recursion",
    summary: "A recursive schema; for Gemini, one that recurs through required properties",
    targets: { ...errors("anthropic-strict"), ...warnings("gemini-json") },
    source: "Documentation, SDK types",
    fix: "Spell out a fixed number of levels, or take the value as JSON text.",
    location({ schema }, consumer, tool) {
      const { recursive } = tool.graph(consumer === "gemini-json" ? "required" : "any");
      return recursive.has(schema) && [["The reference is recursive.", "$ref"]];
    },
  },
  {
    id: "depth",
    summary: "Nesting deeper than 10 levels for OpenAI, or 32 for Gemini",
    targets: { ...errors("openai-strict", "gemini-parameters"), ...warnings("gemini-json") },
    source: "Documentation, as quoted",
    fix: "Nest less, or take the deep part as JSON text.",
    tool(tool, consumer) {
      const limit = dialectOf(consumer === "gemini-json" ? "gemini-parameters" : consumer).maxDepth!;
      const { depth } = tool.graph("any");
      return depth > limit && `The schema nests ${depth} levels deep; the limit is ${limit}.`;
    },
  },
  {
    id: "schema-budget",
    summary:
      "Over 5,000 properties, 1,000 enum values or 120,000 characters of names and constants; an enum of over 250 values and 15,000 characters",
    targets: errors("openai-strict"),
    source: "OpenAI documentation, as quoted",
    fix: "Move long lists into descriptions, or split the tool.",
    tool({ locations }, consumer) {
      const { properties, enumValues, characters, longEnum } = dialectOf(consumer).budget!;
      const names = locations.flatMap(({ schema }) => Object.keys(propertiesOf(schema)));
      const defined = locations.filter(({ under }) => under === "$defs" || under === "definitions");
      const definitions = defined.map(({ path }) => path.at(-1));
      const constants = locations.flatMap(({ schema }) => constantsOf(schema) ?? []);
      const members = constants.length - locations.filter(({ schema }) => "const" in schema).length;
      const over = (count: number, limit: number, what: string, ...path: Path): Match | false =>
        count > limit && [`There are ${count} ${what}; the limit is ${limit}.`, ...path];
      const longEnums = locations.map(({ schema, path }) => {
        const values = constantsOf(schema) ?? [];
        const length = values.length > longEnum.values ? charactersOf(values) : 0;
        return over(length, longEnum.characters, "characters in this long enum", ...path, "enum");
      });
      return [
        over(names.length, properties, "properties"),
        over(members, enumValues, "enum values"),
        over(charactersOf([...names, ...definitions, ...constants]), characters, "characters of names and constants"),
        ...longEnums,
      ];
    },
  },
  {
    id: "schema-bytes",
    summary: "A schema over 5,000 bytes, from which the client strips descriptions and then structure",
    targets: warnings("codex"),
    source: "Codex source",
    fix: "Shorten the schema, or split the tool.",
    tool({ root }) {
      const bytes = byteLength(JSON.stringify(root));
      return bytes > 5000 && `The schema has about ${bytes} bytes; above 5000 every description in it is removed.`;
    },
  },
];
