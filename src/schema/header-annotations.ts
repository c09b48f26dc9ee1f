// With `x-mcp-header`, a schema has clients repeat an argument in an HTTP header. MCP restricts where it may stand.
import { decode, encode, isValid } from "js-base64";
import { getOwn, isRecord, preview } from "../core/json.ts";
import { digitsOf } from "../core/numerals.ts";
import { toPointer, type Path } from "./values.ts";

const KEYWORD = "x-mcp-header";
/** A header's name, as RFC 9110 has it. */
const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const TYPES: readonly unknown[] = ["string", "integer", "boolean"];
/** The keywords whose values are data, in which a key of that name is no annotation. */
const DATA_KEYWORDS = new Set(["default", "const", "enum", "examples", "example"]);
/** The keywords whose keys are names that the author chose. */
const MAP_KEYWORDS = new Set(["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"]);

interface HeaderFault {
  readonly path: Path;
  readonly problem: string;
}

/** Returns the annotations of an input schema for which a client has to leave the tool out of its list. */
export function findHeaderFaults(root: unknown): HeaderFault[] {
  const faults: HeaderFault[] = [];
  const names = new Set<string>();
  const seen = new Set<unknown>();
  const path: (string | number)[] = [];

  function problemOf({ [KEYWORD]: name, type }: Record<string, unknown>): string | undefined {
    const isProperty = path.length > 0 && path.every((step, index) => index % 2 === 1 || step === "properties");
    if (!isProperty) return "has to be on a property, and not inside a list, a union (such as a nullable) or a $ref";
    if (typeof name !== "string" || !TOKEN.test(name)) return `has to be a header's name, not ${preview(name)}`;
    if (!TYPES.includes(type)) return "has to be on a property whose type is string, integer or boolean";
    if (names.has(name.toLowerCase())) return `repeats the header ${preview(name)}`;
    names.add(name.toLowerCase());
    return undefined;
  }

  function visit(node: unknown, isMap: boolean): void {
    // A schema that is built in code can contain itself.
    if (typeof node !== "object" || node === null || seen.has(node)) return;
    const problem = !isMap && isRecord(node) && node[KEYWORD] !== undefined ? problemOf(node) : undefined;
    if (problem) faults.push({ path: [...path, KEYWORD], problem: `"${KEYWORD}" at #${toPointer(path)} ${problem}.` });
    seen.add(node);
    for (const [key, child] of Object.entries(node)) {
      if (!isMap && DATA_KEYWORDS.has(key)) continue;
      path.push(key);
      visit(child, !isMap && MAP_KEYWORDS.has(key));
      path.pop();
    }
    seen.delete(node);
  }

  visit(root, false);
  return faults;
}

export interface MirroredArgument {
  readonly header: string;
  /** Returns the argument's value in a call's arguments, or undefined if it is absent or null. */
  readonly valueIn: (args: unknown) => unknown;
}

/** Returns the arguments that a schema marks with `x-mcp-header`. */
export function findMirrored(schema: unknown, path: readonly string[] = []): MirroredArgument[] {
  const properties = getOwn(schema, "properties");
  return Object.entries(isRecord(properties) ? properties : {}).flatMap(([key, property]) => {
    const name = getOwn(property, KEYWORD);
    const steps = [...path, key];
    if (typeof name !== "string") return findMirrored(property, steps);
    const valueIn = (args: unknown): unknown => steps.reduce((parent, step) => getOwn(parent, step), args) ?? undefined;
    return { header: `mcp-param-${name.toLowerCase()}`, valueIn };
  });
}

/** Returns the headers that a client has to send with these arguments. */
export function headersFor(schema: object, args: unknown): Record<string, string> {
  const headers: Record<string, string> = {};
  for (const { header, valueIn } of findMirrored(schema)) {
    const text = textOf(valueIn(args));
    if (text === undefined) continue;
    const isSafe = /^[!-~]([ -~]*[!-~])?$/.test(text) && !text.startsWith("=?base64?");
    headers[header] = isSafe ? text : `=?base64?${encode(text)}?=`;
  }
  return headers;
}

/** Whether a header, as it was sent, repeats a value of the body. */
export function repeatsValue(header: string, value: unknown): boolean {
  const text = decodeHeader(header);
  if (text === undefined) return false;
  if (typeof value === "number") return /^-?\d+(\.\d+)?$/.test(text) && Number(text) === value;
  return text === textOf(value);
}

/** Returns a value as a header has it, or undefined for one that no header can hold. */
function textOf(value: unknown): string | undefined {
  const isScalar = typeof value === "string" || typeof value === "number" || typeof value === "boolean";
  return isScalar ? String(value) : digitsOf(value);
}

/** Returns undefined if the value is not one that a client may send. */
function decodeHeader(value: string): string | undefined {
  const base64 = /^=\?base64\?(.*)\?=$/.exec(value)?.[1];
  if (base64 === undefined) return /^[\t -~]*$/.test(value) ? value : undefined;
  const text = isValid(base64) ? decode(base64) : undefined;
  return text !== undefined && encode(text) === base64 ? text : undefined;
}
