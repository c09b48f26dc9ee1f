import { isRecord, type JsonSchema } from "../../core/json.ts";
import { subschemas } from "../keywords.ts";
import type { Resolve } from "../references.ts";
import { requiredOf } from "../tree.ts";

/** Which properties are followed. */
export type Through = "any" | "required";

/** What only shows when references are followed. */
export interface Graph {
  /** The schemas whose `$ref` closes a cycle. */
  readonly recursive: ReadonlySet<JsonSchema>;
  /** Levels of objects and arrays, going round no cycle. */
  readonly depth: number;
}

const descending = new Set(["properties", "patternProperties", "additionalProperties", "items", "prefixItems"]);

/** `schemas` are all that a document has, its root first. The search has a stack of its own, since a chain of references can be any length. */
export function graphOf(schemas: readonly JsonSchema[], resolve: Resolve, through: Through): Graph {
  const recursive = new Set<JsonSchema>();
  /** Undefined while a schema is on the stack. */
  const depths = new Map<JsonSchema, number | undefined>();
  const stack: { schema: JsonSchema; edges: Edge[]; next: number }[] = [];
  const enter = (schema: JsonSchema): void => {
    depths.set(schema, undefined);
    stack.push({ schema, edges: edgesOf(schema, resolve, through), next: 0 });
  };
  for (const start of schemas) {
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
  return { recursive, depth: depths.get(schemas[0]!) ?? 0 };
}

interface Edge {
  readonly to: JsonSchema;
  readonly levels: number;
  readonly isRef: boolean;
}

function edgesOf(schema: JsonSchema, resolve: Resolve, through: Through): Edge[] {
  const required = through === "required" ? new Set(requiredOf(schema)) : undefined;
  const edges: Edge[] = [];
  for (const [[keyword, key], to] of subschemas(schema)) {
    if (!isRecord(to) || keyword === "$defs" || keyword === "definitions") continue;
    if (keyword === "properties" && required?.has(key) === false) continue;
    edges.push({ to, levels: descending.has(String(keyword)) ? 1 : 0, isRef: false });
  }
  const target = typeof schema["$ref"] === "string" ? resolve(schema["$ref"]) : undefined;
  return isRecord(target) ? [...edges, { to: target, levels: 0, isRef: true }] : edges;
}
