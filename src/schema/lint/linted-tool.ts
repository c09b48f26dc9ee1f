import { SetupError } from "../../core/errors.ts";
import { getOwn, isRecord, type JsonSchema } from "../../core/json.ts";
import { subschemas } from "../keywords.ts";
import { propertiesOf, requiredOf, resolverFor, typesOf, type Resolve } from "../tree.ts";
import { getOrCreate, sizeOf, type Path } from "../values.ts";

/** One schema within an input schema, as it was written. */
export interface SchemaLocation {
  /** The schema, or an empty object for a boolean schema. */
  readonly schema: JsonSchema;
  readonly path: Path;
  readonly boolean: boolean;
  /** The keyword that holds it; undefined at the root. */
  readonly under: string | undefined;
}

/** One entry of a tool list, ready for the rules. It may be malformed in any way. */
export interface LintedTool {
  /** The tool's name, or its position in the list if it has none. */
  readonly label: string;
  readonly name: string | undefined;
  readonly raw: unknown;
  readonly tooLarge: boolean;
  /** Every schema within the input schema, the root first. It is empty if the input schema cannot be walked. */
  readonly locations: readonly SchemaLocation[];
  readonly root: JsonSchema;
  readonly server: string;
  readonly resolve: Resolve;
  /** Returns the graph of references, which is built for the first rule that asks. */
  graph(followed: FollowedProperties): Graph;
}

/** The entries of an array of tools, one tool, a `tools/list` result or a JSON-RPC reply that carries one. */
export function toolsIn(input: unknown): readonly unknown[] {
  const result = getOwn(input, "result") ?? input;
  const list = getOwn(result, "tools") ?? result;
  if (Array.isArray(list)) return list;
  if (getOwn(input, "name") !== undefined || getOwn(input, "inputSchema") !== undefined) return [input];
  const failure = getOwn(getOwn(input, "error"), "message");
  if (typeof failure === "string")
    throw new SetupError(`This JSON-RPC reply holds no tools, only an error: ${failure}`);
  throw new SetupError(
    "Found no tools to lint. Give an array of tools, one tool ({ name, inputSchema }), a tools/list result or its JSON-RPC reply.",
  );
}

export function labelOf(raw: unknown, index: number): string {
  const name = getOwn(raw, "name");
  return typeof name === "string" && name !== "" ? name : `#${index}`;
}

export function toLintedTool(raw: unknown, index: number, server: string): LintedTool {
  const name = getOwn(raw, "name");
  const input = getOwn(raw, "inputSchema");
  const tooLarge = [input, getOwn(raw, "outputSchema")].some((schema) => sizeOf(schema) === Infinity);
  const locations: SchemaLocation[] =
    isRecord(input) && !tooLarge ? [{ schema: input, path: [], boolean: false, under: undefined }] : [];
  for (const { schema, path } of locations) {
    for (const [steps, child] of subschemas(schema)) {
      const boolean = typeof child === "boolean";
      locations.push({ schema: boolean ? {} : child, path: [...path, ...steps], boolean, under: String(steps[0]) });
    }
  }
  const root = locations[0]?.schema ?? {};
  const resolve = resolverFor(root);
  const graphs = new Map<FollowedProperties, Graph>();
  return {
    label: labelOf(raw, index),
    name: typeof name === "string" ? name : undefined,
    raw,
    tooLarge,
    locations,
    root,
    server,
    resolve,
    graph: (followed) => getOrCreate(graphs, followed, () => graphOf(locations, resolve, followed)),
  };
}

export function optionalOf(schema: JsonSchema): string[] {
  const required = new Set(requiredOf(schema));
  return Object.keys(propertiesOf(schema)).filter((key) => !required.has(key));
}

export function isObjectSchema(schema: JsonSchema): boolean {
  return typesOf(schema).includes("object") || (schema["type"] === undefined && "properties" in schema);
}

type FollowedProperties = "any" | "required";

/** The properties of a schema that show only when its references are followed. */
interface Graph {
  /** The schemas whose `$ref` closes a cycle. */
  readonly recursive: ReadonlySet<JsonSchema>;
  /** How many levels of objects and arrays nest, without following a cycle. */
  readonly depth: number;
}

const descending = new Set(["properties", "patternProperties", "additionalProperties", "items", "prefixItems"]);

/** Takes all of a document's schemas, the root first. It does not recurse, since references can chain endlessly. */
function graphOf(locations: readonly SchemaLocation[], resolve: Resolve, followed: FollowedProperties): Graph {
  const recursive = new Set<JsonSchema>();
  /** A schema's depth is undefined while the schema is on the stack. */
  const depths = new Map<JsonSchema, number | undefined>();
  const stack: { schema: JsonSchema; edges: Edge[]; next: number }[] = [];
  const enter = (schema: JsonSchema): void => {
    depths.set(schema, undefined);
    stack.push({ schema, edges: edgesOf(schema, resolve, followed), next: 0 });
  };
  for (const { schema: start } of locations) {
    if (!depths.has(start)) enter(start);
    for (let top = stack.at(-1); top; top = stack.at(-1)) {
      const edge = top.edges[top.next++];
      if (!edge) {
        const depth = top.edges.reduce((most, { to, levels }) => Math.max(most, levels + (depths.get(to) ?? 0)), 0);
        depths.set(stack.pop()!.schema, depth);
      } else if (!depths.has(edge.to)) enter(edge.to);
      else if (depths.get(edge.to) === undefined) {
        recursive.add(stack.findLast(({ edges, next }) => edges[next - 1]!.isRef)!.schema);
      }
    }
  }
  return { recursive, depth: (locations[0] && depths.get(locations[0].schema)) ?? 0 };
}

interface Edge {
  readonly to: JsonSchema;
  readonly levels: number;
  readonly isRef: boolean;
}

function edgesOf(schema: JsonSchema, resolve: Resolve, followed: FollowedProperties): Edge[] {
  const required = followed === "required" ? new Set(requiredOf(schema)) : undefined;
  const edges: Edge[] = [];
  for (const [[keyword, key], to] of subschemas(schema)) {
    if (!isRecord(to) || keyword === "$defs" || keyword === "definitions") continue;
    if (keyword === "properties" && required?.has(key) === false) continue;
    edges.push({ to, levels: descending.has(String(keyword)) ? 1 : 0, isRef: false });
  }
  const target = typeof schema["$ref"] === "string" ? resolve(schema["$ref"]) : undefined;
  return isRecord(target) ? [...edges, { to: target, levels: 0, isRef: true }] : edges;
}
