import { SetupError } from "../../core/errors.ts";
import { isRecord, getOwn, type JsonSchema } from "../../core/json.ts";
import { subschemas } from "../keywords.ts";
import type { Path } from "../path.ts";
import { resolverFor, type Resolve } from "../references.ts";
import { sizeOf } from "../size.ts";
import { propertiesOf, requiredOf, typesOf } from "../tree.ts";
import { graphOf, type Graph, type Through } from "./graph.ts";

/** One schema within an input schema, as it was written. */
export interface Place {
  /** Empty for a boolean schema. */
  readonly schema: JsonSchema;
  readonly path: Path;
  readonly boolean: boolean;
  /** The keyword that holds it; undefined at the root. */
  readonly under: string | undefined;
}

/** One entry of a tool list, ready for the rules. It may be malformed in any way. */
export interface Subject {
  /** Its name, or its position if it has none. */
  readonly label: string;
  readonly name: string | undefined;
  readonly raw: unknown;
  readonly tooLarge: boolean;
  /** The root first. Empty if there is no input schema that can be walked. */
  readonly places: readonly Place[];
  readonly root: JsonSchema;
  readonly server: string;
  readonly resolve: Resolve;
  /** It is worked out once, for the first rule that asks. */
  graph(through: Through): Graph;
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

export function subjectOf(raw: unknown, index: number, server: string): Subject {
  const [name, input] = [getOwn(raw, "name"), getOwn(raw, "inputSchema")];
  const tooLarge = [input, getOwn(raw, "outputSchema")].some((schema) => sizeOf(schema) === Infinity);
  const places: Place[] =
    isRecord(input) && !tooLarge ? [{ schema: input, path: [], boolean: false, under: undefined }] : [];
  for (const { schema, path } of places) {
    for (const [steps, child] of subschemas(schema)) {
      const boolean = typeof child === "boolean";
      places.push({ schema: boolean ? {} : child, path: [...path, ...steps], boolean, under: String(steps[0]) });
    }
  }
  const root = places[0]?.schema ?? {};
  const resolve = resolverFor(root);
  const graphs: Partial<Record<Through, Graph>> = {};
  return {
    label: labelOf(raw, index),
    name: typeof name === "string" ? name : undefined,
    raw,
    tooLarge,
    places,
    root,
    server,
    resolve,
    graph: (through) =>
      (graphs[through] ??= graphOf(
        places.map(({ schema }) => schema),
        resolve,
        through,
      )),
  };
}

export function optionalOf(schema: JsonSchema): string[] {
  const required = new Set(requiredOf(schema));
  return Object.keys(propertiesOf(schema)).filter((key) => !required.has(key));
}

export function isObjectSchema(schema: JsonSchema): boolean {
  return typesOf(schema).includes("object") || (schema["type"] === undefined && "properties" in schema);
}
