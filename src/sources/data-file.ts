import { createRequire } from "node:module";
import type * as Jsonc from "jsonc-parser";
import type * as Yaml from "yaml";
import { messageOf } from "../core/errors.ts";
import { isRecord } from "../core/json.ts";
import { LocatedError } from "./load-error.ts";
import { displayPath } from "./paths.ts";
import { findMiscopied, lineAt, readTextFile } from "./text-file.ts";

export type KeyPath = readonly (string | number)[];

/** The object that a JSON or YAML file holds, with the means to say where its members are written. */
export interface DataFile {
  readonly value: Record<string, unknown>;
  /** Returns the file and line of the member at `path`, or of the nearest member that holds it. */
  locate(path: KeyPath): string;
  /** Returns an error that names the line of the member at `path`. */
  mistake(path: KeyPath, message: string): LocatedError;
}

export interface JsoncFile extends DataFile {
  /** The keys that an object has twice, of which JSON keeps only the last. */
  repeatedKeys(): { readonly path: KeyPath; readonly origin: string }[];
}

/** Reads a JSON object from a file that may have comments and trailing commas. */
export function readJsonc(file: string): JsoncFile {
  return parseJsonc(readLocated(file), displayPath(file));
}

export function parseJsonc(text: string, name: string): JsoncFile {
  const jsonc = createRequire(import.meta.url)("jsonc-parser") as typeof Jsonc;
  const originAt = (offset: number): string => `${name}:${lineAt(text, offset)}`;

  const errors: Jsonc.ParseError[] = [];
  const tree = jsonc.parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  if (errors[0]) {
    const found = findMiscopied(text);
    if (found) throw new LocatedError(`${name}:${found.line}`, found.cause);
    const words = jsonc.printParseErrorCode(errors[0].error).replace(/\B[A-Z]/g, " $&");
    throw new LocatedError(originAt(errors[0].offset), `This is not valid JSON: ${words.toLowerCase()}.`);
  }
  const value: unknown = tree ? jsonc.getNodeValue(tree) : {};
  if (!isRecord(value)) throw new LocatedError(originAt(tree!.offset), "The file must hold a JSON object.");

  const locate = (path: KeyPath): string => {
    const node = tree && jsonc.findNodeAtLocation(tree, [...path]);
    if (!node) return path.length > 0 ? locate(path.slice(0, -1)) : originAt(0);
    return originAt(node.parent?.type === "property" ? node.parent.offset : node.offset);
  };
  return {
    value,
    locate,
    mistake: (path, message) => new LocatedError(locate(path), message),
    repeatedKeys: () =>
      repeatedProperties(tree).map((property) => ({
        path: jsonc.getNodePath(property.children![1]!),
        origin: originAt(property.offset),
      })),
  };
}

function repeatedProperties(node: Jsonc.Node | undefined): Jsonc.Node[] {
  const repeated: Jsonc.Node[] = [];
  const keys = new Set<unknown>();
  for (const child of node?.children ?? []) {
    if (child.type === "property") {
      const key: unknown = child.children![0]!.value;
      if (keys.has(key)) repeated.push(child);
      keys.add(key);
    }
    repeated.push(...repeatedProperties(child));
  }
  return repeated;
}

/** Reads a text file. A failure is a `LocatedError`, so that it can be listed as a problem. */
export function readLocated(file: string): string {
  try {
    return readTextFile(file);
  } catch (error) {
    throw new LocatedError(displayPath(file), messageOf(error));
  }
}

export interface YamlFile extends DataFile {
  /** Whether the top-level member `key` has an anchor that an alias uses elsewhere. */
  isAliased(key: string): boolean;
}

/** Parses a YAML mapping. `name` is the file's name, for messages. */
export function parseYaml(written: string, name: string): YamlFile {
  const yaml = createRequire(import.meta.url)("yaml") as typeof Yaml;
  const text = written.replace(/\r\n?/g, "\n");
  const originAt = (offset: number): string => `${name}:${lineAt(text, offset)}`;
  const invalid = (offset: number, cause: string): LocatedError => {
    const found = findMiscopied(text);
    if (found) return new LocatedError(`${name}:${found.line}`, found.cause);
    return new LocatedError(originAt(offset), `This is not valid YAML: ${cause}.`);
  };

  // YAML takes "key: value" with a no-break space for one word, which is valid and means something else.
  const joined = text.search(/^[ \w"-]+:\u00a0/m);
  if (joined >= 0) throw invalid(joined, "A plain space has to follow the colon");

  const document = yaml.parseDocument(text, { merge: true, logLevel: "error", prettyErrors: false });
  const [error] = document.errors;
  if (error) throw invalid(error.pos[0], error.code === "MULTIPLE_DOCS" ? 'Remove the "---"' : error.message);
  const aliases: Yaml.Alias[] = [];
  yaml.visit(document, { Alias: (_, alias) => void aliases.push(alias) });
  let value: unknown;
  try {
    value = document.toJS() ?? {};
  } catch (cause) {
    throw invalid(aliases.find((alias) => !alias.resolve(document))?.range?.[0] ?? 0, messageOf(cause));
  }
  if (!isRecord(value)) throw invalid(document.contents?.range[0] ?? 0, "It must be a mapping of names to values");

  /** Returns the node that names the member `key` of `parent`, and the node of its value. */
  const childOf = (parent: unknown, key: string | number): { named: unknown; node: unknown } | undefined => {
    if (yaml.isAlias(parent)) return childOf(parent.resolve(document), key);
    if (yaml.isSeq(parent)) {
      const node = parent.items.find((item, index) => index === key || (yaml.isScalar(item) && item.value === key));
      return node ? { named: node, node } : undefined;
    }
    if (!yaml.isMap(parent)) return undefined;
    const withKey = (wanted: string) =>
      parent.items.find((pair) => yaml.isScalar(pair.key) && pair.key.source === wanted);
    const pair = withKey(String(key));
    return pair ? { named: pair.key, node: pair.value } : childOf(withKey("<<")?.value, key);
  };
  const locate = (path: KeyPath): string => {
    let node: unknown = document.contents;
    let offset = 0;
    for (const key of path) {
      const child = childOf(node, key);
      if (!child) break;
      node = child.node;
      if (yaml.isNode(child.named)) offset = child.named.range?.[0] ?? offset;
    }
    return originAt(offset);
  };
  return {
    value,
    locate,
    mistake: (path, message) => new LocatedError(locate(path), message),
    isAliased(key) {
      const node = document.get(key, true);
      return yaml.isNode(node) && aliases.some(({ source }) => source === node.anchor);
    },
  };
}
