// Finds a document's operations, and reads their parameters and bodies into one form for all versions.
import { getOwn, omitUndefined, preview } from "../../core/json.ts";
import { dialects } from "../../schema/dialects.ts";
import { legalNames } from "../../schema/lower/names.ts";
import { listOf, partOf, textOf, Unsupported, type ApiDocument, type Part } from "./document.ts";
import { isFileSchema, partsOf } from "./schemas.ts";
import { isJsonType, isTextType, type Encoding } from "./styles.ts";

export interface Operation {
  /** The tool's name, unless the config gives it another. */
  readonly name: string;
  /** The method, in upper case. */
  readonly method: string;
  /** The key in `paths`, which may have a query or a fragment. */
  readonly path: string;
  readonly fields: Part;
  readonly pathItem: Part;
}

/** In this order, the first of two parameters with one name keeps it. */
const PLACES = ["path", "query", "querystring", "header", "cookie"] as const;

export interface Parameter extends Encoding {
  readonly name: string;
  readonly in: (typeof PLACES)[number];
  readonly required: boolean;
  readonly schema: Part;
  /** Whether a path value may have slashes. */
  readonly isMultiSegment?: boolean;
}

export interface Body {
  readonly format: "json" | "form" | "multipart" | "text" | "binary";
  readonly mediaType: string;
  readonly required: boolean;
  readonly description: string | undefined;
  readonly schema: Part;
  /** How each field of a form is written, by its name. */
  readonly encodings: ReadonlyMap<string, Encoding>;
}

export const METHODS: readonly string[] = [
  "get",
  "put",
  "post",
  "delete",
  "options",
  "head",
  "patch",
  "trace",
  "query",
];
const FORM = "application/x-www-form-urlencoded";
const MULTIPART = "multipart/form-data";
/** OpenAPI says to ignore the first three as parameters. The rest would let a caller reroute or reframe a request. */
const OWN_HEADERS = /^(accept|content-type|authorization|host|content-length|transfer-encoding|connection)$/i;

/** Returns the operations, and the paths that could not be read with the reason for each. */
export async function findOperations(
  document: ApiDocument,
): Promise<{ operations: Operation[]; unread: Map<string, string> }> {
  const found: Omit<Operation, "name">[] = [];
  const unread = new Map<string, string>();
  const paths = await document.withFiles(() => document.resolve(document.root["paths"]));
  for (const [path, item] of Object.entries(paths)) {
    if (path.startsWith("x-")) continue;
    try {
      found.push(...(await document.withFiles(() => operationsAt(document, path, document.resolve(item)))));
    } catch (error) {
      if (!(error instanceof Unsupported)) throw error;
      unread.set(path, error.message);
    }
  }
  const names = nameAll(found);
  return { operations: found.map((operation, index) => ({ ...operation, name: names[index]! })), unread };
}

function operationsAt(document: ApiDocument, path: string, pathItem: Part): Omit<Operation, "name">[] {
  const usual = Object.entries(pathItem).filter(([key]) => METHODS.includes(key.toLowerCase()));
  return [...usual, ...Object.entries(partOf(pathItem["additionalOperations"]))].map(([method, fields]) => ({
    method: method.toUpperCase(),
    path,
    fields: document.resolve(fields),
    pathItem,
  }));
}

/** No name depends on the order of the operations, so a tool keeps its name when the document grows. */
function nameAll(operations: readonly Omit<Operation, "name">[]): readonly string[] {
  const ids = operations.map(({ fields }) => textOf(fields["operationId"]));
  const counts = new Map<string | undefined, number>();
  for (const id of ids) counts.set(id, (counts.get(id) ?? 0) + 1);
  const wanted = operations.map(({ method, path }, index) => {
    const id = ids[index];
    const route = `${method.toLowerCase()} ${path}`;
    if (id === undefined) return route;
    return counts.get(id) === 1 ? id : `${id} ${route}`;
  });
  return legalNames(wanted, dialects.portable.toolName);
}

/** Returns what a request to the operation is made of. */
export function readInputs(document: ApiDocument, operation: Operation): { parameters: Parameter[]; body?: Body } {
  const { method, path, fields, pathItem } = operation;
  if (method === "TRACE" || method === "CONNECT") throw new Unsupported(`The method ${method} is never sent.`);
  const declared = new Map<string, Part>();
  for (const given of [...listOf(pathItem["parameters"]), ...listOf(fields["parameters"])]) {
    const part = document.resolve(given);
    const place = textOf(part["in"]);
    const name = textOf(part["name"]) ?? (place === "body" ? place : undefined);
    if (!name || !place) throw new Unsupported('A parameter has no "name" or no "in".');
    declared.set(`${place} ${place === "header" ? name.toLowerCase() : name}`, { ...part, name });
  }
  const variables = Array.from(path.replace(/[?#].*/s, "").matchAll(/\{([^{}]+)\}/g), ([, name]) => name!);
  for (const name of variables) {
    if (!declared.has(`path ${name}`)) declared.set(`path ${name}`, { name, in: "path", schema: { type: "string" } });
  }

  const parts = [...declared.values()];
  const parameters = parts
    .filter((part) => part["in"] !== "body" && part["in"] !== "formData")
    .map((part) => readParameter(document, part))
    .filter((one) =>
      one.in === "path" ? variables.includes(one.name) : one.in !== "header" || !OWN_HEADERS.test(one.name),
    )
    .toSorted((a, b) => PLACES.indexOf(a.in) - PLACES.indexOf(b.in));
  if (method === "GET" || method === "HEAD") return { parameters };
  const requestBody = fields["requestBody"]
    ? document.resolve(fields["requestBody"])
    : swaggerBody(document, fields, parts);
  return { parameters, body: readBody(document, requestBody) };
}

function readParameter(document: ApiDocument, part: Part): Parameter {
  const place = PLACES.find((known) => known === part["in"]);
  if (!place)
    throw new Unsupported(`The parameter ${preview(part["name"])} has the unknown location ${preview(part["in"])}.`);
  const [content] = Object.entries(partOf(part["content"]));
  const media = document.resolve(content?.[1]);
  const schema = partOf(part["schema"] ?? (content ? media["schema"] : swaggerSchema(part)));
  const description = textOf(part["description"]);
  return {
    ...readEncoding(document.isSwagger ? swaggerStyle(part) : part),
    name: part["name"] as string,
    in: place,
    required: place === "path" || part["required"] === true,
    schema: description ? { ...schema, description } : schema,
    contentType: content?.[0],
    fields: readEncodings(media),
    isMultiSegment: part["x-multi-segment"] === true,
  };
}

function readEncoding({ style, explode, allowReserved, contentType }: Part): Encoding {
  return {
    style: textOf(style),
    explode: typeof explode === "boolean" ? explode : undefined,
    allowReserved: typeof allowReserved === "boolean" ? allowReserved : undefined,
    contentType: textOf(contentType),
  };
}

function readEncodings(media: Part): Map<string, Encoding> {
  return new Map(Object.entries(partOf(media["encoding"])).map(([name, part]) => [name, readEncoding(partOf(part))]));
}

/** The media types of a body, best first. */
const PREFERRED: readonly (readonly [Body["format"], (type: string) => boolean])[] = [
  ["json", (type) => /^application\/json\s*(;|$)/.test(type)],
  ["json", (type) => type.startsWith("application/merge-patch+json")],
  ["json", (type) => isJsonType(type) || type === "*/*" || type === "application/*"],
  ["form", (type) => type.startsWith(FORM)],
  ["multipart", (type) => type.startsWith(MULTIPART)],
  ["text", isTextType],
  ["binary", (type) => !type.startsWith("multipart/")],
];

function readBody(document: ApiDocument, requestBody: Part): Body | undefined {
  const content = partOf(requestBody["content"]);
  const types = Object.keys(content);
  if (types.length === 0) return undefined;
  for (const [usual, matches] of PREFERRED) {
    const type = types.find((candidate) => matches(candidate.toLowerCase()));
    if (type === undefined) continue;
    const media = document.resolve(content[type]);
    const schema = partOf(media["schema"]);
    const isBinary = usual === "json" && !isJsonType(type) && partsOf(document, schema).some(isFileSchema);
    const format = isBinary ? "binary" : usual;
    const fallback = { json: "application/json", text: "text/plain" }[format as string] ?? "application/octet-stream";
    return {
      format,
      mediaType: type.includes("*") ? fallback : type,
      required: requestBody["required"] === true,
      description: textOf(requestBody["description"]),
      schema,
      encodings: readEncodings(media),
    };
  }
  throw new Unsupported(`A body of type ${types.join(" or ")} cannot be sent.`);
}

/** In 2.0, a parameter has its schema's keywords beside its own fields. */
function swaggerSchema({ required: _, ...schema }: Part): Part {
  return schema;
}

const COLLECTION_STYLES = { ssv: "spaceDelimited", tsv: "tabDelimited", pipes: "pipeDelimited" };

/** In 2.0, a list is joined by commas unless it says otherwise. */
function swaggerStyle({ collectionFormat }: Part): Part {
  const style = getOwn(COLLECTION_STYLES, textOf(collectionFormat) ?? "csv");
  return { style, explode: collectionFormat === "multi" };
}

/** Writes the `body` or `formData` parameters of 2.0 as a request body. */
function swaggerBody(document: ApiDocument, fields: Part, parameters: readonly Part[]): Part {
  const consumes = listOf(fields["consumes"] ?? document.root["consumes"]).filter((type) => typeof type === "string");
  const whole = parameters.findLast((part) => part["in"] === "body");
  if (whole) {
    const types = consumes.length > 0 ? consumes : ["*/*"];
    return { ...whole, content: Object.fromEntries(types.map((type) => [type, { schema: whole["schema"] }])) };
  }
  const form = parameters.filter((part) => part["in"] === "formData");
  if (form.length === 0) return {};
  const byName = (parts: readonly Part[], read: (part: Part) => Part): Part =>
    Object.fromEntries(parts.map((part) => [part["name"], omitUndefined(read(part))]));
  const required = form.filter((part) => part["required"] === true).map((part) => part["name"]);
  const isMultipart = form.some(isFileSchema) || (consumes.includes(MULTIPART) && !consumes.includes(FORM));
  const lists = form.filter((part) => part["type"] === "array");
  const media = {
    schema: { type: "object", properties: byName(form, swaggerSchema), required },
    encoding: byName(lists, swaggerStyle),
  };
  return { required: required.length > 0, content: { [isMultipart ? MULTIPART : FORM]: media } };
}
