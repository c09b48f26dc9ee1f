// Why lowering changes a schema, in words. The rules that it follows are in `src/schema/dialects.ts`.
import { isRecord, type JsonSchema } from "../core/json.ts";
import type { Target } from "../core/target.ts";
import { rootCombinators, type Dialect } from "../schema/dialects.ts";
import { nonNullMember, typesOf, type Resolve } from "../schema/tree.ts";
import { isSafeIntegerBound } from "../schema/values.ts";

export const purposes: Readonly<Record<Target, string>> = {
  portable: "The default: what every provider’s ordinary mode takes.",
  raw: "For a client that takes any JSON Schema. Only a tool that is too large is changed.",
  flat: "For small models and simple clients, which take only strings, numbers, booleans and lists of those.",
  openai: "For OpenAI’s function calling without strict mode.",
  "openai-strict": "For OpenAI’s strict mode, which takes only closed objects with every property required.",
  anthropic: "For Anthropic’s tool use without strict mode.",
  "anthropic-strict": "For Anthropic’s strict mode, which takes only closed objects, and no bounds or lengths.",
  "gemini-parameters": "For Gemini’s “parameters” field, which takes a subset of OpenAPI.",
  "gemini-json": "For Gemini’s “parametersJsonSchema” field, which takes only the keywords that Google lists.",
  bedrock: "For Amazon Bedrock’s Converse API, which takes no references and few keywords at the root.",
};

/** Where a schema stands, and whom it is lowered for. */
export interface LoweringContext {
  readonly target: Target;
  readonly dialect: Dialect;
  readonly resolve: Resolve;
  readonly isRoot: boolean;
  /** Whether it is the schema of a property that may be left out. */
  readonly isOptional?: boolean;
}

/** A schema that was rewritten as a whole. `inner` holds the parts of both sides that still correspond. */
interface Rewrite {
  readonly reason: string;
  readonly inner?: { readonly before: unknown; readonly after: unknown };
}

const TOO_LARGE = "The tool would pass 10,000 tokens, so it gives up detail. Calls are still checked in full.";
const ROOT_UNION = "Providers take only a plain object at the root, so the alternatives are merged and described.";
const NOT_FOLLOWED = "Many clients do not follow references, so definitions are written out where they are used.";

export const BOOLEAN_SCHEMA = "Many providers take only objects as schemas, and not true or false.";

/** Returns the reason for a change outside a tool's schemas. */
export function reasonForField(name: string, after: unknown, target: Target): string {
  if (name === "name") return `The name has a character or a length that ${target} does not take.`;
  if (name !== "description") return TOO_LARGE;
  if (after === undefined) return "Some providers refuse an empty description.";
  return "It takes in what the schema has no place for, and is cut short if the tool is too large.";
}

export function reasonForProperty(
  change: "renamed" | "added" | "removed",
  { target }: LoweringContext,
  name = "",
): string {
  if (change === "renamed") return `The name does not suit ${target}. It is changed back when the tool is called.`;
  if (change === "removed") return "No value fits it, or the tool is too large to list it.";
  return name.startsWith("additional_properties")
    ? `Keys that are not declared cannot be sent to ${target}, so they travel here as JSON text.`
    : "An alternative or a condition names this key, and a model sends only the keys that are declared.";
}

export function rewriteOf(before: JsonSchema, after: JsonSchema, context: LoweringContext): Rewrite | undefined {
  const { target, dialect, resolve, isRoot, isOptional } = context;
  const { $ref, anyOf, oneOf, ...annotations } = before;
  const union = anyOf ?? oneOf;
  const { anyOf: members, nullable, ...rest } = after;

  if (isOptional && dialect.allRequired && Array.isArray(members)) {
    const [own, ...others] = members.slice(0, -1) as JsonSchema[];
    const standIn = (members.at(-1) as JsonSchema)["type"] === "null" ? "null" : "the marker object";
    return {
      reason: `Every property is required by ${target}, so ${standIn} stands for “left out”.`,
      inner: { before, after: { ...rest, ...(others.length > 0 ? { anyOf: [own, ...others] } : own) } },
    };
  }
  if (isJsonText(after) && !isJsonText(before))
    return { reason: `This value cannot be described for ${target}, so the model sends it as JSON text.` };
  if (typeof $ref === "string" && !("$ref" in after)) {
    const { $ref: _, ...beside } = before;
    const definition = resolve($ref);
    const isInlined = isRecord(definition) && !("$ref" in definition) && !hasNote(after, "Has the shape ");
    if (!isInlined) return { reason: `References are not used for ${target}, so the shape is described in words.` };
    return { reason: NOT_FOLLOWED, inner: { before: { ...definition, ...beside }, after } };
  }
  if ("allOf" in before && !("allOf" in after))
    return { reason: "Several providers refuse allOf, so its parts are merged into one schema." };
  if (isRoot && union !== undefined && members === undefined) return { reason: ROOT_UNION };
  if (nullable === true && before["nullable"] !== true) {
    const member = nonNullMember(union);
    const inner = member && { before: { ...annotations, ...member }, after: rest };
    return { reason: `Null is spelt “nullable” for ${target}.`, ...(inner && { inner }) };
  }
  if (Array.isArray(before["type"]))
    return { reason: "Some providers refuse a list of types, so each type stands alone." };
  if (Array.isArray(union) && (!Array.isArray(members) || members.length !== union.length)) {
    const why =
      "enum" in after ? "A union of constants is listed as one enum" : "The union is listed in a simpler form";
    return { reason: `${why}, which more providers take.` };
  }
  if (union === undefined && members !== undefined)
    return { reason: "Providers need a type beside each constant, so the constants are grouped by type." };
  return undefined;
}

/** Returns the reason why one keyword of a schema was added, changed or removed. */
export function reasonForKeyword(
  keyword: string,
  before: JsonSchema,
  after: JsonSchema,
  context: LoweringContext,
): string {
  const { target, dialect } = context;
  const isAdded = !Object.hasOwn(before, keyword);
  const isRemoved = !Object.hasOwn(after, keyword);
  const hasExclusiveBound = Object.keys(before).some((name) => name.startsWith("exclusiveM") && !(name in after));

  if (isSafeIntegerBound(keyword, before[keyword]) && isRemoved)
    return "The bounds of a safe integer tell a model nothing.";
  if (
    ["$schema", "$id", "$comment", "discriminator"].includes(keyword) ||
    (keyword === "propertyNames" && isRemoved && isAnyName(before))
  )
    return "It tells a model nothing, and some providers refuse it.";
  if (["$defs", "definitions", "$ref"].includes(keyword))
    return isRemoved ? NOT_FOLLOWED : "A definition that recurs or is large stays a reference, under $defs.";
  if (keyword === "oneOf" && "anyOf" in after) return "More providers take anyOf than oneOf.";
  if (keyword === "const" || (keyword === "enum" && "const" in before)) return "More providers take enum than const.";
  if (keyword === "description")
    return "What was taken out of the schema is said in words, so that the model still knows it.";
  if (/^(exclusiveM|m)(in|ax)imum$/.test(keyword) && hasExclusiveBound)
    return `Exclusive bounds are not used for ${target}, since clients disagree on them. The bound is still enforced.`;
  if (keyword === "required") {
    return dialect.allRequired
      ? `Every property is required by ${target}.`
      : "It follows the names and the order of the listed properties.";
  }
  if (keyword === "additionalProperties" && !isRemoved) {
    return after[keyword] === false
      ? `Only closed objects are taken by ${target}.`
      : "A client that makes schemas strict would otherwise allow no other keys.";
  }
  if (isRemoved) return `${whyRemoved(keyword, before, context)} Calls are still checked as written.`;
  if (isAdded && ["type", "items", "properties"].includes(keyword))
    return `Providers need “${keyword}” here, even where JSON Schema does not.`;
  if (keyword === "enum" && dialect.openApi && !typesOf(before).includes("string"))
    return `An enum holds only strings for ${target}. The value is changed back when the tool is called.`;
  if (keyword === "minimum" && isAdded) return "An unsigned format is not widely known, so it becomes a bound.";
  return `It is rewritten in the form that ${target} takes.`;
}

function whyRemoved(keyword: string, schema: JsonSchema, { target, dialect, isRoot }: LoweringContext): string {
  const { keywords, refused, rootKeywords } = dialect;
  if (refused?.has(keyword) || keywords?.has(keyword) === false) return `${target} does not take “${keyword}”.`;
  if (isRoot && (rootCombinators.has(keyword) || rootKeywords))
    return `${target} does not take “${keyword}” at the root.`;
  if (keyword === "format") return `${target} does not know this format.`;
  if (keyword === "pattern") return `The pattern has a feature that ${target} does not take.`;
  if (keyword === "minItems") return `${target} takes no “minItems” above ${dialect.maxMinItems}.`;
  if (keyword === "default" && schema[keyword] === null) return "The providers’ SDKs remove a default of null.";
  if (keyword === "type" && ("anyOf" in schema || "oneOf" in schema))
    return "Each member of the union has the type instead.";
  if (keyword === "enum") return `The enum is larger than ${target} allows.`;
  return `“${keyword}” would not hold for the value in the form in which it is listed.`;
}

function isJsonText(schema: JsonSchema): boolean {
  return schema["type"] === "string" && hasNote(schema, "JSON-encoded value: ");
}

function hasNote({ description }: JsonSchema, note: string): boolean {
  return typeof description === "string" && description.includes(note);
}

function isAnyName({ propertyNames }: JsonSchema): boolean {
  return JSON.stringify(propertyNames) === '{"type":"string"}';
}
