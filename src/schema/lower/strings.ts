import { omitUndefined } from "../../core/json.ts";
import type { Node } from "../node.ts";
import { typesOf } from "../tree.ts";
import { broaden } from "../values.ts";
import type { Context, Written } from "./context.ts";
import { withNotes } from "./merge.ts";
import { sketch } from "./prose.ts";

// The two ways in which a value that a dialect cannot describe travels as a string.

/** A string that holds the value as JSON, described by a sketch of the schema. */
export function asText(node: Node, context: Context): Written {
  const { title, description, ...rest } = node;
  const types = typesAdmitted(node, context, new Set());
  const shape = sketch(rest, context.mention);
  const note = `${(types?.includes("string") ?? true) ? "Plain text, or a" : "A"} JSON-encoded value: ${shape}`;
  const schema = withNotes({ type: "string", ...(title !== undefined && { title }), description }, note);
  return { schema, mapping: { kind: "text", types } };
}

/** The JSON types that a node's values can have; undefined if they can have any. */
export function typesAdmitted(node: Node, context: Context, seen: Set<string>): string[] | undefined {
  if (node.type !== undefined) return typesOf(node).map(broaden);
  if (node.$ref !== undefined) {
    if (seen.has(node.$ref)) return [];
    return seen.size > 100 ? undefined : typesAdmitted(context.definition(node.$ref), context, seen.add(node.$ref));
  }
  const members = node.anyOf?.map((member) => typesAdmitted(member, context, seen));
  return members?.every((types) => types !== undefined) ? [...new Set(members.flat())] : undefined;
}

/** An enum of non-empty strings, each the label of one of the node's constants. */
export function asChoice(node: Node, context: Context): Written {
  const members = node.anyOf ?? [node];
  const constants = members.flatMap((member) => member.enum!);
  const taken = new Set(constants);
  const values = new Map<string, unknown>();
  for (const constant of constants) {
    let label = constant as string;
    if (!isLabel(constant)) {
      label = JSON.stringify(constant);
      while (taken.has(label)) label = `(${label})`;
    }
    values.set(label, constant);
  }
  const { title, description, default: preset } = node;
  const inner = node.anyOf?.filter((member) => member.description).map((member) => sketch(member, context.mention));
  const fallback = [...values].find(([, constant]) => constant === preset)?.[0];
  const schema = omitUndefined({ type: "string", enum: [...values.keys()], title, description, default: fallback });
  return { schema: withNotes(schema, ...(inner ?? [])), mapping: { kind: "choice", values } };
}

export function isLabel(constant: unknown): boolean {
  return typeof constant === "string" && constant !== "";
}
