// The validator for hosts that allow code generation.
import { createRequire } from "node:module";
import type { Ajv, Options, SchemaValidateFunction } from "ajv";
import { mapValues, propertyOf, type MutableNode, type Node } from "../schema/bundle.ts";
import { createInterpreter } from "../schema/interpreter.ts";
import { keywords, subschemas } from "../schema/keywords.ts";
import {
  correctedFormats,
  describeDuplicate,
  MULTIPLE_OF_DIGITS,
  type CompilerOptions,
  type Validate,
  type Validator,
} from "../schema/validator.ts";

const require = createRequire(import.meta.url);

const OPTIONS: Options = {
  strict: false,
  logger: false,
  // JSON.parse reads 1e999 as Infinity.
  strictNumbers: true,
  ownProperties: true,
  meta: false,
  validateSchema: false,
  multipleOfPrecision: MULTIPLE_OF_DIGITS,
};

/** Ajv is loaded on first use. It takes longer to load than the rest of a server, and zod schemas rarely need it. */
export const ajvValidator: Validator = {
  createCompiler(options) {
    let ajv: Ajv | undefined;
    let interpret: ((node: Node) => Validate) | undefined;
    const hasMisjudgedDefinition = [...options.definitions.values()].some(isMisjudged);
    return (node) => {
      if (hasMisjudgedDefinition || isMisjudged(node)) {
        const { fullFormats } = require("#ajv/formats") as { fullFormats: Record<string, unknown> };
        interpret ??= createInterpreter(fullFormats).createCompiler(options);
        return interpret(node);
      }
      // Each bundle gets its own Ajv, so that ids cannot clash and nothing is retained.
      ajv ??= createAjv(options);
      const validate = ajv.compile(adapt(node));
      return (value) => (validate(value) ? undefined : validate.errors!);
    };
  },
};

/** Ajv gives wrong verdicts for these beside a union or inside a list, so a schema that has one is interpreted. */
const MISJUDGED_KEYWORDS = ["contains", "unevaluatedItems", "unevaluatedProperties"];

const misjudged = new WeakMap<Node, boolean>();

function isMisjudged(node: Node): boolean {
  if (!misjudged.has(node)) {
    const isBelow = subschemas(node).some(([, child]) => typeof child === "object" && isMisjudged(child));
    misjudged.set(node, isBelow || MISJUDGED_KEYWORDS.some((keyword) => keyword in node));
  }
  return misjudged.get(node)!;
}

function createAjv({ definitions, validateFormats, allErrors, step, testFor }: CompilerOptions): Ajv {
  // Ajv tells patterns apart by their `toString()`.
  const regExp = (pattern: string) => ({ test: testFor(pattern), toString: () => pattern });
  // Ajv's optimizer takes time that grows faster than the schema, and V8 does the same work anyway.
  const code = { regExp: Object.assign(regExp, { code: "testFor" }), optimize: false };
  const { default: Ajv2020 } = require("#ajv/2020") as { default: typeof Ajv };
  const ajv = new Ajv2020({ ...OPTIONS, validateFormats, allErrors, code });
  addFormats(ajv);
  const countStep = (): true => {
    step();
    return true;
  };
  ajv.addKeyword({ keyword: "$step", before: "$ref", schema: false, errors: false, validate: countStep });
  ajv.removeKeyword("uniqueItems");
  ajv.addKeyword({ keyword: "uniqueItems", type: "array", schemaType: "boolean", validate: hasUniqueItems });
  for (const [ref, definition] of definitions) ajv.addSchema({ ...adapt(definition), $step: true }, ref);
  return ajv;
}

/** Adds the checks of ajv-formats, and replaces the two that are wrong or slow. */
function addFormats(ajv: Ajv): void {
  (require("#ajv/plugin") as (ajv: Ajv, options: object) => void)(ajv, { keywords: false });
  for (const [name, test] of Object.entries(correctedFormats(ajv.formats["url"] as RegExp))) ajv.addFormat(name, test);
}

/** Ajv's own `uniqueItems` compares each item with every other, which takes minutes for a message full of them. */
const hasUniqueItems: SchemaValidateFunction = (isRequired: boolean, items: unknown[]) => {
  const message = isRequired ? describeDuplicate(items) : undefined;
  if (message !== undefined) hasUniqueItems.errors = [{ keyword: "uniqueItems", params: {}, message }];
  return message === undefined;
};

const GROUP_SIZE = 100;

/** Ajv caches its code by the schema object, so the same node must always be adapted to the same object. */
const adapted = new WeakMap<Node, Node>();

/** Returns a node that accepts the same values, in a form that Ajv compiles correctly. */
function adapt(node: Node): Node {
  let result = adapted.get(node);
  if (!result) {
    result = splitLongLists(withProtoPattern(adaptChildren(node)));
    adapted.set(node, result);
  }
  return result;
}

/** Ajv skips a property named `__proto__`, but not a pattern that matches the name. */
function withProtoPattern(node: Node): Node {
  const proto = propertyOf(node, "__proto__");
  return proto ? { ...node, patternProperties: { ...node.patternProperties, "^__proto__$": proto } } : node;
}

function adaptChildren(node: Node): Node {
  return mapValues(node, (value, keyword) => {
    const holds = keywords.get(keyword)?.holds;
    if (holds === undefined || typeof value === "boolean") return value;
    if (holds === "list") return (value as Node[]).map(adapt);
    return holds === "map" ? mapValues(value as Record<string, Node>, adapt) : adapt(value as Node);
  });
}

/**
 * Ajv nests the code for each member of a keyword inside the code for the member before it. With a few thousand
 * properties or alternatives that overflows the stack, so long lists are split into groups.
 */
function splitLongLists(source: Node): Node {
  const node: MutableNode = { ...source };
  const added: Node[] = [];
  for (const keyword of ["properties", "dependentSchemas", "dependentRequired"]) {
    const entries = Object.entries(node[keyword] ?? {});
    if (entries.length <= GROUP_SIZE) continue;
    for (const part of groupsOf(entries)) added.push({ [keyword]: Object.fromEntries(part) });
    delete node[keyword];
  }
  // `additionalProperties` reads the names beside it. Ajv writes no code for an empty schema.
  if (source.properties) node.properties ??= mapValues(source.properties, () => ({}));

  if (node.anyOf && node.anyOf.length > GROUP_SIZE) node.anyOf = grouped("anyOf", node.anyOf);
  if (node.oneOf && node.oneOf.length > GROUP_SIZE) {
    // Exactly one member fits if exactly one group has any that fit, and some group has exactly one.
    added.push({ anyOf: grouped("oneOf", node.oneOf) });
    node.oneOf = grouped("anyOf", node.oneOf);
  }
  const all = [...(node.allOf ?? []), ...added];
  if (all.length > 0) node.allOf = all.length > GROUP_SIZE ? grouped("allOf", all) : all;
  return node;
}

function grouped(keyword: "allOf" | "anyOf" | "oneOf", members: readonly Node[]): Node[] {
  return groupsOf(members).map((part) => ({ [keyword]: part }));
}

function groupsOf<T>(items: readonly T[]): T[][] {
  const size = Math.max(GROUP_SIZE, Math.ceil(Math.sqrt(items.length)));
  return Array.from({ length: Math.ceil(items.length / size) }, (_, i) => items.slice(i * size, (i + 1) * size));
}
