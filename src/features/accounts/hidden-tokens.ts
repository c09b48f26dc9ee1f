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
  const entries = value instanceof Error ? entriesOfError(value) : Object.entries(value);
  const copies = entries.map(([key, item]): [string, unknown] => [
    redact(key, spellings, seen) as string,
    redact(item, spellings, seen),
  ]);
  const isClean = copies.every(
    ([key, item], index) => key === entries[index]![0] && Object.is(item, entries[index]![1]),
  );
  const result = isClean ? value : rebuild(value, copies);
  seen.set(value, result);
  return result;
}

/** These are the parts of an error that are ever logged, stored or shown. */
function entriesOfError({ name, message, stack, cause }: Error): [string, unknown][] {
  return Object.entries({ name, message, stack, cause });
}

function rebuild(original: object, entries: readonly [string, unknown][]): unknown {
  if (Array.isArray(original)) return entries.map(([, item]) => item);
  const fields = Object.fromEntries(entries);
  if (!(original instanceof Error)) return fields;
  return Object.assign(original instanceof ToolError ? new ToolError("", original) : new Error(), fields);
}
