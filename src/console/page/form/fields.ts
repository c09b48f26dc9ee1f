// A form is a tree of fields, which is built from a schema and from what was typed. The page shows that tree and sends
// its value, so nothing is sent that is not shown.
import { getOwn, isRecord, omitUndefined, type JsonSchema } from "../../../core/json.ts";
import { isNumeralText, parseExact, repeatsKey, stringifyExact } from "../../../core/numerals.ts";
import { propertiesOf, requiredOf, resolverFor, type Resolve } from "../../../schema/tree.ts";
import { sameJson, typeOf } from "../../../schema/values.ts";
import { controlsFor, JSON_CONTROL, tagOf, type Control } from "./controls.ts";

/**
 * What a person has entered for one value. Each kind of control has its own members, so what was typed for another type,
 * variant or version of the schema is kept, but is neither shown nor sent.
 */
export interface Typed {
  /** The label of the chosen control. */
  readonly control?: string | undefined;
  readonly text?: string | undefined;
  readonly number?: string | undefined;
  readonly json?: string | undefined;
  /** The chosen value, as JSON. */
  readonly choice?: string | undefined;
  readonly choices?: readonly string[] | undefined;
  readonly items?: readonly Typed[] | undefined;
  /** Whether an object is filled in. */
  readonly isOpen?: boolean | undefined;
  readonly fields?: Readonly<Record<string, Typed>> | undefined;
  /** The keys that came from JSON or from a call, although the schema lacks them. */
  readonly undeclared?: readonly string[] | undefined;
}

export interface Field {
  readonly typed: Typed;
  readonly controls: readonly Control[];
  readonly control: Control;
  /** The field's title, description and default. */
  readonly about: JsonSchema;
  /** The value to send. It is undefined if the field is left out. */
  readonly value: unknown;
  readonly items?: readonly Field[] | undefined;
  readonly members?: readonly Member[] | undefined;
}

export interface Member {
  readonly name: string;
  readonly presence: "required" | "optional" | "not in the schema";
  readonly field: Field;
}

type Content = Pick<Field, "value" | "items" | "members">;
type Context = { readonly resolve: Resolve; readonly isRoot?: boolean };

export function buildForm(schema: JsonSchema, typed: Typed): Field {
  return buildField(schema, { ...typed, isOpen: true }, { resolve: resolverFor(schema), isRoot: true });
}

function buildField(schema: unknown, typed: Typed, { resolve, isRoot }: Context, opensByDefault = false): Field {
  const controls = controlsFor(schema, resolve, isRoot);
  if (typed.control === JSON_CONTROL.label && !controls.some(({ kind }) => kind === "json"))
    controls.push(JSON_CONTROL);
  const control = controls.find(({ label }) => label === typed.control) ?? controls[0]!;
  const about = { ...controls[0]!.schema, ...(isRecord(schema) && schema) };
  const isOpen = typed.isOpen ?? opensByDefault;
  return { typed, controls, control, about, ...contentOf(control, typed, resolve, isOpen) };
}

function contentOf(control: Control, typed: Typed, resolve: Resolve, isOpen: boolean): Content {
  switch (control.kind) {
    case "null":
      return { value: null };
    case "text":
      return { value: typed.text };
    case "number":
      return { value: readNumber(typed.number ?? "") };
    case "json":
      return { value: readJson(typed.json ?? "").value };
    case "choice":
      return {
        value: control.choices.some(({ json }) => json === typed.choice) ? parseExact(typed.choice!) : undefined,
      };
    case "choices":
      return {
        value: typed.choices?.filter((pick) => control.choices.some(({ json }) => json === pick)).map(parseExact),
      };
    case "list": {
      const items = typed.items?.map((item) => buildField(control.schema["items"], item, { resolve }, true));
      return { items, value: items?.map(({ value }) => value).filter((value) => value !== undefined) };
    }
    case "object":
      return isOpen ? objectOf(control.schema, typed, resolve) : { value: undefined };
    case "variants": {
      const { tag, variants } = control;
      const variant = variants.find((one) => stringifyExact(tagOf(one, tag)) === typedFor(typed, tag).choice);
      return variant ? objectOf(variant, typed, resolve) : { value: undefined };
    }
  }
}

function objectOf(schema: JsonSchema, typed: Typed, resolve: Resolve): Content {
  const properties = propertiesOf(schema);
  const names = new Set([...Object.keys(properties), ...(typed.undeclared ?? [])]);
  const members = [...names].map((name): Member => {
    const property = getOwn(properties, name);
    const isRequired = requiredOf(schema).includes(name);
    // An optional or referenced object opens only on request, since a recursive schema would otherwise never end.
    const isInline = getOwn(property, "properties") !== undefined;
    return {
      name,
      presence: property === undefined ? "not in the schema" : isRequired ? "required" : "optional",
      field: buildField(property, typedFor(typed, name), { resolve }, isRequired && isInline),
    };
  });
  const given = members.filter(({ field }) => field.value !== undefined);
  return { members, value: Object.fromEntries(given.map(({ name, field }) => [name, field.value])) };
}

export function typedFor({ fields }: Typed, name: string): Typed {
  return getOwn(fields, name) ?? {};
}

/** Returns what has to be typed for a form to have `value`. A part that fits no control is typed as JSON. */
export function typeIn(schema: JsonSchema, value: unknown): Typed {
  return typeValue(schema, value, { resolve: resolverFor(schema), isRoot: true });
}

function typeValue(schema: unknown, value: unknown, { resolve, isRoot }: Context): Typed {
  if (value === undefined) return { isOpen: false };
  const controls = controlsFor(schema, resolve, isRoot);
  const byFit = controls.toSorted((a, b) => strayKeys(a, value) - strayKeys(b, value));
  for (const control of [...byFit.filter(({ kind }) => kind !== "json"), JSON_CONTROL]) {
    const typed = typeWith(control, value, resolve);
    // The first control is not named, so that the field follows a later change of its type.
    if (typed) return control.label === controls[0]!.label ? typed : { ...typed, control: control.label };
  }
  return {};
}

function typeWith(control: Control, value: unknown, resolve: Resolve): Typed | undefined {
  const isAmong = (item: unknown): boolean =>
    "choices" in control && control.choices.some(({ json }) => json === stringifyExact(item));
  switch (control.kind) {
    case "null":
      return value === null ? {} : undefined;
    case "text":
      // A text field would hide a control character, and turn a carriage return into a line feed.
      return typeof value === "string" && !/(?![\n\t])\p{Cc}/u.test(value) ? { text: value } : undefined;
    case "number":
      return typeOf(value) === "number" ? { number: stringifyExact(value) } : undefined;
    case "json":
      return { json: stringifyExact(value, 2) };
    case "choice":
      return isAmong(value) ? { choice: stringifyExact(value) } : undefined;
    case "choices":
      return Array.isArray(value) && value.every(isAmong)
        ? { choices: value.map((item) => stringifyExact(item)) }
        : undefined;
    case "list":
      return Array.isArray(value)
        ? { items: value.map((item) => typeValue(control.schema["items"], item, { resolve })) }
        : undefined;
    case "object":
      return typeObject(control.schema, value, resolve);
    case "variants": {
      const variant = control.variants.find((one) => sameJson(tagOf(one, control.tag), getOwn(value, control.tag)));
      return variant && typeObject(variant, value, resolve);
    }
  }
}

function typeObject(schema: JsonSchema, value: unknown, resolve: Resolve): Typed | undefined {
  if (typeOf(value) !== "object") return undefined;
  const properties = propertiesOf(schema);
  const undeclared = Object.keys(value as object).filter((name) => !Object.hasOwn(properties, name));
  const fields = [...Object.keys(properties), ...undeclared].map(
    (name) => [name, typeValue(getOwn(properties, name), getOwn(value, name), { resolve })] as const,
  );
  return { isOpen: true, fields: Object.fromEntries(fields), undeclared };
}

function strayKeys({ kind, schema }: Control, value: unknown): number {
  if (kind !== "object" || !isRecord(value)) return 0;
  return Object.keys(value).filter((key) => !Object.hasOwn(propertiesOf(schema), key)).length;
}

/** Returns a question's form with its defaults filled in, as a client would show it. */
export function typeInDefaults(schema: JsonSchema): Typed {
  const defaults = Object.entries(propertiesOf(schema)).map(([name, property]) => [name, getOwn(property, "default")]);
  return typeIn(schema, omitUndefined(Object.fromEntries(defaults) as object));
}

/** Reads a decimal number exactly. Any other input stays text, so that the reply is the one that a model would get. */
function readNumber(text: string): unknown {
  const trimmed = text.trim();
  if (trimmed === "") return undefined;
  // People also write +5, .5 and 5.
  const numeral = trimmed
    .replace(/^\+(?=[\d.])/, "")
    .replace(/(?<=^-?)\.(?=\d)/, "0.")
    .replace(/^(-?\d+)\.$/, "$1");
  return isNumeralText(numeral) ? parseExact(numeral) : text;
}

/** Reads JSON text. An empty text is no value, and no problem. */
export function readJson(text: string, mustBeObject = false): { value?: unknown; problem?: string } {
  if (text.trim() === "") return {};
  try {
    const value = parseExact(text);
    if (repeatsKey(text)) return { problem: "An object has one key twice." };
    return mustBeObject && typeOf(value) !== "object" ? { problem: "It has to be an object." } : { value };
  } catch (error) {
    return { problem: (error as Error).message };
  }
}
