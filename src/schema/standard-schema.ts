import { z } from "zod";
import { messageOf, SetupError } from "../core/errors.ts";
import type { Schema, StandardSchema } from "../core/infer.ts";
import { isRecord, type JsonSchema } from "../core/json.ts";
import { bundle } from "./bundle.ts";
import { issuesIfCheckable } from "./checker.ts";
import { keywords } from "./keywords.ts";
import { assertPlain, cannotDescribe, isStandard, libraryOf, notAField } from "./libraries.ts";
import { patternsIn, syntaxFault, toRegExp } from "./patterns/json-schema.ts";
import { hasOverlongHost, LinearRegExp, mayBacktrack } from "./patterns/matcher.ts";
import type { Validator } from "./validator.ts";
import { zodCheck, type LibraryCheck } from "./zod/guarded-copy.ts";
import { listZod, type ZodVisitor } from "./zod/listing.ts";

/** Whether a schema describes a value before its defaults and transforms are applied, or after. */
export type Side = "input" | "output";

function isZod(value: unknown): value is z.ZodType {
  return isStandard(value) && "_zod" in value;
}

/** Tells JSON Schema from a shape with a mistake in it, which as JSON Schema would accept anything. */
function isJsonSchema(fields: readonly (readonly [string, unknown])[]): boolean {
  if (fields.some(([name, value]) => name === "type" && (typeof value === "string" || Array.isArray(value)))) {
    return true;
  }
  // With no type, `{ items: …, name: … }` is a list of fields, of which one happens to be named like a keyword.
  const isField = ([name, value]: readonly [string, unknown]): boolean => {
    const keyword = keywords.get(name);
    if (libraryOf(value) !== undefined || typeof value === "function") return true;
    if (keyword) return isRecord(value) && !keyword.accepts(value);
    return isRecord(value) && typeof value["type"] === "string" && !name.startsWith("x-");
  };
  const constraining =
    /^(\$\w+|\w*[pP]roperties|\w+Of|not|if|enum|const|items|required|pattern|(min|max)(imum|Length|Items))$/;
  return !fields.some(isField) && fields.some(([name]) => constraining.test(name));
}

/** The schema as a Standard Schema, with a shape made into an object; undefined if it is plain JSON Schema. */
export function toStandard(schema: Schema): StandardSchema | undefined {
  // Zod's own JSON Schema output carries a hidden `~standard`, and is a Standard Schema like any other.
  if (isStandard(schema)) return schema;
  assertPlain(schema);
  const fields = Object.entries(schema);
  const hasZodFields = fields.some(([name, field]) => isZod(field) && !keywords.has(name));
  if (libraryOf(schema) === "TypeBox" || (!hasZodFields && isJsonSchema(fields))) return undefined;
  for (const [name, field] of fields) if (!isZod(field)) throw notAField(name, field);
  return z.object(schema as z.ZodRawShape);
}

/** The JSON Schema of what `schema` accepts, or of what it gives. */
export function toJsonSchema(schema: StandardSchema, side: Side, observe?: ZodVisitor): JsonSchema {
  if (isZod(schema)) return listZod(schema, side === "input", observe);
  const library = libraryOf(schema) ?? "zod 4";
  const { jsonSchema } = schema["~standard"];
  if (!jsonSchema) throw cannotDescribe(library);
  try {
    return jsonSchema[side]({ target: "draft-2020-12" });
  } catch (cause) {
    const fix = "Use only the parts that its converter supports.";
    const reason = messageOf(cause).replace(/\.?$/, ".");
    throw new SetupError(`This ${library} schema cannot be written as JSON Schema: ${reason} ${fix}`, { cause });
  }
}

interface ValibotAction {
  readonly type: string;
  requirement?: unknown;
}

const guardedActions = new WeakSet<ValibotAction>();

/**
 * Returns the check to run for a library's schema, whose JSON Schema is `json`. Libraries run patterns on JavaScript's
 * own engine, where one sentence can take hours, so this check guards each pattern.
 */
export function guardedCheck(schema: StandardSchema, json: JsonSchema, side: Side, validator: Validator): LibraryCheck {
  if (isZod(schema)) return zodCheck(schema, side === "input");
  const api = schema["~standard"];
  const check: LibraryCheck = (value) => api.validate(value);
  if (api.vendor === "valibot") {
    // The converter's hook is the only way to the actions of a schema that has been wrapped for it.
    const options = { target: "draft-2020-12", libraryOptions: { overrideAction: guardValibotAction } };
    api.jsonSchema![side](options);
    return check;
  }
  return side === "input" ? withPatternsFirst(check, json, validator) : check;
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
function withPatternsFirst(check: LibraryCheck, json: JsonSchema, validator: Validator): LibraryCheck {
  const readable = [...patternsIn(bundle(json))].filter((pattern) => syntaxFault(pattern) === undefined);
  if (!readable.some((pattern) => mayBacktrack(toRegExp(pattern)))) return check;
  return (value) => {
    const issues = issuesIfCheckable(validator, json, value);
    return issues.some(({ message }) => message.startsWith("must match pattern")) ? { issues } : check(value);
  };
}
