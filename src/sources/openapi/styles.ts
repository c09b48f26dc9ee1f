// Writes values in OpenAPI's styles, for paths, queries, headers, cookies and forms. Items are escaped, and then joined.
import { escapePercent } from "../../core/encodings.ts";
import { getOwn } from "../../core/json.ts";
import { isContainer, stringifyExact } from "../../core/numerals.ts";

/** How a parameter, or a field of a form, is written. What the document leaves out is undefined. */
export interface Encoding {
  readonly style?: string | undefined;
  readonly explode?: boolean | undefined;
  readonly allowReserved?: boolean | undefined;
  readonly contentType?: string | undefined;
  /** The encodings of its fields, if it is a form itself. */
  readonly fields?: ReadonlyMap<string, Encoding>;
}

export type Pair = readonly [name: string, value: string];
type Escape = (text: string) => string;

const DELIMITERS = { spaceDelimited: " ", pipeDelimited: "|", tabDelimited: "\t" };

export function isJsonType(type: string): boolean {
  return /^[^;]*[/+]json\s*(;|$)/i.test(type);
}

export function isTextType(type: string): boolean {
  return /^text\/|^[^;]*[/+-](xml|yaml|ndjson|jsonl|json-seq|javascript|graphql|sql|urlencoded)\s*(;|$)/i.test(type);
}

export const verbatim: Escape = (text) => text;

/** Percent-encodes all but the unreserved characters. */
export function escapeAll(text: string): string {
  return escapePercent(text).replace(/[!'()*]/g, (sign) => `%${sign.charCodeAt(0).toString(16).toUpperCase()}`);
}

/** Lets escapes and reserved characters through, except those that would end the value or change its meaning. */
function escapeUnreserved(text: string): string {
  return text.replace(/%(?![\da-f]{2})|[^%:/?@!$'()*,;=]+/gi, escapeAll);
}

/** No style says how to write a list or an object inside another, so that is JSON. */
export function toText(value: unknown): string {
  return typeof value === "string" ? value : stringifyExact(value);
}

export function asContent(value: unknown, contentType: string): string {
  return isJsonType(contentType) ? stringifyExact(value) : toText(value);
}

function entriesOf(value: object): [string, unknown][] {
  return Object.entries(value).filter(([, item]) => item !== null && item !== undefined);
}

/** Returns a list's items, or an object's keys and values in turn. */
function itemsOf(value: unknown): unknown[] {
  if (!isContainer(value)) return [value];
  return Array.isArray(value) ? value : entriesOf(value).flat();
}

function delimiterOf({ style = "" }: Encoding, escape: Escape): string {
  const delimiter = getOwn(DELIMITERS, style) as string | undefined;
  return delimiter === undefined ? "," : escape(delimiter);
}

/** Writes a value of a query, a cookie or a form as escaped names and values. */
export function toPairs(name: string, value: unknown, encoding: Encoding, escapeName: Escape = escapeAll): Pair[] {
  const { style = "form", explode = style === "form" || style === "cookie" } = encoding;
  const escape = encoding.allowReserved && escapeName === escapeAll ? escapeUnreserved : escapeName;
  const write = (item: unknown): string => (item === null ? "" : escape(toText(item)));
  if (!isContainer(value)) return [[escapeName(name), write(value)]];
  if (style === "deepObject")
    return Object.entries(value).flatMap(([key, item]) => toPairs(`${name}[${key}]`, item, encoding, escapeName));
  if (!explode) return [[escapeName(name), itemsOf(value).map(write).join(delimiterOf(encoding, escape))]];
  if (Array.isArray(value)) return value.map((item) => [escapeName(name), write(item)]);
  return entriesOf(value).flatMap(([key, item]) => [item].flat().map((one): Pair => [escapeName(key), write(one)]));
}

/** Whether a field of a form is written in a style. Otherwise its content type decides, which for an object is JSON. */
export function hasStyle({ style, explode, allowReserved }: Encoding): boolean {
  return (style ?? explode ?? allowReserved) !== undefined;
}

export function toFormPairs(fields: object, encodings: ReadonlyMap<string, Encoding> | undefined): Pair[] {
  return Object.entries(fields).flatMap(([name, value]) => {
    const encoding = encodings?.get(name) ?? {};
    if (hasStyle(encoding)) return toPairs(name, value, encoding);
    if (isJsonType(encoding.contentType ?? "")) return toPairs(name, stringifyExact(value), {});
    return toPairs(name, [value].flat(), {});
  });
}

export function joinPairs(pairs: readonly Pair[], separator = "&"): string {
  return pairs.map(([name, value]) => `${name}=${value}`).join(separator);
}

/** Writes a value of a path or a header, in the style simple, label or matrix. */
export function toInline(name: string, value: unknown, encoding: Encoding, escape: Escape): string {
  const { style, explode = false } = encoding;
  if (style === "matrix") {
    const pairs = toPairs(name, value, { explode }, escape);
    return pairs.map(([key, text]) => (text === "" ? `;${key}` : `;${key}=${text}`)).join("");
  }
  const write = (item: unknown): string => escape(toText(item));
  const isKeyed = explode && isContainer(value) && !Array.isArray(value);
  const items = isKeyed
    ? entriesOf(value).map(([key, item]) => `${escape(key)}=${write(item)}`)
    : itemsOf(value).map(write);
  return style === "label" ? `.${items.join(explode ? "." : ",")}` : items.join(delimiterOf(encoding, escape));
}
