import { isNever, type Node } from "../bundle.ts";
import { keywords } from "../keywords.ts";
import { constantsOf, typesOf } from "../tree.ts";

/** Gives the name under which a definition is spelled out in the root's description. */
export type Mention = (ref: string) => string;

type Phrase = (value: never, show: (node: unknown) => string, node: Node) => string | undefined;

const json = (value: unknown): string => JSON.stringify(value);
const count = (bound: string, noun: string) => (n: number) => `${bound} ${n} ${noun}${n === 1 ? "" : "s"}.`;
const each = <T>(record: Record<string, T>, say: (key: string, value: T) => string): string =>
  Object.entries(record)
    .map(([key, value]) => say(key, value))
    .join(" ");

/** How each keyword reads in a description. Those that are not here tell a model nothing. */
const phrases: Record<string, Phrase> = {
  enum: (values: unknown[]) => `${values.length === 1 ? "Must be" : "One of:"} ${values.map(json).join(", ")}.`,
  format: (format: string) => (/^(int\d+|float|double)$/.test(format) ? undefined : `Format: ${format}.`),
  default: (value: unknown) => `Default: ${json(value)}.`,
  examples: (values: unknown[]) => `Examples: ${values.map(json).join(", ")}.`,
  example: (value: unknown) => `Example: ${json(value)}.`,
  deprecated: (deprecated: boolean) => (deprecated ? "Deprecated." : undefined),
  minimum: (n: number) => `At least ${n}.`,
  maximum: (n: number) => `At most ${n}.`,
  exclusiveMinimum: (n: number) => `Greater than ${n}.`,
  exclusiveMaximum: (n: number) => `Less than ${n}.`,
  multipleOf: (n: number) => `A multiple of ${n}.`,
  minLength: count("At least", "character"),
  maxLength: count("At most", "character"),
  pattern: (pattern: string) => `Must match the pattern /${pattern}/.`,
  contentEncoding: (encoding: string) => `Encoded as ${encoding}.`,
  contentMediaType: (type: string) => `Media type: ${type}.`,
  contentSchema: (node: Node, show) => `Its content is ${show(node)}.`,
  minItems: count("At least", "item"),
  maxItems: count("At most", "item"),
  uniqueItems: (unique: boolean) => (unique ? "No item may repeat." : undefined),
  prefixItems: (nodes: Node[], show) => `Items in order: ${nodes.map(show).join(", ")}.`,
  contains: (node: Node, show, { minContains = 1, maxContains }) =>
    `At least ${json(minContains)}${maxContains === undefined ? "" : ` and at most ${json(maxContains)}`} of the items must be ${show(node)}.`,
  unevaluatedItems: (node: Node | boolean, show) => (node ? `Other items: ${show(node)}.` : "No other items."),
  minProperties: count("At least", "key"),
  maxProperties: count("At most", "key"),
  propertyNames: (node: Node, show) => `Each key is ${show({ type: "string", ...node })}.`,
  patternProperties: (nodes: Record<string, Node>, show) =>
    each(nodes, (pattern, node) => `Keys that match /${pattern}/ hold ${show(node)}.`),
  additionalProperties: (node: Node | boolean, show) => (node ? `Other keys may hold ${show(node)}.` : undefined),
  unevaluatedProperties: (node: Node | boolean, show) =>
    node ? `Other keys may hold ${show(node)}.` : "No other keys.",
  dependentRequired: (names: Record<string, string[]>) =>
    each(names, (key, others) => `With ${key}, also give ${others.join(", ")}.`),
  dependentSchemas: (nodes: Record<string, Node>, show) =>
    each(nodes, (key, node) => `With ${key}, must match ${show(node)}.`),
  allOf: (nodes: Node[], show) => `Must also match ${nodes.map(show).join(" and ")}.`,
  not: (node: Node, show) => `Must not match ${show(node)}.`,
  if: (condition: Node, show, node) =>
    `If it matches ${show(condition)}, it must match ${show(node["then"] ?? {})}${node["else"] ? `; otherwise ${show(node["else"])}` : ""}.`,
};

/** The words that begin each of the phrases that limit a value. */
const CONSTRAINT_START =
  /(?:^|\s)(?:Must (?:be|match|also|not) |One of: |Format: |(?:At least|At most|Greater than|Less than|A multiple of) -?\d|No (?:item may|other) |Items in order: |Other (?:items:|keys) |Each key is |Keys that match |With \S+, (?:also give|must match) |If it matches )/;

/** Returns the end of a description, from the first sentence that may be a keyword in words. */
export function constraintsInProse(description: unknown): string {
  if (typeof description !== "string") return "";
  const start = description.search(CONSTRAINT_START);
  return start < 0 ? "" : description.slice(start).trim();
}

/** One keyword of `node` as a sentence, for a dialect that lacks the keyword. */
export function phrase(node: Node, keyword: string, mention: Mention): string | undefined {
  if (!Object.hasOwn(phrases, keyword)) return undefined;
  const show = (inner: unknown): string => describeShape(inner === true ? {} : (inner as Node), mention);
  return phrases[keyword]!(node[keyword] as never, show, node);
}

const shownInShape = new Set(["enum", "prefixItems", "additionalProperties"]);

/**
 * A whole schema in a notation like TypeScript's, which models read well and which is far shorter than JSON Schema.
 * Descriptions appear word for word, in comments.
 */
export function describeShape(node: Node, mention: Mention): string {
  if (isNever(node)) return "never";
  const show = (inner: Node): string => describeShape(inner, mention);
  const parts = [
    node.$ref && mention(node.$ref),
    constantsOf(node)?.map(json).join(" | ") ??
      impliedTypes(node)
        .map((type) => shape(node, type, show))
        .join(" | "),
    node.anyOf?.map(show).join(" | "),
    node.oneOf?.map(show).join(" | "),
  ].filter(Boolean);
  const remarks = Object.keys(node).map((keyword) =>
    shownInShape.has(keyword) ? undefined : phrase(node, keyword, mention),
  );
  const comment = [node.description, ...remarks].filter(Boolean).join(" ");
  const body = parts.length > 1 ? `(${parts.join(") & (")})` : (parts[0] ?? "any");
  return comment ? `${body} /* ${comment} */` : body;
}

/** The types that a node names, or else the containers that its keywords are about. */
function impliedTypes(node: Node): string[] {
  if (node.type !== undefined) return typesOf(node);
  const roles = Object.keys(node).map((keyword) => keywords.get(keyword)?.role);
  return (["object", "array"] as const).filter((type) => roles.includes(type));
}

function shape(node: Node, type: string, show: (node: Node) => string): string {
  if (type === "array") {
    const list = `Array<${show(node.items ?? {})}>`;
    if (!node.prefixItems) return list;
    const more = node.prefixItems.length < (node.maxItems ?? Infinity) ? [`...${list}`] : [];
    return `[${[...node.prefixItems.map(show), ...more].join(", ")}]`;
  }
  if (type !== "object") return type;
  const { properties = {}, required = [], additionalProperties: others } = node;
  const needed = new Set(required);
  const fields = [
    ...Object.entries(properties).map(([key, value]) => `${json(key)}${needed.has(key) ? "" : "?"}: ${show(value)}`),
    ...required.filter((key) => !Object.hasOwn(properties, key)).map((key) => `${json(key)}: any`),
    ...(others ? [`[key]: ${show(others === true ? {} : others)}`] : []),
  ];
  return fields.length > 0 || others === false ? `{${fields.join(", ")}}` : "object";
}
