// A library runs its patterns on JavaScript's own engine, where one sentence can take hours. This file stops that.
import type { StandardSchema } from "../core/infer.ts";
import type { JsonSchema } from "../core/json.ts";
import { bundle } from "./bundle.ts";
import { checkerFor } from "./checker.ts";
import { isZod, type Side } from "./convert.ts";
import { patternsIn, syntaxFault, toRegExp } from "./patterns/json-schema.ts";
import { hasOverlongHost, LinearRegExp, mayBacktrack } from "./patterns/matcher.ts";
import type { Validator } from "./validator.ts";
import { checkedCopy } from "./zod/checked-copy.ts";

export type LibraryCheck = Pick<StandardSchema["~standard"], "validate">;

interface ValibotAction {
  readonly type: string;
  requirement?: unknown;
}

const guardedActions = new WeakSet<ValibotAction>();

/** The validator to run for a library's schema, whose JSON Schema is `json`. */
export function guardedCheck(schema: StandardSchema, json: JsonSchema, side: Side, validator: Validator): LibraryCheck {
  if (isZod(schema)) return checkedCopy(schema, side === "input")["~standard"];
  const api = schema["~standard"];
  if (api.vendor === "valibot") {
    // The converter's hook is the only way to the actions of a schema that has been wrapped for it.
    const options = { target: "draft-2020-12", libraryOptions: { overrideAction: guardValibotAction } };
    api.jsonSchema![side](options);
    return api;
  }
  return side === "input" ? withPatternsFirst(api, json, validator) : api;
}

function guardValibotAction({ valibotAction: action }: { valibotAction: ValibotAction }): undefined {
  if (guardedActions.has(action)) return;
  guardedActions.add(action);
  const { type, requirement } = action;
  if (requirement instanceof RegExp) action.requirement = new LinearRegExp(requirement);
  if (type === "url" && typeof requirement === "function") {
    action.requirement = (url: string): unknown => !hasOverlongHost(url) && requirement(url);
  }
}

/** Another library's patterns are out of reach, so a value that breaks a listed one is refused before they run. */
function withPatternsFirst(api: LibraryCheck, json: JsonSchema, validator: Validator): LibraryCheck {
  const readable = [...patternsIn(bundle(json))].filter((pattern) => syntaxFault(pattern) === undefined);
  if (!readable.some((pattern) => mayBacktrack(toRegExp(pattern)))) return api;
  return {
    validate(value) {
      const issues = listedIssues(validator, json, value);
      return issues.some(({ message }) => message.startsWith("must match pattern")) ? { issues } : api.validate(value);
    },
  };
}

function listedIssues(
  validator: Validator,
  json: JsonSchema,
  value: unknown,
): { message: string; path: readonly PropertyKey[] }[] {
  try {
    return checkerFor(validator, json).issues(value);
  } catch {
    // The library is left to judge a schema that cannot be compiled.
    return [];
  }
}
