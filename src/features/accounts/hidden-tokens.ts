// Keeps the tokens that a call has been given out of everything that leaves it, also when a tool or an API repeats one.
import { ToolError } from "../../core/errors.ts";
import type { Run } from "../../runtime/call/run.ts";

const MASK = "[secret]";

/** Makes `run.redact` hide `token` too, as it is and as a URL or JSON spells it. */
export function hideFrom(run: Run, token: string): void {
  const known = spellingsByRun.get(run) ?? new Set<string>();
  if (!spellingsByRun.has(run)) {
    // An inner call starts with the function of the call that made it.
    const inherited = run.redact ?? (<Value>(value: Value): Value => value);
    run.redact = <Value>(value: Value): Value => redact(inherited(value), known, new Map()) as Value;
    spellingsByRun.set(run, known);
  }
  known.add(token).add(encodeURIComponent(token)).add(JSON.stringify(token).slice(1, -1));
}

const spellingsByRun = new WeakMap<Run, Set<string>>();

/** Returns `value` itself if it holds none of the spellings, and otherwise a copy without them. */
function redact(value: unknown, spellings: ReadonlySet<string>, seen: Map<object, unknown>): unknown {
  if (typeof value === "string") {
    let text = value;
    for (const spelling of spellings) text = text.replaceAll(spelling, MASK);
    return text;
  }
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return value;
  if (seen.has(value)) return seen.get(value);
  // A reference back to a value that is still being read is left out of a copy.
  seen.set(value, undefined);
  const result = redactObject(value, (item) => redact(item, spellings, seen));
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
  if (!(original instanceof Error)) return fields;
  return Object.assign(original instanceof ToolError ? new ToolError("", original) : new Error(), fields);
}
