import type { Node } from "../node.ts";
import { carry } from "./carry.ts";
import type { Context, Write, Written } from "./context.ts";
import type { Mapping } from "./mapping.ts";
import { disjoint, merge, withNotes } from "./merge.ts";
import { asChoice, asText } from "./strings.ts";

export function writeUnion(node: Node, context: Context, depth: number, write: Write): Written {
  const { anyOf, ...annotations } = node;
  if (context.dialect.openApi) {
    const nulls = anyOf!.filter(({ type }) => type === "null");
    const others = anyOf!.filter(({ type }) => type !== "null");
    if (others.length === 0) return asText(node, context);
    if (nulls.length > 0) {
      const rest = others.length === 1 ? merge(annotations, others[0]!) : { ...annotations, anyOf: others };
      const { schema, mapping } = write(rest, context, depth);
      const notes = nulls.map(({ description }) => description && `null: ${description}`);
      return { schema: withNotes({ ...schema, nullable: true }, ...notes), mapping };
    }
    if (others.every((member) => member.enum) && others.some(({ type }) => type !== "string"))
      return asChoice(node, context);
  }
  const members = anyOf!.map((member) => write(member, context, depth));
  const mapped = members.filter((member) => member.mapping);
  if (mapped.some((a) => members.some((b) => a !== b && confusable(a.schema, b.schema)))) return asText(node, context);
  const mapping: Mapping | undefined = mapped.length > 0 ? { kind: "union", members } : undefined;
  return carry({ ...node, anyOf: members.map(({ schema }) => schema) }, context, mapping);
}

/** Whether a value written for one member could be taken for the other's, and so be mapped back wrongly. */
function confusable(a: Node, b: Node): boolean {
  if (a.type !== b.type) return false;
  // A model sends only the keys that it is shown, even where the dialect cannot say so.
  return a.type !== "object" || !disjoint({ ...a, additionalProperties: false }, { ...b, additionalProperties: false });
}
