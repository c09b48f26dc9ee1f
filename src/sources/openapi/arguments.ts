// Lays an operation's parameters and body out as one flat set of arguments, and keeps the way back.
import { getOwn, isRecord, omitUndefined } from "../../core/json.ts";
import { unusedName } from "../../schema/lower/names.ts";
import { propertiesOf, typesOf } from "../../schema/tree.ts";
import { addToGroup } from "../../schema/values.ts";
import { listOf, textOf, Unsupported, type ApiDocument, type Part } from "./document.ts";
import type { Body, Parameter } from "./operations.ts";
import { FILE_SCHEMA, hasSubtypes, isFileSchema, partsOf, readOnlyNames, UNIONS } from "./schemas.ts";

export interface BodyLayout extends Body {
  /** Whether each property is an argument of its own. Otherwise the argument `body` is all of it. */
  readonly isFlat: boolean;
  /** The properties that a flat body needs if it is sent at all. */
  readonly needed: readonly string[];
  /** The properties whose values the config fixes. */
  readonly fixed: readonly string[];
  /** The properties that take files. */
  readonly files: ReadonlySet<string>;
}

export interface Layout {
  /** The parameters that callers give, by the name of their argument. */
  readonly parameters: ReadonlyMap<string, Parameter>;
  /** The parameters whose values the config fixes. */
  readonly fixed: readonly Parameter[];
  readonly body: BodyLayout | undefined;
}

/** Returns the layout, and the schema of the arguments in the document's own terms. */
export function layOut(
  document: ApiDocument,
  inputs: { readonly parameters: readonly Parameter[]; readonly body?: Body | undefined },
  isFixed: (name: string, place: string) => boolean,
): { layout: Layout; schema: Part } {
  const laid = inputs.body && layOutBody(document, inputs.body, (name) => isFixed(name, "body"));
  const fixed = inputs.parameters.filter((parameter) => isFixed(parameter.name, parameter.in));
  const open = inputs.parameters.filter((parameter) => !fixed.includes(parameter));

  const bodyNames = [...(laid?.properties.keys() ?? [])];
  const allNames = [...bodyNames, ...open.map(({ name }) => name)];
  const parameters = new Map<string, Parameter>();
  for (const parameter of open) {
    const { name } = parameter;
    const clashes = parameters.has(name) || bodyNames.includes(name);
    parameters.set(clashes ? unusedName(`${name}__${parameter.in}`, allNames) : name, parameter);
  }

  const own = [...parameters].map(([key, { schema }]) => [key, schema] as const);
  const required = [...parameters.keys()].filter((key) => parameters.get(key)!.required).concat(laid?.required ?? []);
  const schema = omitUndefined({
    properties: Object.fromEntries([...own, ...(laid?.properties ?? [])]),
    required: required.length > 0 ? required : undefined,
    additionalProperties: laid?.additional,
  });
  return { layout: { parameters, fixed, body: laid?.layout }, schema };
}

interface BodyArguments {
  readonly layout: BodyLayout;
  readonly properties: ReadonlyMap<string, unknown>;
  readonly required: readonly string[];
  readonly additional?: unknown;
}

function layOutBody(document: ApiDocument, body: Body, isFixed: (name: string) => boolean): BodyArguments {
  const hasFields = body.format !== "text" && body.format !== "binary";
  if (body.format === "text") {
    const name = [...declarationsIn(partsOf(document, body.schema, UNIONS)).keys()].find(isFixed);
    if (name !== undefined)
      throw new Unsupported(
        `"${name}" cannot be fixed in a body of type ${body.mediaType}, which callers write whole.`,
      );
  }
  const parts = hasFields ? partsOf(document, body.schema) : [];
  const alternatives = hasFields ? partsOf(document, body.schema, UNIONS) : [];
  const declared = declarationsIn(parts);
  const possible = declarationsIn(alternatives);
  const files = new Set([...possible.keys()].filter((name) => takesFile(document, body, name, possible.get(name)!)));
  const fixed = [...possible.keys()].filter(isFixed);

  // A union whose members declare nothing only says which properties go together, and the API checks that.
  const isUnion = alternatives.some((part) => !parts.includes(part) && ("properties" in part || !mayBeObject(part)));
  const isEmpty = declared.size === 0 && !parts.some((part) => part["additionalProperties"] === false);
  if (isUnion || isEmpty || !parts.every(mayBeObject)) {
    const whole = hasFields ? body.schema : body.format === "text" ? textSchema(document, body) : FILE_SCHEMA;
    const description = body.description ?? whole["description"];
    return {
      layout: { ...body, isFlat: false, needed: [], fixed, files },
      properties: new Map([["body", omitUndefined({ ...whole, description })]]),
      required: body.required && !takesEmptyObject(alternatives) ? ["body"] : [],
    };
  }

  const readOnly = readOnlyNames(document, parts);
  const named = parts.flatMap((part) => listOf(part["required"])).filter((name) => typeof name === "string");
  for (const [name, schemas] of declared) if (schemas.some((one) => getOwn(one, "required") === true)) named.push(name);
  const isArgument = (name: string): boolean => !readOnly.has(name) && !isFixed(name);
  const needed = [...new Set(named)].filter(isArgument);
  const properties = new Map<string, unknown>();
  for (const name of new Set([...declared.keys(), ...needed].filter(isArgument))) {
    const schemas = declared.get(name) ?? [{}];
    const merged = schemas.length === 1 && isRecord(schemas[0]) ? schemas[0] : { allOf: schemas };
    const schema = files.has(name) && isUntyped(merged) ? { ...merged, format: "binary" } : merged;
    const note = [textOf(schema["description"]), "Required if there is a body."].filter(Boolean).join(" ");
    properties.set(name, !body.required && needed.includes(name) ? { ...schema, description: note } : schema);
  }
  const rules = parts.map(
    (part) => part["additionalProperties"] ?? ("patternProperties" in part || hasSubtypes(part) || undefined),
  );
  return {
    layout: { ...body, isFlat: true, needed, fixed, files },
    properties,
    required: body.required ? needed : [],
    additional: rules.includes(false) ? undefined : rules.find(Boolean),
  };
}

/** Returns the schemas that each property is declared with. */
function declarationsIn(parts: readonly Part[]): Map<string, unknown[]> {
  const declarations = new Map<string, unknown[]>();
  for (const part of parts) {
    for (const [name, schema] of Object.entries(propertiesOf(part))) addToGroup(declarations, name, schema);
  }
  return declarations;
}

function mayBeObject(schema: Part): boolean {
  const types = typesOf(schema);
  return types.length > 0 ? types.includes("object") : !("items" in schema);
}

function takesEmptyObject(parts: readonly Part[]): boolean {
  const isFree = (part: Part): boolean => mayBeObject(part) && !part["required"] && !part["minProperties"];
  return parts.some((part) => part["type"] === "object") && parts.every(isFree);
}

function isUntyped(schema: unknown): boolean {
  return isRecord(schema) && Object.keys(schema).every((keyword) => keyword === "description" || keyword === "title");
}

/** From 3.1 on, a part with no type is a file too. */
function takesFile(document: ApiDocument, body: Body, name: string, schemas: readonly unknown[]): boolean {
  if (body.format !== "multipart") return false;
  if (schemas.every(isUntyped)) return !/json|^text\/plain/.test(body.encodings.get(name)?.contentType ?? "");
  return schemas.some((schema) => partsOf(document, schema, [...UNIONS, "items"]).some(isFileSchema));
}

/** A format such as XML is sent as the caller writes it. */
function textSchema(document: ApiDocument, { schema, mediaType }: Body): Part {
  const parts = partsOf(document, schema);
  const isString = parts.some((part) => part["type"] === "string") && !parts.some(isFileSchema);
  return isString ? schema : { type: "string", description: `The body, as ${mediaType}.` };
}
