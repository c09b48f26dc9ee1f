import { createRequire } from "node:module";
import type { Ajv, Options, SchemaValidateFunction, ValidateFunction } from "ajv";
import { canonicalJson } from "../core/json.ts";
import type { Bundle } from "./bundle.ts";
import { correctFormats } from "./formats.ts";
import { constrains } from "./keywords.ts";
import { propertyOf, type Draft, type Node } from "./node.ts";
import { withShortLists } from "./wide.ts";

// Ajv takes longer to load than the rest of a server, and a project that uses only zod never needs it.
const require = createRequire(import.meta.url);

const options: Options = {
  strict: false,
  logger: false,
  // JSON.parse reads 1e999 as Infinity.
  strictNumbers: true,
  ownProperties: true,
  meta: false,
  validateSchema: false,
  // Without a tolerance, 0.07 is no multiple of 0.01.
  multipleOfPrecision: 9,
};

export type Compiler = (node: Node) => ValidateFunction;

/** What compiled code calls. */
export interface Hooks {
  /** Called for each reference that is followed. */
  readonly step: () => true;
  /** Makes the test for a pattern. */
  readonly testFor: (pattern: string) => (text: string) => boolean;
}

/** Gives a function that compiles any node of a bundle. */
export function createCompiler({ definitions }: Bundle, { step, testFor }: Hooks, own: Options): Compiler {
  // Ajv tells patterns apart by their `toString()`.
  const regExp = (pattern: string) => ({ test: testFor(pattern), toString: () => pattern });
  // Tidying the code that it writes takes time that grows faster than the schema, and V8 does the same.
  const code = { regExp: Object.assign(regExp, { code: "testFor" }), optimize: false };
  const ajv = new (require("ajv/dist/2020.js") as { default: typeof Ajv }).default({ ...options, ...own, code });
  (require("ajv-formats") as (ajv: Ajv, options: object) => void)(ajv, { keywords: false });
  correctFormats(ajv);
  ajv.addKeyword({ keyword: "$step", before: "$ref", schema: false, errors: false, validate: step });
  ajv
    .removeKeyword("uniqueItems")
    .addKeyword({ keyword: "uniqueItems", type: "array", schemaType: "boolean", validate: hasUniqueItems });
  for (const [ref, definition] of definitions) ajv.addSchema({ ...withShortLists(definition), $step: true }, ref);
  return (node) => ajv.compile(withShortLists(node));
}

/** Ajv's own compares each item with each other, which takes minutes for a message full of them. */
const hasUniqueItems: SchemaValidateFunction = (isAsked: boolean, items: unknown[]) => {
  if (!isAsked) return true;
  const places = new Map<string, number>();
  return items.every((item, index) => {
    const text = canonicalJson(item);
    const earlier = places.get(text);
    if (earlier === undefined) return places.set(text, index);
    const message = `must NOT have duplicate items (items ## ${earlier} and ${index} are identical)`;
    hasUniqueItems.errors = [{ keyword: "uniqueItems", params: {}, message }];
    return false;
  });
};

/** Finishes a node of a bundle that Ajv is to compile. */
export function forAjv(node: Draft): Node {
  // Ajv reads ids and anchors out of whatever an unknown keyword holds.
  for (const keyword of Object.keys(node)) if (!constrains(keyword)) delete node[keyword];
  // It also passes over a property named `__proto__`, but not over a pattern that matches the name.
  const proto = propertyOf(node, "__proto__");
  if (proto) node.patternProperties = { ...node.patternProperties, "^__proto__$": proto };
  return node;
}
