import { propertyOf, type Node } from "../node.ts";
import { carry } from "./carry.ts";
import type { Context, Write, Written } from "./context.ts";
import type { Mapping } from "./mapping.ts";
import { disjoint, merge, withNotes } from "./merge.ts";
import { asChoice, asText, isLabel } from "./strings.ts";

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
  const isMapped = members.some((member) => member.mapping);
  const isAmbiguous = (rivals: readonly Written[]): boolean =>
    rivals.some((a) => a.mapping && rivals.some((b) => a !== b && confusable(a.schema, b.schema)));
  if (isMapped && byTag(members).some(isAmbiguous)) return asText(node, context);
  const mapping: Mapping | undefined = isMapped ? { kind: "union", members } : undefined;
  return carry({ ...node, anyOf: members.map(({ schema }) => schema) }, context, mapping);
}

/** Groups the members such that those of different groups are told apart by a tag, and need not be compared. */
function byTag(members: readonly Written[]): (readonly Written[])[] {
  const objects = members.filter(({ schema }) => schema.type === "object");
  const isTag = (key: string): boolean =>
    objects.every(({ schema }) => propertyOf(schema, key)?.enum?.every(isLabel) && schema.required?.includes(key));
  const tag = objects[0]?.schema.required?.find(isTag);
  if (tag === undefined) return [members];
  const groups = new Map<unknown, Written[]>();
  for (const member of objects) {
    for (const label of propertyOf(member.schema, tag)!.enum!)
      if (!groups.get(label)?.push(member)) groups.set(label, [member]);
  }
  return [members.filter(({ schema }) => schema.type !== "object"), ...groups.values()];
}

/** Whether a value written for one member could be taken for the other's, and so be mapped back wrongly. */
function confusable(a: Node, b: Node): boolean {
  if (a.type !== b.type) return false;
  // A model sends only the keys that it is shown, even where the dialect cannot say so.
  return a.type !== "object" || !disjoint({ ...a, additionalProperties: false }, { ...b, additionalProperties: false });
}
