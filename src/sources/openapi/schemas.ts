// Converts a document's schemas to the JSON Schema of a request. The document's own objects are never changed.
import { getOwn, isRecord, type JsonSchema } from "../../core/json.ts";
import { mapValues } from "../../schema/bundle.ts";
import { constrains, keywords } from "../../schema/keywords.ts";
import { speedFault, syntaxFault } from "../../schema/patterns/json-schema.ts";
import { propertiesOf, typesOf } from "../../schema/tree.ts";
import { upgrade } from "../../schema/upgrade.ts";
import { sizeOf, tooLarge } from "../../schema/values.ts";
import { listOf, partOf, Unsupported, type ApiDocument, type Part } from "./document.ts";

/** How a caller gives a file. It is never a path, since that would let a caller read the server's files. */
export const FILE_SCHEMA: JsonSchema = {
  type: "object",
  properties: {
    data: { type: "string", description: "The file's content, in base64" },
    name: { type: "string" },
    mimeType: { type: "string" },
  },
  required: ["data"],
};

export const UNIONS = ["allOf", "anyOf", "oneOf"];
const KEPT_ANNOTATIONS = new Set(["description", "default", "deprecated"]);
const DATA_KEYWORDS = ["enum", "const", "default"];
const MAX_DEPTH = 90;
const MAX_SCHEMAS = 50_000;
const NO_NAMES: ReadonlySet<string> = new Set();

export function isFileSchema({ type, format, contentMediaType, contentEncoding }: Part): boolean {
  if (type === "file" || format === "binary" || contentEncoding === "binary") return true;
  return typeof contentMediaType === "string" && contentEncoding === undefined && !/json|^text/.test(contentMediaType);
}

/** Returns a schema and those that it reaches through `$ref` and the given keywords. */
export function partsOf(document: ApiDocument, schema: unknown, through: readonly string[] = ["allOf"]): Part[] {
  const parts = new Set([partOf(schema)]);
  for (const part of parts) {
    if (typeof part["$ref"] === "string") parts.add(partOf(document.target(part["$ref"])));
    for (const keyword of through) {
      if (part[keyword] === undefined) continue;
      for (const member of [part[keyword]].flat()) parts.add(partOf(member));
    }
  }
  return [...parts];
}

/** Whether other schemas extend this one. A value may then have their properties, which this one does not declare. */
export function hasSubtypes({ discriminator, oneOf, anyOf }: Part): boolean {
  return discriminator !== undefined && oneOf === undefined && anyOf === undefined;
}

/** Returns the properties that only replies have. */
export function readOnlyNames(document: ApiDocument, parts: readonly Part[]): Set<string> {
  const names = new Set<string>();
  for (const part of parts) {
    for (const [name, property] of Object.entries(propertiesOf(part))) {
      if (partsOf(document, property).some(({ readOnly }) => readOnly === true)) names.add(name);
    }
  }
  return names;
}

interface Definition {
  readonly name: string;
  readonly source: unknown;
  converted?: { readonly schema: JsonSchema; readonly uses: ReadonlySet<Definition> };
}

/** Converts each named schema once, so that all tools share it. */
export class SchemaConverter {
  readonly #document: ApiDocument;
  readonly #takesFiles: boolean;
  readonly #warn: (message: string) => void;
  readonly #definitions = new Map<unknown, Definition>();
  readonly #names = new Set<string>();
  /** The targets that are being written out in place. One that leads back to itself stays a reference. */
  readonly #inlining = new Set<unknown>();
  /** How many schemas the current tool has taken. With YAML's aliases, a short text can stand for billions. */
  #count = 0;

  /** With `takesFiles`, a binary string becomes `FILE_SCHEMA`. */
  constructor(document: ApiDocument, takesFiles: boolean, warn: (message: string) => void) {
    this.#document = document;
    this.#takesFiles = takesFiles;
    this.#warn = warn;
  }

  /** Converts a tool's whole input schema, and gives it the `$defs` that it reaches. The argument `body` loses `fixedInBody`. */
  convertRoot({ properties, additionalProperties, ...rest }: Part, fixedInBody: ReadonlySet<string>): JsonSchema {
    this.#count = 0;
    const uses = new Set<Definition>();
    this.#inlining.clear();
    const convert = (schema: unknown, name?: string): JsonSchema =>
      this.#convert(schema, uses, name === "body" ? fixedInBody : NO_NAMES, 0);
    const converted = Object.entries(partOf(properties)).map(([name, schema]) => [name, convert(schema, name)]);
    const root: Record<string, unknown> = {
      type: "object",
      properties: Object.fromEntries(converted),
      ...rest,
    };
    if (additionalProperties)
      root["additionalProperties"] = additionalProperties === true || convert(additionalProperties);
    for (const definition of uses) {
      const inner = new Set<Definition>();
      definition.converted ??= { schema: this.#convert(definition.source, inner, NO_NAMES, 0), uses: inner };
      for (const used of definition.converted.uses) uses.add(used);
    }
    if (uses.size > 0) root["$defs"] = Object.fromEntries([...uses].map((used) => [used.name, used.converted!.schema]));
    return root;
  }

  /** `inherited` are the read-only or fixed properties of the object that `given` describes a part of. */
  #convert(given: unknown, uses: Set<Definition>, inherited: ReadonlySet<string>, depth: number): JsonSchema {
    if (!isRecord(given)) return given === false ? { not: {} } : {};
    if (depth > MAX_DEPTH) throw new Unsupported(`A schema nests more than ${MAX_DEPTH} levels deep.`);
    this.#count++;
    if (this.#count > MAX_SCHEMAS) throw new Unsupported(`Its arguments have more than ${MAX_SCHEMAS} schemas.`);
    if (this.#takesFiles && isFileSchema(given)) return { ...FILE_SCHEMA, ...descriptionOf(given) };
    if (DATA_KEYWORDS.some((keyword) => sizeOf(given[keyword]) === Infinity)) throw new Unsupported(tooLarge);
    const source = upgrade(given["x-nullable"] === true ? { ...given, nullable: true } : given);
    const isComposite = "properties" in source || "allOf" in source || "required" in source;
    const own = isComposite ? readOnlyNames(this.#document, partsOf(this.#document, source)) : NO_NAMES;
    const hidden = own.size === 0 ? inherited : new Set([...inherited, ...own]);

    const schema: Record<string, unknown> = {};
    const child = (inner: unknown): JsonSchema => this.#convert(inner, uses, NO_NAMES, depth + 1);
    const member = (inner: unknown): JsonSchema => this.#convert(inner, uses, hidden, depth + 1);
    for (const name of Object.keys(source)) {
      const value = source[name];
      if (name === "$ref" || !this.#isKept(name, source)) continue;
      const { holds } = keywords.get(name)!;
      if (name === "required") schema[name] = listOf(value).filter((key) => !hidden.has(key as string));
      else if (name === "properties") schema[name] = mapValues(without(partOf(value), hidden), child);
      else if (holds === "map") schema[name] = mapValues(partOf(value), child);
      else if (holds === "list") schema[name] = listOf(value).map(name === "prefixItems" ? child : member);
      else if (holds === "one" && typeof value !== "boolean") schema[name] = child(value);
      else schema[name] = value;
    }
    if (hasSubtypes(given)) schema["additionalProperties"] ??= true;
    // Documents often write `oneOf` for members that overlap, where their API takes a value that fits several.
    if (schema["oneOf"] && !schema["anyOf"]) {
      schema["anyOf"] = schema["oneOf"];
      delete schema["oneOf"];
    }

    const ref = source["$ref"];
    if (typeof ref !== "string") return schema;
    const target = this.#document.target(ref);
    // The shared definition would still ask for a property that is read-only here.
    if (!this.#inlining.has(target) && this.#asksFor(target, hidden)) {
      this.#inlining.add(target);
      const inlined = member(target);
      this.#inlining.delete(target);
      return { ...schema, allOf: [inlined, ...listOf(schema["allOf"])] };
    }
    const definition = this.#define(ref, target);
    uses.add(definition);
    return { $ref: `#/$defs/${definition.name}`, ...schema };
  }

  /** A constraint that cannot be understood is left for the API to check. */
  #isKept(name: string, schema: Part): boolean {
    const value = schema[name];
    if (value === undefined || !(constrains(name) || KEPT_ANNOTATIONS.has(name))) return false;
    if (name === "description" && value === "") return false;
    // Somebody else may have written the pattern, and it must not be able to hold up the server.
    if (name === "pattern" && typeof value === "string" && speedFault(value)) return false;
    if (name === "deprecated") return value === true;
    if (name === "properties" && isRecord(value)) return true;
    const isSound =
      keywords.get(name)!.accepts(value) &&
      !(name === "enum" && !isUsableEnum(listOf(value), typesOf(schema))) &&
      !(name === "pattern" && syntaxFault(value as string));
    if (!isSound && value !== null) this.#warn(`"${name}"`);
    return isSound;
  }

  #asksFor(target: unknown, names: ReadonlySet<string>): boolean {
    if (names.size === 0) return false;
    const parts = partsOf(this.#document, target, UNIONS);
    const own = readOnlyNames(this.#document, parts);
    const isAsked = (name: string): boolean =>
      parts.some((part) => listOf(part["required"]).includes(name) || getOwn(part["properties"], name) !== undefined);
    return [...names].some((name) => !own.has(name) && isAsked(name));
  }

  #define(ref: string, source: unknown): Definition {
    const known = this.#definitions.get(source);
    if (known) return known;
    let name = ref.replace(/^.*[/#]/s, "").replace(/\W/g, "_") || "Schema";
    while (this.#names.has(name)) name += `_${this.#names.size}`;
    this.#names.add(name);
    const definition = { name, source };
    this.#definitions.set(source, definition);
    return definition;
  }
}

/** A member that is not of the schema's type, such as an unquoted 2024 for a string, could never be sent. */
function isUsableEnum(members: readonly unknown[], types: readonly string[]): boolean {
  const fits = (member: unknown): boolean => {
    // The parser has rounded such a number.
    if (Number.isInteger(member) && !Number.isSafeInteger(member)) return false;
    if (member === null || types.length === 0) return true;
    if (Number.isInteger(member) && types.includes("integer")) return true;
    return types.includes(Array.isArray(member) ? "array" : typeof member);
  };
  return members.length > 0 && members.every(fits);
}

function descriptionOf({ description }: Part): Part {
  return typeof description === "string" ? { description } : {};
}

function without(record: Part, names: ReadonlySet<string>): Part {
  return names.size === 0 ? record : Object.fromEntries(Object.entries(record).filter(([name]) => !names.has(name)));
}
