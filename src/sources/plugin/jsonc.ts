import { createRequire } from "node:module";
import type * as Jsonc from "jsonc-parser";
import { messageOf } from "../../core/errors.ts";
import { isRecord } from "../../core/json.ts";
import { displayPath } from "../display-path.ts";
import { LocatedError } from "../load-error.ts";
import { findMiscopied } from "../miscopied.ts";
import { lineAt, readTextFile } from "../text-file.ts";

/** A JSON object from a file that may have comments and trailing commas. */
export interface JsoncFile {
  readonly value: Record<string, unknown>;
  /** An error that names the line of the member at `path`. */
  mistake(path: Jsonc.JSONPath, message: string): LocatedError;
}

export function readJsonc(file: string): JsoncFile {
  const jsonc = createRequire(import.meta.url)("jsonc-parser") as typeof Jsonc;
  const text = read(file);
  const at = (offset: number, message: string): LocatedError =>
    new LocatedError(`${displayPath(file)}:${lineAt(text, offset)}`, message);

  const errors: Jsonc.ParseError[] = [];
  const tree = jsonc.parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  if (errors[0]) {
    const found = findMiscopied(text);
    if (found) throw new LocatedError(`${displayPath(file)}:${found.line}`, found.cause);
    const words = jsonc.printParseErrorCode(errors[0].error).replace(/\B[A-Z]/g, " $&");
    throw at(errors[0].offset, `This is not valid JSON: ${words.toLowerCase()}.`);
  }
  const value: unknown = tree ? jsonc.getNodeValue(tree) : {};
  if (!isRecord(value)) throw at(tree!.offset, "The file must hold a JSON object.");
  return { value, mistake: (path, message) => at(jsonc.findNodeAtLocation(tree!, path)?.offset ?? 0, message) };
}

function read(file: string): string {
  try {
    return readTextFile(file);
  } catch (error) {
    throw new LocatedError(displayPath(file), messageOf(error));
  }
}
