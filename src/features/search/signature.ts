// Writes JSON Schema as TypeScript types, which a model reads in fewer tokens. A type that is too long loses its
// deepest levels, and each part that is left out names the path that opens it.
import { isRecord, type JsonSchema } from "../../core/json.ts";
import { stringifyExact } from "../../core/numerals.ts";
import { shorten } from "../../core/text.ts";
import {
  branches,
  constantsOf,
  nonNullMember,
  propertiesOf,
  requiredOf,
  resolverFor,
  typesOf,
  type Resolve,
} from "../../schema/tree.ts";
import { addToGroup, isSafeIntegerBound, typeOf } from "../../schema/values.ts";

const MAX_DEPTH = 12;
const MAX_NESTED_SCHEMAS = 100;
const NOTED_KEYWORDS = `format pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength
  minItems maxItems uniqueItems default deprecated`.split(/\s+/);

export interface TypeOptions {
  /** The most characters that the type may have. */
  readonly length: number;
  /** Writes one line, without comments. */
  readonly isBrief?: boolean;
}

interface Style {
  /** How many levels of objects are written out. */
  readonly depth: number;
  /** The most characters of a comment. With 0 there are none. */
  readonly commentLength: number;
  readonly maxValues: number;
}

/** The styles to try on the first level, from the fullest to the shortest. */
const FULL_STYLES = [
  { commentLength: 2000, maxValues: Infinity },
  { commentLength: 160, maxValues: 30 },
  { commentLength: 0, maxValues: 8 },
];

/** Returns the type of `schemas`, which are alternatives within `root`. `path` is where they are, such as `args.spec`. */
export function typeText(root: JsonSchema, schemas: readonly unknown[], path: string, options: TypeOptions): string {
  const resolve = resolverFor(root);
  const schema = schemas.length === 1 ? schemas[0] : { anyOf: schemas };
  const write = (style: Style): TypeWriter => new TypeWriter(resolve, style, options, schema, path);
  const fits = ({ text }: TypeWriter): boolean => text.length <= options.length;
  const styles = options.isBrief ? FULL_STYLES.slice(-1) : FULL_STYLES;
  const style = styles.find((candidate) => fits(write({ ...candidate, depth: 1 }))) ?? styles.at(-1)!;
  let best = write({ ...style, depth: 1 });
  for (let depth = 2; depth <= MAX_DEPTH && best.hasDeeperLevels; depth++) {
    const deeper = write({ ...style, depth });
    if (!fits(deeper)) break;
    best = deeper;
  }
  return shorten(best.text, options.length);
}

/** Returns the schemas of the properties that `schemas` have, by name. It looks through lists and maps. */
export function propertiesIn(root: JsonSchema, schemas: readonly unknown[]): Map<string, unknown[]> {
  const resolve = resolverFor(root);
  const found = new Map<string, unknown[]>();
  const pending = new Set(branches(root, schemas, resolve));
  for (const schema of pending) {
    for (const [name, property] of Object.entries(propertiesOf(schema))) addToGroup(found, name, property);
    const inside = [schema["items"], schema["prefixItems"], schema["additionalProperties"]].flat();
    for (const branch of branches(root, inside, resolve)) pending.add(branch);
  }
  return found;
}

/** Writes a name as it stands before a colon in a type. */
function propertyKey(name: string): string {
  return isIdentifier(name) ? name : JSON.stringify(name);
}

export function isIdentifier(name: string): boolean {
  return /^[A-Za-z_$][\w$]*$/.test(name);
}

/** Writes one type in one style. It stops going deeper once the text is sure to be too long. */
class TypeWriter {
  readonly text: string;
  hasDeeperLevels = false;
  readonly #resolve: Resolve;
  readonly #style: Style;
  readonly #isBrief: boolean;
  /** The schemas that are being written, by which a recursive one is noticed. */
  readonly #open = new Set<unknown>();
  #room: number;

  constructor(resolve: Resolve, style: Style, { length, isBrief = false }: TypeOptions, schema: unknown, path: string) {
    this.#resolve = resolve;
    this.#style = style;
    this.#isBrief = isBrief;
    this.#room = length;
    const type = this.#type(schema, path, 0);
    // The padding makes a type that ran out of room count as too long, even if its repeated members were merged.
    this.text = this.#room < 0 ? type.padEnd(length + 1) : type;
  }

  #type(schema: unknown, path: string, level: number): string {
    if (schema === false) return "never";
    this.#room--;
    if (!isRecord(schema) || this.#room < 0) return "unknown";
    if (this.#open.has(schema) || this.#open.size > MAX_NESTED_SCHEMAS) return this.#leftOut("object", path);
    this.#open.add(schema);
    const write = (member: unknown): string => this.#type(member, path, level);
    const membersOf = (keyword: string): string[] => (Array.isArray(schema[keyword]) ? schema[keyword].map(write) : []);
    const parts = [
      this.#ownType(schema, path, level),
      typeof schema["$ref"] === "string" ? write(this.#resolve(schema["$ref"])) : "unknown",
      ...membersOf("allOf"),
      union(membersOf("anyOf")),
      union(membersOf("oneOf")),
    ];
    this.#open.delete(schema);
    const known = [...new Set(parts)].filter((part) => part !== "unknown");
    const telling = known.length > 1 ? known.filter((part) => part !== "object") : known;
    return telling.length > 1 ? telling.map(bracketed).join(" & ") : (telling[0] ?? "unknown");
  }

  #ownType(schema: JsonSchema, path: string, level: number): string {
    const constants = constantsOf(schema);
    if (constants) {
      const shown = constants.slice(0, this.#style.maxValues).map((value) => stringifyExact(value));
      if (shown.length === constants.length) return union(shown);
      const others = union(constants.slice(shown.length).map(typeOf)).replace("array", "unknown[]");
      return union([...shown, this.#leftOut(others, path)]);
    }
    const declared = typesOf(schema);
    const implied = "properties" in schema ? ["object"] : "items" in schema ? ["array"] : [];
    const types = (declared.length > 0 ? declared : implied).map((type) => {
      if (type === "object") return this.#object(schema, path, level);
      if (type === "array") return this.#array(schema, path, level);
      return type === "integer" ? "number" : type;
    });
    return union(types);
  }

  #array({ items, prefixItems }: JsonSchema, path: string, level: number): string {
    const list = (): string => `${bracketed(this.#type(items, path, level))}[]`;
    if (!Array.isArray(prefixItems)) return list();
    const fixed = prefixItems.map((item) => this.#type(item, path, level));
    return `[${(isRecord(items) ? [...fixed, `...${list()}`] : fixed).join(", ")}]`;
  }

  #object(schema: JsonSchema, path: string, level: number): string {
    const properties = Object.entries(propertiesOf(schema));
    const rest = schema["additionalProperties"];
    if (properties.length === 0) {
      if (isRecord(rest)) return `Record<string, ${this.#type(rest, path, level)}>`;
      return rest === false || (path === "args" && "properties" in schema) ? "{}" : "object";
    }
    if (level >= this.#style.depth) {
      this.hasDeeperLevels = true;
      return this.#leftOut("object", path);
    }
    const required = new Set(requiredOf(schema));
    const lines: string[] = [];
    for (const [name, property] of properties) {
      if (this.#room < 0) break;
      const comment = this.#comment(property);
      this.#room -= name.length + comment.length;
      if (comment) lines.push(comment);
      lines.push(
        `${propertyKey(name)}${required.has(name) ? "" : "?"}: ${this.#type(property, `${path}.${name}`, level + 1)};`,
      );
    }
    if (rest === true || isRecord(rest)) lines.push(`[key: string]: ${this.#type(rest, path, level + 1)};`);
    if (this.#isBrief) return `{ ${lines.join(" ").slice(0, -1)} }`;
    const indent = "  ".repeat(level);
    return `{\n${lines.map((line) => `${indent}  ${line}\n`).join("")}${indent}}`;
  }

  /** Returns a property's description, with the constraints that a type cannot express. */
  #comment(property: unknown): string {
    if (this.#style.commentLength === 0 || !isRecord(property)) return "";
    const target = typeof property["$ref"] === "string" ? this.#resolve(property["$ref"]) : undefined;
    const member = nonNullMember(property["anyOf"]);
    const schema: JsonSchema = { ...(isRecord(target) && target), ...member, ...property };
    const noted = NOTED_KEYWORDS.filter((key) => schema[key] !== undefined && !isSafeIntegerBound(key, schema[key]));
    const notes = noted.map((key) => `@${key} ${shorten(stringifyExact(schema[key]), 200)}`);
    if (typesOf(schema).includes("integer")) notes.unshift("@integer");
    const description = typeof schema["description"] === "string" ? schema["description"] : "";
    const text = [shorten(description, this.#style.commentLength), ...notes].join(" ").replace(/\s+/g, " ").trim();
    return text && `/** ${text.replaceAll("*/", "*\\/")} */`;
  }

  #leftOut(type: string, path: string): string {
    return this.#isBrief ? type : `${type} /* more at the path ${JSON.stringify(path).replaceAll("*/", "*\\/")} */`;
  }
}

function union(members: readonly string[]): string {
  return members.length === 0 || members.includes("unknown") ? "unknown" : [...new Set(members)].join(" | ");
}

function bracketed(type: string): string {
  return / [|&] /.test(type) ? `(${type})` : type;
}
