import { preview, type JsonSchema } from "../../core/json.ts";
import { sameJson } from "../../schema/values.ts";

export interface Difference {
  readonly verdict: "breaking" | "undecided" | "safe";
  /** The part that has changed, such as `input.stops[].by`. It is empty for the whole item. */
  readonly path: string;
  readonly message: string;
  /** The two versions of a text. */
  readonly before?: unknown;
  readonly after?: unknown;
}

export function compareTexts(
  before: JsonSchema,
  after: JsonSchema,
  fields: readonly string[],
  path: string,
): Difference[] {
  return fields
    .filter((field) => !sameJson(before[field], after[field]))
    .map((field) => ({
      verdict: "safe",
      path,
      message: `${field} changed`,
      before: before[field],
      after: after[field],
    }));
}

export function compareValue(
  path: string,
  before: unknown,
  after: unknown,
  verdict: Difference["verdict"],
): Difference[] {
  const show = (value: unknown): string => (value === undefined ? "not set" : preview(value));
  return sameJson(before, after) ? [] : [{ verdict, path, message: `was ${show(before)}, and is now ${show(after)}` }];
}
