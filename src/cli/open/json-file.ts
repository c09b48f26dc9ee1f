import { messageOf, SetupError } from "../../core/errors.ts";
import { findMiscopied } from "../../sources/miscopied.ts";
import { lineAt, readTextFile } from "../../sources/text-file.ts";

export function readJsonFile(path: string): unknown {
  const text = readTextFile(path);
  try {
    return JSON.parse(text);
  } catch (error) {
    const miscopied = findMiscopied(text);
    if (miscopied) throw new SetupError(`${path}:${miscopied.line}: ${miscopied.cause}`);
    const position = /at position (\d+)/.exec(messageOf(error))?.[1];
    const line = position === undefined ? "" : `:${lineAt(text, Number(position))}`;
    throw new SetupError(`${path}${line} is not valid JSON: ${messageOf(error).replace(/\s+/g, " ")}`);
  }
}
