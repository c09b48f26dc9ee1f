import { convertToJson, isRecord, nestsDeeperThan, preview } from "../core/json.ts";
import type { ResolvedLimits } from "../core/limits.ts";
import { parseExact, repeatsKey, toNumeral } from "../core/numerals.ts";
import { byteLength } from "../core/text.ts";

type ReadArguments =
  | { readonly args: Record<string, unknown>; readonly problem?: undefined }
  | { readonly args?: undefined; readonly problem: string };

/** Reads a model's arguments, which are an object or its JSON text, within the limits that hold for an MCP message. */
export function readArguments(input: unknown, { messageBytes, messageDepth }: ResolvedLimits): ReadArguments {
  const tooLarge = { problem: `They are larger than the limit of ${messageBytes} bytes.` };
  let value: unknown = input ?? {};
  if (typeof input === "string") {
    if (byteLength(input) > messageBytes) return tooLarge;
    // Models send an empty text for a tool that takes no arguments.
    if (input.trim() === "") return { args: {} };
    try {
      value = parseExact(input);
    } catch {
      return { problem: `They are not valid JSON: ${preview(input)}` };
    }
  }
  if (!isRecord(value)) return { problem: `They must be a JSON object, not ${preview(value)}.` };
  if (nestsDeeperThan(value, messageDepth)) return { problem: `They nest deeper than ${messageDepth} levels.` };
  if (typeof input === "string")
    return repeatsKey(input) ? { problem: "An object has the same key twice. Give each key once." } : { args: value };

  // A large number stays a number, because whatever parsed it may have rounded it. Only a bigint is exact.
  const converted = convertToJson(value, false, toNumeral);
  if (converted.fault !== undefined) return { problem: `They hold ${converted.fault}, which JSON cannot carry.` };
  if (byteLength(JSON.stringify(converted.data)) > messageBytes) return tooLarge;
  return { args: converted.data as Record<string, unknown> };
}
