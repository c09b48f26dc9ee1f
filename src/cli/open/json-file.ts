import { messageOf, SetupError } from "../../core/errors.ts";
import { readTextFile } from "../../sources/text-file.ts";

export function readJsonFile(path: string): unknown {
  const text = readTextFile(path);
  try {
    return JSON.parse(text);
  } catch (error) {
    const position = /at position (\d+)/.exec(messageOf(error))?.[1];
    const line = position === undefined ? "" : `:${text.slice(0, Number(position)).split("\n").length}`;
    throw new SetupError(`${path}${line} is not valid JSON: ${messageOf(error).replace(/\s+/g, " ")}`);
  }
}
