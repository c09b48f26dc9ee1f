import { SetupError } from "../../core/errors.ts";
import type { JsonSchema } from "../../core/json.ts";
import { bundle, definitionName } from "../bundle.ts";
import { charactersOf, type Dialect } from "../dialects.ts";
import type { Node } from "../node.ts";
import type { Mapping } from "./mapping.ts";
import type { Mention } from "./prose.ts";
import { simplify, type Simplified } from "./simplify.ts";

/** A node in a dialect's words, and the way back for values, unless they keep their form. */
export interface Written {
  readonly schema: Node;
  readonly mapping?: Mapping | undefined;
}

/** Writes a child. `depth` counts the objects and arrays around it. */
export type Write = (node: Node, context: Context, depth: number) => Written;

/** The state of lowering one schema. */
export interface Context extends Simplified {
  readonly dialect: Dialect;
  /** The definitions that descriptions name. */
  readonly mentioned: ReadonlySet<string>;
  readonly mention: Mention;
  /** The definitions that stay as `$ref`. */
  readonly linked: Set<string>;
  /** Counts work that nesting can multiply, and throws when there has been too much. */
  step(cost?: number): void;
  /** Takes names or constants from the dialect's budget. Takes nothing, and says so, if they do not fit. */
  spend(kind: "properties" | "enumValues", values: readonly unknown[]): boolean;
}

export function createContext(schema: JsonSchema, dialect: Dialect): Context {
  const mentioned = new Set<string>();
  const spent = { properties: 0, enumValues: 0, characters: 0 };
  let steps = 0;
  return {
    ...simplify(bundle(schema)),
    dialect,
    mentioned,
    linked: new Set(),
    mention(ref) {
      mentioned.add(ref);
      return definitionName(ref);
    },
    step(cost = 1) {
      steps += cost;
      if (steps > 50_000) throw new SetupError("The schema expands too far. Nest its unions and tuples less deeply.");
    },
    spend(kind, values) {
      const { budget } = dialect;
      if (!budget) return true;
      const characters = charactersOf(values);
      const long = values.length > budget.longEnum.values && characters > budget.longEnum.characters;
      if (kind === "enumValues" && long) return false;
      if (spent[kind] + values.length > budget[kind] || spent.characters + characters > budget.characters) return false;
      spent[kind] += values.length;
      spent.characters += characters;
      return true;
    },
  };
}
