import { isRecord, type JsonSchema } from "../../core/json.ts";
import { subschemas } from "../keywords.ts";
import { resolveRef } from "../tree.ts";
import { requiredOf, type Subject } from "./subject.ts";

/** What only shows when references are followed. */
export interface Graph {
  /** The schemas whose `$ref` closes a cycle. */
  readonly recursive: ReadonlySet<JsonSchema>;
  /** Levels of objects and arrays, going round no cycle. */
  readonly depth: number;
}

const descending = new Set(["properties", "patternProperties", "additionalProperties", "items", "prefixItems"]);

/** Searches depth first with a stack of its own, since a chain of references can be any length. */
export function graphOf({ root, places }: Subject, through: "any" | "required" = "any"): Graph {
  const recursive = new Set<JsonSchema>();
  /** Undefined while a schema is on the stack. */
  const depths = new Map<JsonSchema, number | undefined>();
  const stack: { schema: JsonSchema; edges: Edge[]; next: number }[] = [];
  const enter = (schema: JsonSchema): void => {
    depths.set(schema, undefined);
    stack.push({ schema, edges: edgesOf(root, schema, through), next: 0 });
  };
  for (const { schema: start } of places) {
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
  return { recursive, depth: depths.get(root) ?? 0 };
}

interface Edge {
  readonly to: JsonSchema;
  readonly levels: number;
  readonly isRef: boolean;
}

function edgesOf(root: JsonSchema, schema: JsonSchema, through: "any" | "required"): Edge[] {
  const edges: Edge[] = [];
  for (const [[keyword, key], to] of subschemas(schema)) {
    if (!isRecord(to) || keyword === "$defs" || keyword === "definitions") continue;
    if (through === "required" && keyword === "properties" && !requiredOf(schema).includes(key)) continue;
    edges.push({ to, levels: descending.has(String(keyword)) ? 1 : 0, isRef: false });
  }
  const target = typeof schema["$ref"] === "string" ? resolveRef(root, schema["$ref"]) : undefined;
  return isRecord(target) ? [...edges, { to: target, levels: 0, isRef: true }] : edges;
}
