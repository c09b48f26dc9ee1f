import { getOwn, isRecord, preview, type JsonSchema } from "../../../core/json.ts";
import { patternFault, words } from "../../dialects.ts";
import { constrains } from "../../keywords.ts";
import { constantsOf, nonNullMember, propertiesOf, typesOf } from "../../tree.ts";
import { scalarTypes } from "../../values.ts";
import { isObjectSchema, optionalOf, type SchemaLocation } from "../linted-tool.ts";
import { dialectOf, eachKeyword, eachPattern, errors, warnings, type Consumer, type Rule } from "../rule.ts";

const codexKeywords = words(
  "$ref type enum const items minItems properties required additionalProperties anyOf oneOf allOf",
);
const typing = words("type enum const $ref anyOf oneOf allOf");
const valuePlaces = words("properties items anyOf $defs definitions");

function isRefused({ schema }: SchemaLocation, keyword: string, consumer: Consumer): boolean {
  const value = schema[keyword];
  if (consumer === "copilot-studio")
    return keyword === "$ref" || (keyword === "exclusiveMinimum" && typeof value === "number");
  const { refused, keywords, maxMinItems = Infinity } = dialectOf(consumer);
  if (keyword === "minItems" && Number(value) > maxMinItems) return true;
  // With no list of what fails, whatever is not listed as working does.
  return refused ? refused.has(keyword) : !keywords!.has(keyword);
}

function isIgnored(location: SchemaLocation, keyword: string, consumer: Consumer): boolean {
  if (consumer === "copilot-studio") return keyword === "enum";
  if (consumer === "codex") return keyword === "default" || (constrains(keyword) && !codexKeywords.has(keyword));
  const { keywords, refused } = dialectOf(consumer);
  if (consumer === "gemini-json" && "$ref" in location.schema) return !keyword.startsWith("$");
  return constrains(keyword) && !keywords!.has(keyword) && !refused?.has(keyword);
}

/** Generators write an optional parameter as one that may also be null, in either of two ways. */
function withoutNull(schema: JsonSchema): JsonSchema {
  const [type, ...others] = typesOf(schema).filter((name) => name !== "null");
  if (type !== undefined) return others.length === 0 ? { ...schema, type } : schema;
  return nonNullMember(schema["anyOf"]) ?? schema;
}

/** Rules for the targets that take only a subset of JSON Schema. */
export const subsetRules: readonly Rule[] = [
  {
    id: "keyword",
    summary: "A keyword that the target refuses",
    targets: errors("openai-strict", "anthropic-strict", "gemini-parameters", "copilot-studio"),
    source: "SDK source, documentation, reports",
    fix: "Say it in the description instead, or list the tools for this target.",
    location: (location, consumer) =>
      eachKeyword(location.schema, (keyword) => isRefused(location, keyword, consumer), "is not supported."),
  },
  {
    id: "keyword-ignored",
    summary: "A keyword that the target drops, or is not known to honour",
    targets: warnings("openai-strict", "anthropic-strict", "gemini-json", "codex", "copilot-studio"),
    source: "SDK types, client source, documentation",
    fix: "Say it in the description as well.",
    location: (location, consumer) =>
      eachKeyword(location.schema, (keyword) => isIgnored(location, keyword, consumer), "may never reach the model."),
  },
  {
    id: "format",
    summary: "A format outside the target's list; OpenAI's lacks `uri`",
    targets: { ...errors("openai-strict", "anthropic-strict"), ...warnings("gemini-parameters") },
    source: "Documentation, reports",
    fix: "Name the format in the description instead.",
    location({ schema: { format } }, consumer) {
      const formats = dialectOf(consumer).formats!;
      if (typeof format !== "string" || formats.has(format)) return [];
      return [[`${preview(format)} is not one of ${[...formats].join(", ")}.`, "format"]];
    },
  },
  {
    id: "pattern",
    summary:
      "Lookaround in a pattern; for OpenAI also `\\p{…}`; for Anthropic also backreferences, word boundaries and counts of 100 or more",
    targets: errors("openai", "openai-strict", "anthropic-strict"),
    source: "SDK source, documentation, reports",
    fix: "Simplify the pattern, or move it into the description.",
    location: ({ schema }, consumer) =>
      eachPattern(schema, (pattern) => {
        const fault = patternFault(dialectOf(consumer), pattern);
        return fault && `The pattern uses ${fault}, which is not supported.`;
      }),
  },
  {
    id: "enum-values",
    summary: "Enum members that are not non-empty strings (Gemini), or not scalars (Anthropic)",
    targets: errors("gemini-parameters", "anthropic-strict"),
    source: "SDK types, documentation, reports",
    fix: "Use strings that are not empty.",
    location({ schema }, consumer) {
      const keyword = "enum" in schema ? "enum" : "const";
      const gemini = consumer === "gemini-parameters";
      if (gemini && keyword === "const") return [];
      const bad = (constantsOf(schema) ?? []).filter((value) =>
        gemini ? typeof value !== "string" || value === "" : typeof value === "object" && value !== null,
      );
      const mistyped = gemini && keyword in schema && typesOf(schema).some((type) => type.toLowerCase() !== "string");
      if (bad.length > 0) return [[`${preview(bad[0], 40)} cannot be a member of an enum.`, keyword]];
      return mistyped && [["Only a string can have an enum.", keyword]];
    },
  },
  {
    id: "additional-properties",
    summary: 'An object without `"additionalProperties": false`',
    targets: errors("openai-strict", "anthropic-strict"),
    source: "SDK source, documentation",
    fix: 'Set "additionalProperties": false, and take free-form data as JSON text.',
    location({ schema }) {
      const steps = "additionalProperties" in schema ? ["additionalProperties"] : [];
      const isClosed = schema["additionalProperties"] === false;
      return isObjectSchema(schema) && !isClosed && [["The object is not closed.", ...steps]];
    },
  },
  {
    id: "optional-property",
    summary: "A property that is not required",
    targets: errors("openai-strict"),
    source: "SDK source, documentation",
    fix: "Require it, and allow null.",
    location: ({ schema }) => optionalOf(schema).map((key) => ["The property is optional.", "properties", key]),
  },
  {
    id: "empty-object",
    summary: "A nested object without properties, for which a model can send only `{}`, or which is refused",
    targets: { ...errors("gemini-parameters"), ...warnings("openai-strict", "anthropic-strict") },
    source: "Documentation, reports",
    fix: "Declare its properties, or take it as JSON text.",
    location({ schema, path }) {
      const isEmpty = isObjectSchema(schema) && Object.keys(propertiesOf(schema)).length === 0;
      return path.length > 0 && isEmpty && "The object has no properties.";
    },
  },
  {
    id: "untyped",
    summary: "A value with no type",
    targets: { ...errors("openai-strict", "anthropic-strict"), ...warnings("gemini-parameters", "codex") },
    source: "SDK and client source",
    fix: "Give it a type, or take it as JSON text.",
    location({ schema, boolean, under = "" }, consumer) {
      const needsType = valuePlaces.has(under) && (!boolean || consumer === "anthropic-strict");
      return needsType && !Object.keys(schema).some((keyword) => typing.has(keyword)) && "The schema has no type.";
    },
  },
  {
    id: "union-siblings",
    summary:
      "`anyOf` beside `type` or `properties`; for Anthropic also an `allOf` of several schemas that nests a reference or union",
    targets: errors("anthropic-strict", "gemini-parameters"),
    source: "SDK source, documentation",
    fix: "Write each alternative out in full.",
    location({ schema }, consumer) {
      const parts: unknown[] = consumer === "anthropic-strict" && Array.isArray(schema["allOf"]) ? schema["allOf"] : [];
      const nests = parts.some((part) => ["$ref", "anyOf", "allOf"].some((keyword) => getOwn(part, keyword)));
      const types = new Set(parts.map((part) => getOwn(part, "type")).filter((type) => typeof type === "string"));
      return [
        "anyOf" in schema && ("type" in schema || "properties" in schema) && ['"anyOf" must stand alone.', "anyOf"],
        parts.length > 1 && (nests || types.size > 1) && ['"allOf" can only merge plain schemas of one type.', "allOf"],
      ];
    },
  },
  {
    id: "misplaced-keyword",
    summary: "`properties` or `required` on what is not an object",
    targets: errors("gemini-parameters"),
    source: "Reports",
    fix: 'Remove it, or add "type": "object".',
    location({ schema }) {
      if (typesOf(schema).some((type) => type.toLowerCase() === "object")) return undefined;
      return eachKeyword(schema, (keyword) => ["properties", "required"].includes(keyword), "is only for objects.");
    },
  },
  {
    id: "nesting",
    summary: "A parameter that is not a string, number, boolean or list of those, null aside; or that is an enum",
    targets: errors("flat"),
    source: "Frameworks' guides; MCP itself allows nesting",
    fix: "Take it as a plain string or as JSON text.",
    location({ schema, path, under }) {
      if (under !== "properties" || path.length !== 2) return [];
      const value = withoutNull(schema);
      const leaf = value["type"] === "array" ? value["items"] : value;
      if (!isRecord(leaf) || !scalarTypes.includes(leaf["type"])) return "The parameter is not flat.";
      return Boolean(constantsOf(leaf) ?? leaf["oneOf"] ?? leaf["anyOf"]) && "The parameter is an enum or a union.";
    },
  },
];
