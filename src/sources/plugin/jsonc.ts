import { createRequire } from "node:module";
import type * as Jsonc from "jsonc-parser";
import { messageOf } from "../../core/errors.ts";
import { isRecord } from "../../core/json.ts";
import { displayPath } from "../display-path.ts";
import { LocatedError } from "../load-error.ts";
import { findMiscopied } from "../miscopied.ts";
import { lineAt, readTextFile } from "../text-file.ts";

export type KeyPath = readonly (string | number)[];

/** The object that a JSON or YAML file holds, with the means to say where its members are written. */
export interface DataFile {
  readonly value: Record<string, unknown>;
  /** The file and line of the member at `path`, or of the nearest member that holds it. */
  locate(path: KeyPath): string;
  /** An error that names the line of the member at `path`. */
  mistake(path: KeyPath, message: string): LocatedError;
}

export interface JsoncFile extends DataFile {
  /** The keys that an object has twice, of which JSON keeps only the last. */
  repeatedKeys(): { readonly path: KeyPath; readonly origin: string }[];
}

/** Reads a JSON object from a file that may have comments and trailing commas. `prepare` may rewrite its text first. */
export function readJsonc(file: string, prepare = (text: string) => text): JsoncFile {
  return parseJsonc(prepare(read(file)), displayPath(file));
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

function read(file: string): string {
  try {
    return readTextFile(file);
  } catch (error) {
    throw new LocatedError(displayPath(file), messageOf(error));
  }
}
