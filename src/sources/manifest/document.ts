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
import { messageOf, SetupError } from "../../core/errors.ts";
import { nestsDeeperThan } from "../../core/json.ts";
import { findMiscopied } from "../miscopied.ts";

export type FieldPath = readonly PropertyKey[];

/** Something that is wrong with a field, in the words that `describe` takes. */
export type FieldError = readonly [path: FieldPath, complaint: string];

const MAX_DEPTH = 100;

const rewordings: Readonly<Partial<Record<ErrorCode, string>>> = {
  MULTIPLE_DOCS: 'a second document starts here, after "---"',
  BLOCK_AS_IMPLICIT_KEY: 'either text with ": " in it needs quotes, or the next line is indented too far',
};

/** A manifest's YAML, which knows where each field is. */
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

  /** As plain values, with aliases resolved. */
  toData(): unknown {
    try {
      const data: unknown = this.yaml.toJS();
      if (nestsDeeperThan(data, MAX_DEPTH)) throw new Error("it nests too deeply, or an alias refers to itself");
      return data;
    } catch (error) {
      throw new SetupError(`${this.label} cannot be read: ${messageOf(error)}.`);
    }
  }

  /** For a manifest that is faulty: throws if that comes of how it was copied. */
  checkCopying(): void {
    const found = findMiscopied(this.#text);
    if (found) throw new SetupError(`${this.label}:${found.line}: ${found.cause}`);
  }

  /** The file and line of a field, or of the nearest thing around it that is there. */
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

  /** `complaint` goes on from the field's name, as "must be a list" does. */
  describe(path: FieldPath, complaint: string): string {
    const field = path.map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key)}`)).join("");
    return `${this.where(path)}: ${field.slice(1)} ${complaint}`;
  }

  #at(offset: number): string {
    return `${this.label}:${this.#lines.linePos(offset).line}`;
  }

  /** YAML reads a comment of JavaScript's as a part of the key or value beside it, which would change without a word. */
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
