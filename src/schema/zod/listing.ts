// Zod writes most of a schema's JSON Schema. This file corrects it wherever it would differ from what is enforced.
import { z } from "zod";
import { messageOf, SetupError } from "../../core/errors.ts";
import { isRecord, type JsonSchema } from "../../core/json.ts";
import { libraryOf } from "../libraries.ts";
import { toPattern } from "../patterns/syntax.ts";
import { bigintToJson, checksOf, listBigint, listDate } from "./json-forms.ts";

type ZodPart = z.core.$ZodTypes;
type Json = Record<string, unknown>;
type ListedPart = { zodSchema: ZodPart; jsonSchema: Json; path: unknown[] };

/** Sees each part of a zod schema, inner ones first, with the JSON Schema that is being written for it. */
export type ZodVisitor = (part: ZodPart, json: Json) => void;

/** Zod types that no JSON value can satisfy, each with what to use instead. */
const notJson: Readonly<Record<string, string>> = {
  map: "z.record()",
  set: "z.array()",
  symbol: "z.string()",
  function: "z.string()",
  file: "z.base64()",
  nan: "z.null()",
};

/** Formats that zod reads more loosely than a client does, which would then refuse a valid result. */
const looseFormats = new Set<unknown>(["uri", "email", "duration"]);

/** The JSON Schema of what a zod schema accepts, or of what it gives. */
export function listZod(schema: z.core.$ZodType, isInput: boolean, observe?: ZodVisitor): JsonSchema {
  /** What each part enforces that no keyword can say. A wrapper, such as `.optional()`, has its content's. */
  const notes = new Map<z.core.$ZodType, string>();

  function override({ zodSchema: part, jsonSchema, path }: ListedPart): void {
    const { def } = part._zod;
    if (Object.hasOwn(notJson, def.type)) {
      const field = path.filter((_, i) => path[i - 1] === "properties").join(".");
      const where = field === "" ? "The schema" : `The field "${field}"`;
      throw new SetupError(`${where} is a z.${def.type}(), which JSON cannot carry. Use ${notJson[def.type]}.`);
    }
    // Another copy of zod keeps its descriptions in a registry of its own, which only its getter can read.
    const { description } = part as { description?: string };
    if (description !== undefined) jsonSchema["description"] ??= description;

    const inherited = "innerType" in def ? notes.get(def.innerType) : undefined;
    const note = correct(part, jsonSchema, isInput) || inherited;
    if (note) {
      notes.set(part, note);
      addNote(jsonSchema, note);
    }
    observe?.(part, jsonSchema);
  }

  try {
    const converted = z.toJSONSchema(schema, { io: isInput ? "input" : "output", unrepresentable: "any", override });
    // Draft 2020-12 is MCP's default, so naming it only costs tokens.
    const { $schema: _dialect, ...json } = converted;
    return json;
  } catch (cause) {
    if (cause instanceof SetupError) throw cause;
    const library = foreignLibraryIn(schema);
    const reason = library ? `it holds a schema from ${library}. Write every part with zod 4.` : messageOf(cause);
    throw new SetupError(`This zod schema cannot be written as JSON Schema: ${reason}`, { cause });
  }
}

/** Corrects the JSON Schema of one part, and gives the sentences that its description needs. */
function correct(part: ZodPart, json: Json, isInput: boolean): string | void {
  const { def } = part._zod;
  switch (def.type) {
    case "string":
      return correctString(part, json, isInput);
    case "template_literal":
      return correctPatterns([part._zod.pattern!], json);
    case "bigint":
    case "date": {
      const listed = def.type === "date" ? listDate(part) : listBigint(part, isInput);
      Object.assign(json, listed.json);
      return listed.note;
    }
    case "literal":
      return correctLiteral(def.values, json, isInput);
    case "undefined":
    case "void":
      json["not"] = {};
      return;
    case "object":
      return isInput ? undefined : correctRequired(def.shape, json);
    case "record":
      return correctKeyPatterns(def.keyType, json);
    case "default":
    case "prefault":
      return correctDefault(def, json);
    case "catch":
      if ("default" in json) json["default"] = toJson(json["default"]);
      return;
    case "pipe":
      return isInput ? correctPipe(def, json) : undefined;
  }
}

function addNote(json: Json, note: string): void {
  const description = typeof json["description"] === "string" ? json["description"] : "";
  if (description.includes(note)) return;
  json["description"] = description === "" ? note : `${description}${/[.?!]$/.test(description) ? "" : "."} ${note}`;
}

function correctString(part: ZodPart, json: Json, isInput: boolean): string {
  const checks = checksOf(part);
  const lastChange = checks.findLastIndex(({ check }) => check === "overwrite");
  if (!isInput && checks.slice(0, Math.max(lastChange, 0)).some(({ check }) => check !== "overwrite")) {
    // After `.min(3).trim()`, a result need not fit what was checked before it changed.
    for (const keyword of ["minLength", "maxLength", "format", "pattern", "allOf"]) delete json[keyword];
    return "";
  }

  const formats = checks.filter((check) => check.check === "string_format") as Partial<z.core.$ZodURLDef>[];
  if (!isInput && looseFormats.has(json["format"])) delete json["format"];
  // Zod's pattern lacks addresses that it accepts, such as ::ffff:192.0.2.1.
  if (formats.length === 1 && /^(ip|cidr)v6$/.test(formats[0]!.format!)) delete json["pattern"];
  const notes = [correctPatterns(patternsOf(part), json)];
  for (const { protocol, hostname } of formats) {
    if (protocol) notes.push(`The scheme must match ${protocol}.`);
    if (hostname?.source === z.regexes.domain.source) notes.push("The host must be a domain name.");
    else if (hostname) notes.push(`The host must match ${hostname}.`);
  }
  return notes.filter(Boolean).join(" ");
}

function patternsOf(part: z.core.$ZodType): RegExp[] {
  const patterns = checksOf(part).map((check) => ("pattern" in check ? check.pattern : undefined));
  return patterns.filter((pattern) => pattern !== undefined);
}

/** Zod lists a regular expression's source, without its flags. One that has no exact pattern becomes a sentence. */
function correctPatterns(regExps: readonly RegExp[], json: Json): string {
  const notes: string[] = [];
  const corrected = (holder: Json): Json => {
    const regExp = regExps.find(({ source }) => source === holder["pattern"]);
    if (!regExp) return holder;
    const pattern = toPattern(regExp);
    if (pattern === undefined) notes.push(`Must match ${regExp}.`);
    return { ...holder, pattern };
  };
  if (Array.isArray(json["allOf"])) json["allOf"] = json["allOf"].map(corrected);
  if ("pattern" in json) json["pattern"] = corrected(json)["pattern"];
  return notes.join(" ");
}

function correctKeyPatterns(key: z.core.$ZodType, json: Json): void {
  if (!isRecord(json["patternProperties"])) return;
  const regExps = patternsOf(key);
  const entries = Object.entries(json["patternProperties"]).map(([source, schema]) => {
    const regExp = regExps.find((candidate) => candidate.source === source);
    return [(regExp && toPattern(regExp)) ?? source, schema];
  });
  json["patternProperties"] = Object.fromEntries(entries);
}

/** Zod rounds a bigint to a number, and lists a lone `undefined` as anything at all. */
function correctLiteral(values: readonly unknown[], json: Json, isInput: boolean): void {
  if (values.every((value) => value === undefined)) json["not"] = {};
  if (!values.some((value) => typeof value === "bigint")) return;
  const forms = values.filter((value) => value !== undefined).map(toJson);
  const digits = isInput ? values.filter((value) => typeof value === "bigint").map(String) : [];
  delete json["type"];
  delete json["const"];
  json["enum"] = [...new Set([...digits, ...forms])];
}

/** A field that is undefined in a result is not sent. */
function correctRequired(shape: z.core.$ZodShape, json: Json): void {
  if (!Array.isArray(json["required"])) return;
  const required = json["required"].filter((name: string) => !shape[name] || !mayBeUndefined(shape[name]));
  json["required"] = required.length > 0 ? required : undefined;
}

function mayBeUndefined(schema: z.core.$ZodType): boolean {
  const { def } = (schema as ZodPart)._zod;
  if (def.type === "union") return def.options.some(mayBeUndefined);
  if (def.type === "literal") return def.values.includes(undefined);
  if (def.type === "pipe") return mayBeUndefined(def.out);
  if (def.type === "nullable" || def.type === "readonly") return mayBeUndefined(def.innerType);
  return ["any", "unknown", "undefined", "void", "transform"].includes(def.type);
}

/** Zod drops a default that holds a bigint, and lists one value of a default that is computed for each use. */
function correctDefault(def: { readonly defaultValue: unknown }, json: Json): void {
  const first = def.defaultValue;
  const second = def.defaultValue;
  const isFixed = first instanceof Date ? first === second : stringify(first) === stringify(second);
  if (!isFixed) delete json["default"];
  else if (typeof first === "bigint") json["default"] = toJson(first);
}

/** The ends of the pipes that are being listed. A recursive schema may come to one of them again. */
const openPipes = new Set<z.core.$ZodType>();

/** Zod lists only the start of a pipe. If the start leaves a value as it is, the end constrains it too. */
function correctPipe(def: z.core.$ZodPipeDef, json: Json): void {
  const start = def.in._zod.def.type;
  const end = def.out._zod.def.type;
  const passesOn = ["unknown", "any"].includes(start) || (["string", "number"].includes(start) && start === end);
  const isUnchanged = !def.transform && checksOf(def.in).every(({ check }) => check !== "overwrite");
  if (!passesOn || !isUnchanged || end === "transform" || openPipes.has(def.out)) return;

  let constraints: Json;
  try {
    openPipes.add(def.out);
    constraints = { ...listZod(def.out, true) };
  } finally {
    openPipes.delete(def.out);
  }
  // Its references would point into another document.
  if (JSON.stringify(constraints).includes('"$ref":')) return;
  if (start === end) delete constraints["type"];
  if (Object.keys(constraints).some((keyword) => keyword in json)) {
    json["allOf"] = [...((json["allOf"] ?? []) as unknown[]), constraints];
  } else {
    Object.assign(json, constraints);
  }
}

function stringify(value: unknown): string | undefined {
  return JSON.stringify(value, (_key, part: unknown) => (typeof part === "bigint" ? bigintToJson(part) : part));
}

function toJson(value: unknown): unknown {
  const text = stringify(value);
  return text === undefined ? undefined : JSON.parse(text);
}

/** The library of a schema that stands where zod expects one of its own. */
function foreignLibraryIn(schema: z.core.$ZodType): string | undefined {
  const values = new Set<unknown>([schema]);
  for (const value of values) {
    const isZod = isRecord(value) && "_zod" in value;
    const library = isZod ? undefined : libraryOf(value);
    if (library) return library;
    if (typeof value !== "object" || value === null) continue;
    for (const child of Object.values(isZod ? (value["_zod"] as { def: object }).def : value)) values.add(child);
  }
  return undefined;
}
