import { SetupError } from "../../core/errors.ts";
import type { JsonSchema } from "../../core/json.ts";
import { definitionName } from "../bundle.ts";
import { dialects, type Dialect } from "../dialects.ts";
import { isNever, type Node } from "../node.ts";
import { createContext, type Context, type Written } from "./context.ts";
import { flatten } from "./flatten.ts";
import { withNotes } from "./merge.ts";
import { writeObject } from "./objects.ts";
import { sketch } from "./prose.ts";
import { typesAdmitted } from "./strings.ts";
import { write } from "./write.ts";

/** Only clients read an output schema, and they take any pattern. */
const outputDialect: Dialect = { ...dialects.portable, patternFaults: undefined };

/** An input schema in a dialect, with the mapping between its arguments and the original's. */
export function planInput(schema: JsonSchema, dialect: Dialect): Written {
  const context = createContext(schema, dialect);
  const root = flatten(context.root, context);
  if (isNever(root)) throw new SetupError('No object fits the schema. Give its root "type": "object".');
  const written = writeObject(root, context, 0, write);
  return { schema: withDefinitions(written.schema, context), mapping: written.mapping };
}

/** An output schema in portable words. Results are not mapped, so it admits every value that the original does. */
export function planOutput(schema: JsonSchema): Node {
  const context = createContext(schema, outputDialect);
  // At depth 0 it would be written as arguments are, with its keys renamed and its conditions in prose.
  const written = withDefinitions(write(context.root, context, 1).schema, context);
  // Older clients insist on the type at the root, even when every member of a union has it.
  return typesAdmitted(context.root, context, new Set())?.join() === "object"
    ? { type: "object", ...written }
    : written;
}

/** Adds the definitions that the schema refers to, or names in a description. Each may bring in more. */
function withDefinitions(root: Node, context: Context): Node {
  if (context.linked.size + context.mentioned.size === 0) return root;
  const linked: [string, Node][] = [];
  for (const ref of context.linked)
    linked.push([definitionName(ref), write(context.definition(ref), context, 1).schema]);
  const mentioned: string[] = [];
  for (const ref of context.mentioned) {
    mentioned.push(`${definitionName(ref)} = ${sketch(context.definition(ref), context.mention)}`);
  }
  return withNotes(linked.length > 0 ? { ...root, $defs: Object.fromEntries(linked) } : root, mentioned.join("\n"));
}
