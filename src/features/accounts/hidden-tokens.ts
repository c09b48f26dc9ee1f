// Keeps the tokens that a call has been given out of everything that leaves it, also when a tool or an API repeats one.
import { ToolError } from "../../core/errors.ts";
import { createMasker, MASK } from "../../core/value-search.ts";
import type { Run } from "../../runtime/call/run.ts";

const LEFT_OUT = "[This content was left out, because it holds an access token.]";

/** Makes `run.redact` hide `token` too, also where it is escaped or in base64. */
export function hideFrom(run: Run, token: string): void {
  const tokens = tokensByRun.get(run) ?? new Set<string>();
  if (tokens.has(token)) return;
  tokensByRun.set(run, tokens.add(token));
  const mask = createMasker([token]);
  // This hides the run's earlier tokens, and those of the call that made it.
  const earlier = run.redact ?? (<Value>(value: Value): Value => value);
  run.redact = <Value>(value: Value): Value => redact(earlier(value), mask, new Map()) as Value;
}

const tokensByRun = new WeakMap<Run, Set<string>>();

/** Returns `value` itself if `mask` changes none of its strings, and otherwise a masked copy. */
function redact(value: unknown, mask: (text: string) => string, seen: Map<object, unknown>): unknown {
  if (typeof value === "string") return mask(value);
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return value;
  if (seen.has(value)) return seen.get(value);
  // A reference back to a value that is still being read is left out of a copy.
  seen.set(value, undefined);
  const result = redactObject(value, (item) => redact(item, mask, seen));
  seen.set(value, result);
  return result;
}

function redactObject(value: object, redactItem: (item: unknown) => unknown): unknown {
  // These keep their contents where `Object.entries` does not look, and a logger still prints them.
  if ([URL, URLSearchParams, Headers, Map, Set].some((kind) => value instanceof kind)) {
    const contents = value instanceof URL ? value.href : [...(value as Iterable<unknown>)];
    return redactItem(contents) === contents ? value : MASK;
  }
  const entries = value instanceof Error ? entriesOfError(value) : Object.entries(value);
  const copies = entries.map(([key, item]): [string, unknown] => [redactItem(key) as string, redactItem(item)]);
  const isClean = copies.every(
    ([key, item], index) => key === entries[index]![0] && Object.is(item, entries[index]![1]),
  );
  return isClean ? value : rebuild(value, copies);
}

/** An error's own fields count too, since HTTP libraries put the request's headers there. */
function entriesOfError(error: Error): [string, unknown][] {
  const keys = new Set(["name", "message", ...Object.getOwnPropertyNames(error)]);
  return Array.from(keys, (key) => [key, Reflect.get(error, key)]);
}

function rebuild(original: object, entries: readonly [string, unknown][]): unknown {
  if (Array.isArray(original)) return entries.map(([, item]) => item);
  const fields = Object.fromEntries(entries);
  if (!(original instanceof Error)) return withoutMaskedBytes(fields);
  return Object.assign(original instanceof ToolError ? new ToolError("", original) : new Error(), fields);
}

/** Base64 with a mask in it cannot be decoded, so a picture, a sound or a blob that held a token becomes a notice. */
function withoutMaskedBytes(fields: Record<string, unknown>): Record<string, unknown> {
  const { type, data, uri, blob } = fields;
  const isMasked = (bytes: unknown): boolean => typeof bytes === "string" && bytes.includes(MASK);
  if ((type === "image" || type === "audio") && isMasked(data)) return { type: "text", text: LEFT_OUT };
  return uri !== undefined && isMasked(blob) ? { uri, text: LEFT_OUT } : fields;
}
