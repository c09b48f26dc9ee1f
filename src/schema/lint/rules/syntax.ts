import { isRecord, preview } from "../../../core/json.ts";
import { keywords } from "../../keywords.ts";
import { isForeign, speedFault, syntaxFault } from "../../patterns/json-schema.ts";
import { constantsOf, propertiesOf, requiredOf, typesOf } from "../../tree.ts";
import { intendedType, isUnsigned } from "../../upgrade.ts";
import { consumers, dialectOf, eachPattern, errors, warnings, type Consumer, type Rule } from "../rule.ts";
import { spell } from "./tool.ts";

const needs2020: readonly Consumer[] = ["anthropic", "anthropic-strict", "claude-code"];

/** Whether a value that draft 2020-12 forbids is a form from an older draft that the consumer lets through. */
function isTolerated(keyword: string, value: unknown, consumer: Consumer): boolean {
  if (keyword === "items" && Array.isArray(value)) return !needs2020.includes(consumer) && consumer !== "openai-strict";
  const oldBound = keyword.startsWith("exclusiveM") && typeof value === "boolean";
  // VS Code checks against draft-07, which has the list form but not the boolean one.
  return oldBound && !needs2020.includes(consumer) && consumer !== "vscode";
}

/** Rules about mistakes and habits that trouble many targets. */
export const syntaxRules: readonly Rule[] = [
  {
    id: "metaschema",
    summary:
      'A malformed keyword, such as `"type": "float"`; for Anthropic also list-form `items` and boolean `exclusiveMinimum`',
    targets: errors(...consumers),
    source: "JSON Schema 2020-12, client source, reports",
    fix: "Write it as JSON Schema 2020-12 does.",
    location: ({ schema }, consumer) =>
      Object.entries(schema).flatMap(([name, value]) => {
        const keyword = keywords.get(name);
        if (!keyword || value === undefined || keyword.accepts(value) || isTolerated(name, value, consumer)) return [];
        const meant = name === "type" && typeof value === "string" ? intendedType(value) : undefined;
        // OpenAPI, as Gemini has it, spells its types in capitals.
        if (consumer === "gemini-parameters" && meant?.toUpperCase() === value) return [];
        const guess = meant ? ` Did you mean "${meant}"?` : "";
        return [[`"${name}" must be ${keyword.form}, not ${preview(value, 40)}.${guess}`, name] as const];
      }),
  },
  {
    id: "boolean-schema",
    summary: "`true` or `false` as the schema of a top-level property; for Codex and the typed modes, anywhere",
    targets: { ...errors("mcp-sdk", "claude-code", "openai-strict", "gemini-parameters"), ...warnings("codex") },
    source: "Tried on @modelcontextprotocol/sdk 1.32; client source",
    fix: "Write {} instead, or better, a type.",
    location({ boolean, path, under = "" }, consumer) {
      const anywhere = consumer !== "mcp-sdk" && consumer !== "claude-code" && !/^(additional|unevaluated)/.test(under);
      return boolean && (anywhere || (under === "properties" && path.length === 2)) && "A boolean stands for a schema.";
    },
  },
  {
    id: "unresolved-ref",
    summary: "A `$ref` that dangles or points outside the schema",
    targets: errors(...consumers),
    source: "MCP specification, documentation, reports",
    fix: "Put its target in $defs, or inline it.",
    location({ schema: { $ref } }, _, { resolve }) {
      if (typeof $ref !== "string") return [];
      const target = resolve($ref);
      return !isRecord(target) && typeof target !== "boolean" && [[`${preview($ref)} is not in the schema.`, "$ref"]];
    },
  },
  {
    id: "array-items",
    summary: "An array without `items`; `prefixItems` alone does not count",
    targets: { ...errors("openai", "openai-strict", "vscode"), ...warnings("gemini-parameters", "codex") },
    source: "Client source, reports",
    fix: 'Add "items", even if only {}.',
    location: ({ schema }) =>
      typesOf(schema).includes("array") && schema["items"] === undefined && "The array has no items.",
  },
  {
    id: "property-name",
    summary: "A top-level key outside `A-Za-z0-9_.-` or over 64 long; Gemini takes no `.` or `-`, at any level",
    targets: { ...errors("anthropic", "anthropic-strict", "claude-code", "gemini-parameters"), ...warnings("bedrock") },
    source: "SDK types, reports",
    fix: "Use letters, digits and underscores.",
    location({ schema, path }, consumer) {
      const { propertyName, nestedNames } = dialectOf(consumer);
      if (path.length > 0 && !nestedNames) return [];
      return Object.keys(propertiesOf(schema))
        .filter((key) => !propertyName!.pattern.test(key))
        .map((key) => [`A property's name must be ${spell(propertyName!)}.`, "properties", key]);
    },
  },
  {
    id: "undeclared-required",
    summary: "A required name that `properties` lacks",
    targets: { ...errors("openai-strict"), ...warnings("vscode", "gemini-parameters") },
    source: "SDK and client source",
    fix: "Declare the property.",
    location({ schema }) {
      if (!("properties" in schema)) return undefined;
      const isUndeclared = (key: unknown): boolean =>
        typeof key === "string" && !Object.hasOwn(propertiesOf(schema), key);
      return requiredOf(schema).map(
        (key, index) => isUndeclared(key) && [`${preview(key)} is required but not declared.`, "required", index],
      );
    },
  },
  {
    id: "unsigned-format",
    summary: "A format such as `uint32`, which clients do not know",
    targets: warnings("mcp-sdk", "gemini-cli"),
    source: "Reports",
    fix: 'Remove the format, and write "minimum": 0.',
    location: ({ schema: { format } }) =>
      isUnsigned(format) && [[`${preview(format)} is not a standard format.`, "format"]],
  },
  {
    id: "pattern-syntax",
    summary: "A pattern in another language's syntax, such as `(?i)` or `\\A`",
    targets: warnings("mcp-sdk", "gemini-cli"),
    source: "JSON Schema 2020-12, client source",
    fix: "Write it as JavaScript does, with ^ and $ and without flags.",
    location: ({ schema }) =>
      eachPattern(schema, (pattern) =>
        isForeign(pattern) ? (syntaxFault(pattern) ?? "JavaScript reads \\A, \\z and \\Z as letters.") : undefined,
      ),
  },
  {
    id: "slow-pattern",
    summary: "A pattern that cannot be matched in linear time, so that one value might hold up the server",
    targets: warnings(...consumers),
    source: "Toolwright's own limit",
    fix: "Rewrite it, or check the value in the tool's code.",
    location: ({ schema }) => eachPattern(schema, speedFault),
  },
  {
    id: "const-union",
    summary: "`oneOf` or `anyOf` over constants, as schemars writes a documented enum",
    targets: warnings("gemini-parameters", "gemini-json", "gemini-cli"),
    source: "Reports",
    fix: "Write one enum, and describe its members in the description.",
    location: ({ schema }) =>
      ["oneOf", "anyOf"].map((keyword) => {
        const members: unknown[] = Array.isArray(schema[keyword]) ? schema[keyword] : [];
        const constants = members.filter(isRecord).filter((member) => constantsOf(member));
        const found = constants.length > 1 && constants.some((member) => "const" in member);
        return found && [`"${keyword}" over constants is handled badly.`, keyword];
      }),
  },
  {
    id: "type-array",
    summary: "A list of types",
    targets: { ...errors("gemini-parameters", "copilot-studio"), ...warnings("cursor") },
    source: "Documentation, reports",
    fix: "Give one type, or use anyOf.",
    location: ({ schema }) => Array.isArray(schema["type"]) && [["A list of types is not supported.", "type"]],
  },
];
