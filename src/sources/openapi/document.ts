// Reads an OpenAPI document and the files that it refers to. References are looked up on demand, and never expanded.
import { realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { messageOf, SetupError } from "../../core/errors.ts";
import { getOwn, isRecord, preview } from "../../core/json.ts";
import { decodePercents } from "../../core/uri-template.ts";
import type { Network } from "../../sandbox/net/network.ts";
import { fromPointer, valueAt } from "../../schema/values.ts";
import { parseJsonc } from "../data-file.ts";
import type { LoadSettings } from "../locations.ts";
import { labelOf, type FileOrUrl } from "../manifest/file-or-url.ts";
import { isFile, isInside, pathIn } from "../paths.ts";
import { decodeFile, findMiscopied, readBytes } from "../text-file.ts";

/** An object of the document. Nothing has checked its members. */
export type Part = Readonly<Record<string, unknown>>;

type OnFile = LoadSettings["onFile"];

/** An operation cannot become a tool. The message is the reason that `list` shows. */
export class Unsupported extends Error {}

/** A reference leads to a file that has not been read yet. */
class NotLoaded extends Error {}

const MAX_DOCUMENT_BYTES = 64 * 1024 * 1024;
const MAX_FILES = 5000;
const MAX_REFERENCE_CHAIN = 32;
const NO_LOCAL_FILES = "A document on the web cannot refer to a local file.";

export function partOf(value: unknown): Part {
  return isRecord(value) ? value : {};
}

export function listOf(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : [];
}

export function textOf(value: unknown): string | undefined {
  return typeof value === "string" && value.trim() !== "" ? value.trim() : undefined;
}

export async function readText(
  target: FileOrUrl,
  network: Network,
  headers: Readonly<Record<string, string>> = {},
): Promise<string> {
  const label = labelOf(target);
  if (typeof target === "string") {
    if ((statSync(target, { throwIfNoEntry: false })?.size ?? 0) > MAX_DOCUMENT_BYTES)
      throw new SetupError(`${label} is too large: the limit is ${MAX_DOCUMENT_BYTES} bytes.`);
    return decodeFile(readBytes(target, label), label);
  }
  const reply = await network.fetch(target.href, { headers, maxBytes: MAX_DOCUMENT_BYTES }).catch((error: unknown) => {
    throw new SetupError(`Cannot download ${label}. ${messageOf(error)}`);
  });
  if (reply.status >= 300) throw new SetupError(`Cannot download ${label}. The server answered ${reply.status}.`);
  return decodeFile(reply.bytes, label);
}

async function parse(text: string, label: string): Promise<unknown> {
  if (/^\s*\{\s*"/.test(text)) {
    try {
      return JSON.parse(text);
    } catch {
      // This parser is slower, but it takes comments, and names the line of a mistake.
      return parseJsonc(text, label).value;
    }
  }
  // The `yaml` package, which reads manifests, takes eight times as long, and documents have megabytes.
  const { load, CORE_SCHEMA, mergeTag, YAMLException } = await import("js-yaml");
  try {
    return load(text, { schema: CORE_SCHEMA.withTags(mergeTag), json: true, maxDepth: 400 });
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const found = findMiscopied(text);
    if (found) throw new SetupError(`${label}:${found.line}: ${found.cause}`);
    throw new SetupError(`${label}:${(error.mark?.line ?? 0) + 1}: This is not valid YAML: ${error.reason}.`);
  }
}

export async function parseDocument(
  text: string,
  target: FileOrUrl,
  network: Network,
  onFile?: OnFile,
): Promise<ApiDocument> {
  const label = labelOf(target);
  const root = partOf(await parse(text, label));
  const version = root["openapi"] ?? root["swagger"];
  if (version === undefined) {
    const cause = findMiscopied(text)?.cause ?? 'It has no "openapi" or "swagger" field.';
    throw new SetupError(`${label} is not an OpenAPI document. ${cause}`);
  }
  // YAML reads an unquoted 2.0 as the number 2.
  if (!/^(2|3|2\.0|3\.[0-2](\..*)?)$/.test(typeof version === "string" ? version : preview(version)))
    throw new SetupError(`${label} has the version ${preview(version)}. OpenAPI 2.0 to 3.2 can be read.`);
  return new ApiDocument(root, target, network, onFile);
}

export class ApiDocument {
  readonly root: Part;
  readonly url: URL;
  readonly isSwagger: boolean;
  readonly #network: Network;
  readonly #onFile: OnFile;
  /** The content of each file that has been read, or the reason why it could not be, by its URL. */
  readonly #files = new Map<string, unknown>();
  /** The objects that come from other files on the web. */
  readonly #downloaded = new WeakSet<object>();
  readonly #targets = new Map<string, unknown>();

  constructor(root: Part, target: FileOrUrl, network: Network, onFile: OnFile) {
    this.root = root;
    this.url = target instanceof URL ? new URL(target) : pathToFileURL(target);
    this.url.hash = "";
    this.isSwagger = root["openapi"] === undefined;
    this.#network = network;
    this.#onFile = onFile;
    this.#files.set(this.url.href, root);
  }

  /** Whether a part was read from a file on this machine. */
  isLocal(part: object): boolean {
    return this.url.protocol === "file:" && !this.#downloaded.has(part);
  }

  /** Runs `read`, and runs it again after loading each file that it turns out to need. */
  async withFiles<Value>(read: () => Value): Promise<Value> {
    for (;;) {
      try {
        return read();
      } catch (error) {
        if (!(error instanceof NotLoaded)) throw error;
        const loading = this.#load(new URL(error.message));
        this.#files.set(error.message, await loading.catch((cause: unknown) => new Unsupported(messageOf(cause))));
      }
    }
  }

  /** Returns what a reference points at. Call it inside `withFiles`. */
  target(ref: string): unknown {
    const found = this.#targets.get(ref) ?? this.#find(ref);
    if (found === undefined) throw new Unsupported(`The reference ${preview(ref)} leads to nothing.`);
    this.#targets.set(ref, found);
    return found;
  }

  /** Follows the references of a part that is not a schema. Members beside a `$ref` override those of its target. */
  resolve(value: unknown): Part {
    let part = partOf(value);
    for (let steps = 0; typeof part["$ref"] === "string"; steps++) {
      const { $ref, ...own } = part;
      if (steps === MAX_REFERENCE_CHAIN) throw new Unsupported(`The reference ${preview($ref)} leads to itself.`);
      part = { ...partOf(this.target($ref as string)), ...own };
    }
    return part;
  }

  #find(ref: string): unknown {
    const [address = "", fragment = ""] = ref.split("#", 2);
    if (!URL.canParse(address, this.url.href)) return undefined;
    const { href } = new URL(address, this.url);
    if (!this.#files.has(href)) {
      const identified = this.#schemaWith("$id", address);
      if (identified) return valueAt(identified, fromPointer(decodePercents(fragment)));
      throw new NotLoaded(href);
    }
    const file = this.#files.get(href);
    if (file instanceof Unsupported) throw file;
    if (fragment !== "" && !fragment.startsWith("/")) return this.#schemaWith("$anchor", fragment);
    return valueAt(file, fromPointer(decodePercents(fragment)));
  }

  #schemaWith(keyword: "$id" | "$anchor", value: string): unknown {
    const schemas = partOf(getOwn(this.root["components"], "schemas"));
    return Object.values(schemas).find((schema) => getOwn(schema, keyword) === value);
  }

  async #load(url: URL): Promise<unknown> {
    if (this.#files.size >= MAX_FILES) throw new Error(`The document refers to more than ${MAX_FILES} files.`);
    const target = url.protocol === "file:" ? this.#confined(fileURLToPath(url)) : url;
    const content = await parse(await readText(target, this.#network), labelOf(target));
    const parts = new Set([content]);
    for (const part of parts) {
      if (typeof part !== "object" || part === null) continue;
      for (const child of Object.values(part)) parts.add(child);
      if (target instanceof URL) this.#downloaded.add(part);
      // A reference starts at its own file, so each is made absolute.
      if (!isRecord(part) || typeof part["$ref"] !== "string" || !URL.canParse(part["$ref"], url.href)) continue;
      const absolute = new URL(part["$ref"], url);
      if (target instanceof URL && absolute.protocol === "file:") throw new Error(NO_LOCAL_FILES);
      part["$ref"] = absolute.href;
    }
    return content;
  }

  /** Throws unless the document may read a file. Somebody else may have written it, and a schema is shown to callers. */
  #confined(path: string): string {
    if (this.url.protocol !== "file:") throw new Error(NO_LOCAL_FILES);
    const folder = dirname(fileURLToPath(this.url));
    const outside = new Error(
      `A reference leads to ${labelOf(path)}, which is hidden or outside the document's folder.`,
    );
    if (!isInside(folder, path) || /(^|\/)\./.test(pathIn(folder, path))) throw outside;
    this.#onFile?.(path);
    if (!isFile(path)) throw new Error(`There is no file ${labelOf(path)}.`);
    if (!isInside(realpathSync(folder), realpathSync(path))) throw outside;
    return path;
  }
}
