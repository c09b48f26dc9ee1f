import {
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  visit,
  type Document,
  type ErrorCode,
  type Node,
} from "yaml";
import type { z } from "zod";
import { messageOf, SetupError } from "../../core/errors.ts";
import { getOwn, isRecord, nestsDeeperThan, preview } from "../../core/json.ts";
import { closest } from "../../core/spelling.ts";
import { isWebUrl } from "../locations.ts";
import { findMiscopied, withoutBom } from "../text-file.ts";
import { manifestSchema, type Manifest } from "./schema.ts";

export type FieldPath = readonly PropertyKey[];

/** Something that is wrong with a field, in the words that `describe` takes. */
export type FieldError = readonly [path: FieldPath, complaint: string];

const MAX_DEPTH = 100;

const rewordings: Readonly<Partial<Record<ErrorCode, string>>> = {
  MULTIPLE_DOCS: 'a second document starts here, after "---"',
  BLOCK_AS_IMPLICIT_KEY: 'either text with ": " in it needs quotes, or the next line is indented too far',
};

export class ManifestDocument {
  readonly yaml: Document.Parsed;
  readonly label: string;
  readonly #text: string;
  readonly #lines = new LineCounter();

  /** Throws if `text` is not a YAML mapping. */
  constructor(text: string, label: string) {
    this.#text = text;
    this.label = label;
    this.yaml = parseDocument(text, { lineCounter: this.#lines, merge: true, prettyErrors: false, logLevel: "error" });
    this.#checkComments();
    const [error] = this.yaml.errors;
    if (error || !isMap(this.yaml.contents)) this.checkCopying();
    if (error) {
      const cause = rewordings[error.code] ?? error.message;
      throw new SetupError(`${this.#at(error.pos[0])}: This is not valid YAML: ${cause}.`);
    }
    if (!isMap(this.yaml.contents))
      throw new SetupError(`${label} is not a manifest: it needs schemaVersion, name and version.`);
  }

  /** Returns the document as plain values, with aliases resolved. */
  toData(): unknown {
    try {
      const data: unknown = this.yaml.toJS();
      if (nestsDeeperThan(data, MAX_DEPTH)) throw new Error("it nests too deeply, or an alias refers to itself");
      return data;
    } catch (error) {
      throw new SetupError(`${this.label} cannot be read: ${messageOf(error)}.`);
    }
  }

  /** Throws if a faulty manifest shows signs of a bad copy and paste, such as curly quotes. */
  checkCopying(): void {
    const found = findMiscopied(this.#text);
    if (found) throw new SetupError(`${this.label}:${found.line}: ${found.cause}`);
  }

  /** Returns the file and line of a field, or of the nearest thing around it that is there. */
  where(path: FieldPath): string {
    let node: unknown = this.yaml.contents;
    let offset = (node as Node).range![0];
    for (const key of path) {
      const pair = isMap(node) ? node.items.find((item) => isScalar(item.key) && item.key.value === key) : undefined;
      node = isSeq(node) ? node.items[key as number] : pair?.value;
      const start = pair?.key ?? node;
      if (isNode(start)) offset = start.range?.[0] ?? offset;
    }
    return this.#at(offset);
  }

  /** Describes a field's problem. `complaint` follows the field's name, as "must be a list" does. */
  describe(path: FieldPath, complaint: string): string {
    const field = path.map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key)}`)).join("");
    return `${this.where(path)}: ${field.slice(1)} ${complaint}`;
  }

  #at(offset: number): string {
    return `${this.label}:${this.#lines.linePos(offset).line}`;
  }

  /** Refuses JavaScript comments, which YAML would silently read as part of the key or value beside them. */
  #checkComments(): void {
    const isJson = isMap(this.yaml.contents) && this.yaml.contents.flow;
    visit(this.yaml, {
      Scalar: (role, { type, range }) => {
        if (type !== "PLAIN" || !range || !(isJson || role === "key")) return;
        const at = this.#text
          .slice(range[0], range[1])
          .search(isJson ? /(?<=^|\s|^(?:[\d.]+|true|false|null))\/[/*]/ : /^\/[/*].*\r?\n/);
        if (at >= 0)
          throw new SetupError(`${this.#at(range[0] + at)}: A comment in a manifest starts with #, also in JSON.`);
      },
    });
  }
}

const SHOWN_FAULTS = 10;
const typeNames: Readonly<Record<string, string>> = {
  string: "text",
  boolean: "true or false",
  array: "a list",
  object: "a mapping",
  record: "a mapping",
};

/** Throws a `SetupError` that gives the line and field of each mistake. */
export function parseManifest(
  text: string,
  label: string,
  { isRemote }: { isRemote: boolean },
): { manifest: Manifest; document: ManifestDocument } {
  const document = new ManifestDocument(withoutBom(text).replace(/\r\n?/g, "\n"), label);
  const refuse = (faults: readonly FieldError[]): SetupError => {
    const lines = faults.slice(0, SHOWN_FAULTS).map(([path, complaint]) => document.describe(path, complaint));
    if (faults.length > lines.length) lines.push(`and ${faults.length - lines.length} more.`);
    return new SetupError(lines.join("\n"));
  };

  let checked = manifestSchema.safeParse(document.toData());
  if (checked.error) {
    readAsText(checked.error.issues, document);
    checked = manifestSchema.safeParse(document.toData());
  }
  if (checked.error) {
    document.checkCopying();
    const data = document.toData();
    throw refuse(checked.error.issues.map((issue) => [issue.path, complaintOf(issue, data)]));
  }

  const manifest = checked.data;
  if (manifest.tools.length + manifest.resources.length + manifest.prompts.length === 0)
    throw new SetupError(`${label} must have at least one tool, resource or prompt.`);
  const faults = [...findRepeats(manifest), ...(isRemote ? findLocalFiles(manifest) : [])];
  if (faults.length > 0) throw refuse(faults);
  return { manifest, document };
}

/** Reads an unquoted value such as `1.0` as it was typed, where text is expected. */
function readAsText(issues: readonly z.core.$ZodIssue[], { yaml }: ManifestDocument): void {
  const scalars = issues
    .filter((issue) => issue.code === "invalid_type" && issue.expected === "string")
    .map(({ path }) => yaml.getIn(path, true))
    .filter((node) => isScalar(node))
    .filter(({ value }) => value !== null);
  for (const scalar of scalars) scalar.value = scalar.source;
}

function complaintOf(issue: z.core.$ZodIssue, data: unknown): string {
  const key = issue.path.at(-1) as string;
  const parent = issue.path.slice(0, -1).reduce((value, step) => getOwn(value, step as string), data);
  const value = getOwn(parent, key);
  if (value === undefined || value === null) {
    const typed = value === undefined && isRecord(parent) ? closest(key, Object.keys(parent)) : undefined;
    return typed === undefined ? "is missing." : `is missing. Is "${typed}" a misspelling of it?`;
  }
  const got = `not ${preview(value)}.`;
  if (issue.code === "invalid_type") return `must be ${typeNames[issue.expected] ?? issue.expected}, ${got}`;
  if (issue.code === "invalid_value") return `must be ${issue.values.map((it) => preview(it)).join(" or ")}, ${got}`;
  return `${issue.message}; it is ${preview(value)}.`;
}

function findRepeats(manifest: Manifest): FieldError[] {
  return (["tools", "prompts", "secrets", "resources"] as const).flatMap((list) => {
    const [field, has] = list === "resources" ? ["uri", "has the URI"] : ["name", "is named"];
    const keys = manifest[list].map((item) => getOwn(item, field));
    const firsts = new Map(keys.map((key, index) => [key, index] as const).toReversed());
    const repeats = [...keys.entries()].filter(([index, key]) => firsts.get(key) !== index);
    return repeats.map(([index, key]): FieldError => [
      [list, index, field],
      `is a duplicate: ${list}[${firsts.get(key)}] ${has} ${preview(key)} too.`,
    ]);
  });
}

/** Finds local paths in a remote manifest. A prompt's URI is checked later, once it has been filled in. */
function findLocalFiles({ tools, resources }: Manifest): FieldError[] {
  const complaint = "is a file's path, but a remote manifest cannot read local files. Give a whole https URL.";
  return [
    ...tools.map(({ action }, index) => [action, ["tools", index, "action"]] as const),
    ...resources.map(({ uri }, index) => [uri, ["resources", index, "uri"]] as const),
  ]
    .filter(([location]) => !isWebUrl(location))
    .map(([, path]) => [path, complaint]);
}
