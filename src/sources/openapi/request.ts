// Builds the HTTP request for a call.
import { randomId } from "../../core/crypto.ts";
import { ToolError } from "../../core/errors.ts";
import { getOwn, isRecord, preview } from "../../core/json.ts";
import { isContainer, stringifyExact } from "../../core/numerals.ts";
import { decodePercents } from "../../core/uri-template.ts";
import { hasParentSegment, type Hop } from "../../sandbox/net/rules.ts";
import type { BodyLayout, Layout } from "./arguments.ts";
import type { Operation, Parameter } from "./operations.ts";
import {
  asContent,
  escapeAll,
  hasStyle,
  isJsonType,
  joinPairs,
  toFormPairs,
  toInline,
  toPairs,
  toText,
  verbatim,
  type Pair,
} from "./styles.ts";

type Values = Readonly<Record<string, unknown>>;

/** An operation with all that its requests need. */
export interface Endpoint extends Pick<Operation, "method" | "path">, Layout {
  readonly server: URL;
}

/** A credential or a header of the config. */
export interface Addition {
  readonly in: "header" | "query" | "cookie";
  readonly name: string;
  readonly value: string;
}

/** What the operator adds to the arguments of one call. */
export interface Supplied {
  readonly additions: readonly Addition[];
  /** Returns the value of a parameter or body property that the config fixes. */
  readonly fixed: (name: string, place: string) => unknown;
}

const HEADER_VALUE = /^[\t -~\u0080-\u00ff]*$/;

export function buildRequest(endpoint: Endpoint, args: Values, { additions, fixed }: Supplied): Hop {
  const given = new Map<Parameter, unknown>();
  for (const [key, parameter] of endpoint.parameters) given.set(parameter, getOwn(args, key));
  for (const parameter of endpoint.fixed) given.set(parameter, fixed(parameter.name, parameter.in));
  const valuesIn = (place: Parameter["in"]): [Parameter, unknown][] =>
    [...given].filter(([parameter, value]) => parameter.in === place && value !== undefined && value !== null);

  /** The keys of an object become names here, so a caller could otherwise repeat a name that the operator sets. */
  const pairsIn = (place: "query" | "cookie"): Pair[] => {
    const added = additions.filter((addition) => addition.in === place);
    const reserved = [...added.map(({ name }) => name), ...fixedNames(endpoint)];
    const values = place === "query" ? [...valuesIn(place), ...valuesIn("querystring")] : valuesIn(place);
    const pairs = values.flatMap(([parameter, value]) => {
      const own = parameterPairs(parameter, value);
      // A request without the list may act on everything, where the caller meant nothing.
      if (parameter.required && Array.isArray(value) && own.length === 0)
        throw new ToolError(`${preview(parameter.name)} needs at least one item.`);
      const names = own.map(([name]) => decodePercents(name));
      if (!endpoint.fixed.includes(parameter)) refuseReserved(names, reserved);
      return own;
    });
    const escape = place === "query" ? escapeAll : verbatim;
    return [...pairs, ...added.map(({ name, value }): Pair => [escape(name), escape(value)])];
  };

  const [, template = "", ownQuery = ""] = /^([^?#]*)(?:\?([^#]*))?/.exec(endpoint.path)!;
  const url = new URL(endpoint.server);
  url.pathname = url.pathname.replace(/\/+$/, "") + fillPath(template.replace(/^\/?/, "/"), valuesIn("path"));
  const query = pairsIn("query");
  const isKept = (pair: string): boolean => !pair.includes("{") && !query.some(([name]) => name === pair.split("=")[0]);
  const constants = [url.search.slice(1), ...ownQuery.split("&").filter(isKept)];
  const wholeQuery = valuesIn("querystring").filter(([parameter, value]) => !isForm(parameter, value));
  const written = wholeQuery.map(([{ contentType = "" }, value]) => escapeAll(asContent(value, contentType)));
  url.search = [...constants, ...written, joinPairs(query)].filter(Boolean).join("&");

  const headers = new Map([["accept", "application/json, */*;q=0.8"]]);
  for (const [parameter, value] of valuesIn("header"))
    headers.set(
      parameter.name.toLowerCase(),
      toInline(parameter.name, serialized(parameter, value), parameter, verbatim),
    );
  const content = endpoint.body && bodyValue(endpoint, endpoint.body, args, fixed);
  checkFormNames(endpoint, content);
  const body = endpoint.body && writeBody(endpoint.body, content);
  if (body) headers.set("content-type", body.type);
  for (const { name, value } of additions.filter((one) => one.in === "header")) headers.set(name.toLowerCase(), value);
  // The config's Content-Type may refine that of JSON. Any other body could not be read without its own.
  if (body && endpoint.body?.format !== "json") headers.set("content-type", body.type);
  const cookies = pairsIn("cookie");
  if (cookies.flat().some((text) => text.includes(";"))) throw new ToolError('A cookie cannot have a ";".');
  if (cookies.length > 0)
    headers.set("cookie", [headers.get("cookie"), joinPairs(cookies, "; ")].filter(Boolean).join("; "));
  for (const [name, value] of headers) {
    if (!HEADER_VALUE.test(value)) throw new ToolError(`The header ${name} has a character that HTTP does not allow.`);
  }
  return { url, method: endpoint.method, headers: Object.fromEntries(headers), body: body?.content };
}

/** A parameter that has `content` in place of a schema is first written in that media type. */
function serialized({ contentType }: Parameter, value: unknown): unknown {
  return contentType === undefined ? value : asContent(value, contentType);
}

function isForm({ contentType = "" }: Parameter, value: unknown): value is object {
  return contentType.includes("urlencoded") && isContainer(value);
}

function parameterPairs(parameter: Parameter, value: unknown): Pair[] {
  if (parameter.in === "querystring") return isForm(parameter, value) ? toFormPairs(value, parameter.fields) : [];
  const escape = parameter.style === "cookie" ? verbatim : escapeAll;
  return toPairs(parameter.name, serialized(parameter, value), parameter, escape);
}

/** Refuses the values that would lead to another path. Escaping does not help, since `URL` resolves `%2E%2E` too. */
function fillPath(template: string, values: readonly [Parameter, unknown][]): string {
  const fillSegment = (segment: string): string => {
    if (!segment.includes("{")) return segment;
    const refuse = (): never => {
      throw new ToolError(`The value for ${segment} in the path cannot be empty, "." or "..".`);
    };
    const filled = segment.replace(/\{([^{}]+)\}/g, (_, name: string) => {
      const [parameter, value] = values.find(([candidate]) => candidate.name === name) ?? refuse();
      const escape = (text: string): string =>
        parameter.isMultiSegment ? text.split("/").map(escapeAll).join("/") : escapeAll(text);
      return toInline(name, serialized(parameter, value), parameter, escape) || refuse();
    });
    return hasParentSegment(filled) || filled.split("/").some((part) => part === "" || part === ".")
      ? refuse()
      : filled;
  };
  return template.split("/").map(fillSegment).join("/");
}

/** Returns the names of a request's fixed values. Many servers merge the path, the query and the body into one set. */
function fixedNames({ body, fixed }: Layout): string[] {
  return [...(body?.fixed ?? []), ...fixed.map(({ name }) => name)];
}

/** Throws if a caller gives a name that the operator sets. Many servers read `tenant[]` as `tenant`. */
function refuseReserved(names: readonly string[], reserved: readonly string[]): void {
  const taken = names.find((name) => reserved.some((one) => name === one || name.startsWith(`${one}[`)));
  if (taken !== undefined) throw new ToolError(`${preview(taken)} is set by the server. Leave it out.`);
}

/** In a form, the keys of an exploded object become fields, and one of them could repeat a fixed name. */
function checkFormNames(layout: Layout, content: unknown): void {
  const { body } = layout;
  if ((body?.format !== "form" && body?.format !== "multipart") || !isRecord(content)) return;
  const reserved = fixedNames(layout);
  for (const [name, value] of Object.entries(content)) {
    if (body.fixed.includes(name)) continue;
    const encoding = body.encodings.get(name) ?? {};
    const isStyled = hasStyle(encoding) && !body.files.has(name);
    refuseReserved(isStyled ? toPairs(name, value, encoding, verbatim).map(([key]) => key) : [name], reserved);
  }
}

/** Returns the body as one value, or undefined if none is sent. */
function bodyValue(layout: Layout, body: BodyLayout, args: Values, fixed: Supplied["fixed"]): unknown {
  const fixedFields = Object.fromEntries(body.fixed.map((name) => [name, fixed(name, "body")]));
  const isSent = body.required || body.fixed.length > 0;
  const reserved = fixedNames(layout);
  if (!body.isFlat) {
    const whole = args["body"] === undefined && isSent ? {} : args["body"];
    if (!isRecord(whole) || !isContainer(whole)) {
      // In a list or a text, the caller could write values of their own for the fixed properties.
      if (body.fixed.length > 0)
        throw new ToolError("The body must be an object, because the server sets some of its properties.");
      return whole;
    }
    if (body.format !== "binary") refuseReserved(Object.keys(whole), reserved);
    return { ...whole, ...fixedFields };
  }
  const fields = Object.entries(args).filter(([key, value]) => !layout.parameters.has(key) && value !== undefined);
  const names = fields.map(([name]) => name);
  refuseReserved(names, reserved);
  if (fields.length === 0 && !isSent) return undefined;
  const missing = body.needed.filter((name) => getOwn(args, name) === undefined);
  if (missing.length > 0) throw new ToolError(`The request's body also needs: ${missing.join(", ")}.`);
  return { ...Object.fromEntries(fields), ...fixedFields };
}

interface Content {
  readonly type: string;
  readonly content: string | Buffer;
}

function writeBody(body: BodyLayout, value: unknown): Content | undefined {
  if (value === undefined) return undefined;
  const type = body.mediaType;
  if (body.format === "json") return { type, content: stringifyExact(value) };
  if (body.format === "binary") return readFile("body", value, type);
  if (body.format === "text" || !isRecord(value)) return { type, content: toText(value) };
  return body.format === "form"
    ? { type, content: joinPairs(toFormPairs(value, body.encodings)) }
    : writeMultipart(body, value);
}

/** Decodes a value of `FILE_SCHEMA`. */
function readFile(field: string, file: unknown, declaredType = "application/octet-stream"): Content {
  const digits = toText(getOwn(file, "data")).replace(/\r?\n/g, "").replace(/==?$/, "");
  const content = Buffer.from(digits, "base64");
  // Node skips what it cannot decode, which would send a damaged file.
  if (content.toString("base64url") !== digits.replaceAll("+", "-").replaceAll("/", "_"))
    throw new ToolError(`${field}.data must be the file's content in base64.`);
  const fallback = /[*,]/.test(declaredType) ? "application/octet-stream" : declaredType;
  const type = toText(getOwn(file, "mimeType") ?? fallback);
  if (!HEADER_VALUE.test(type)) throw new ToolError(`${field}.mimeType must be a media type, such as image/png.`);
  return { type, content };
}

/** `FormData` is not used, because it cannot give a part a type without making it a file. */
function writeMultipart({ encodings, files }: BodyLayout, fields: Values): Content {
  const boundary = `toolwright-${randomId()}`;
  const chunks: (string | Buffer)[] = [];
  const quote = (text: string): string => `"${text.replace(/["\r\n\\]/g, escapeAll)}"`;
  const add = (name: string, content: string | Buffer, type?: string, fileName?: string): void => {
    const file = fileName === undefined ? "" : `; filename=${quote(fileName)}`;
    const typeLine = type === undefined ? "" : `Content-Type: ${type}\r\n`;
    chunks.push(
      `--${boundary}\r\nContent-Disposition: form-data; name=${quote(name)}${file}\r\n${typeLine}\r\n`,
      content,
      "\r\n",
    );
  };

  for (const [name, value] of Object.entries(fields)) {
    const encoding = encodings.get(name) ?? {};
    if (hasStyle(encoding) && !files.has(name)) {
      for (const [key, text] of toPairs(name, value, encoding, verbatim)) add(key, text);
      continue;
    }
    for (const item of [value].flat().filter((one) => one !== null)) {
      if (files.has(name) && typeof getOwn(item, "data") === "string") {
        const { content, type } = readFile(name, item, encoding.contentType);
        add(name, content, type, toText(getOwn(item, "name") ?? name));
      } else if (isContainer(item) || isJsonType(encoding.contentType ?? "")) {
        add(
          name,
          stringifyExact(item),
          isJsonType(encoding.contentType ?? "") ? encoding.contentType : "application/json",
        );
      } else add(name, toText(item), /[*,]/.test(encoding.contentType ?? "") ? undefined : encoding.contentType);
    }
  }
  chunks.push(`--${boundary}--\r\n`);
  const content = Buffer.concat(chunks.map((chunk) => Buffer.from(chunk)));
  return { type: `multipart/form-data; boundary=${boundary}`, content };
}
