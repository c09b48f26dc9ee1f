// A stored task's arguments under today's schema, which may not be the one that accepted them.
import { isRecord, getOwn, preview, type JsonSchema } from "../../core/json.ts";
import type { Arguments, ValidArguments } from "../../schema/arguments.ts";
import { compile } from "../../schema/compile.ts";
import type { StoredCall } from "./start.ts";

type Values = Record<string, unknown>;

export interface RestoredArguments {
  readonly args: Values;
  readonly extra: Values;
}

/** The keywords that limit a value's size, and say nothing about what it means. */
const BOUND = /^((min|max)(imum|Length|Items|Properties)|exclusiveM(in|ax)imum|multipleOf)$/;

/**
 * Checks the arguments again, since a schema can make values that JSON does not hold. It throws if the tool would lose
 * one of them, lack one, or get one of a type that it does not expect. Then the task is deferred.
 */
export async function restoreArguments(schema: Arguments, call: StoredCall): Promise<RestoredArguments> {
  const parsed = await schema.parse(call.sent);
  if (parsed.problem === undefined) return withSettled(schema, call, parsed, call.settled);
  // The release or the tool that accepted them may have allowed more repairs. Those count if they gave the same types.
  const repaired = await schema.reparse(call.sent);
  if (repaired.problem !== undefined) return despiteBounds(schema, call);
  return withSettled(schema, call, repaired, call.isJson ? { ...call.sent, ...call.settled } : call.settled);
}

/** The names of the arguments that were sent, and that the tool does not get among its declared ones. */
export function unusedNames({ dropped, emptied = [], extra }: ValidArguments): string[] {
  return [...dropped, ...emptied, ...Object.keys(extra)];
}

function withSettled(schema: Arguments, call: StoredCall, parsed: ValidArguments, accepted: Values): RestoredArguments {
  // A task of store format 1 records only the keys that were dropped.
  const unused = call.unused ? unusedNames(parsed) : parsed.dropped;
  // A transform may add keys that the schema does not list.
  const added = new Set(schema.undeclared(parsed.args));
  const defaults = schema.undeclared(call.settled).filter((name) => !added.has(name));
  refuseToDrop([...unused, ...defaults], call);
  const retyped = Object.keys(accepted).find((name) => !isSameType(accepted[name], getOwn(parsed.args, name)));
  if (retyped !== undefined) throw misfit(`${preview(retyped)} has another type now`);
  return { args: { ...parsed.args, ...call.settled }, extra: parsed.extra };
}

/** A task that was accepted goes on under tighter bounds, with any new defaults. */
async function despiteBounds(schema: Arguments, call: StoredCall): Promise<RestoredArguments> {
  const args = { ...defaultsOf(schema.json), ...call.sent, ...call.settled };
  refuseToDrop(schema.undeclared(args), call);
  const text = JSON.stringify(schema.json, (key, value: unknown) =>
    typeof value === "number" && BOUND.test(key) ? undefined : value,
  );
  const { issues } = await compile(JSON.parse(text) as JsonSchema, "input").check(args);
  if (call.isJson && !issues) return { args, extra: {} };
  const name = issues?.[0]?.path[0];
  throw misfit(name === undefined ? "it refuses them" : `${preview(name)} is missing or invalid`);
}

function defaultsOf({ properties = {} }: JsonSchema): Values {
  const defaults = Object.entries(properties as Values).map(([name, field]) => [name, getOwn(field, "default")]);
  return Object.fromEntries(defaults.filter(([, value]) => value !== undefined)) as Values;
}

/** Throws for an argument that the tool would not get, unless that was already so when the call was accepted. */
function refuseToDrop(names: readonly string[], { unused, notes }: StoredCall): void {
  const known = new Set(unused);
  const isNoted = (name: string): boolean =>
    unused === undefined && notes.some((note) => note.type === "text" && note.text.includes(preview(name)));
  const lost = names.find((name) => !known.has(name) && !isNoted(name));
  if (lost !== undefined) throw misfit(`${preview(lost)} would be dropped`);
}

/** Compares the parts that both values have. */
function isSameType(before: unknown, now: unknown): boolean {
  if (before === undefined || before === null || now === undefined || now === null) return true;
  if (Array.isArray(before)) return Array.isArray(now) && before.every((item, index) => isSameType(item, now[index]));
  if (!isRecord(before)) return typeof before === typeof now;
  return isRecord(now) && Object.keys(before).every((key) => isSameType(before[key], getOwn(now, key)));
}

function misfit(reason: string): Error {
  return new Error(`Its arguments no longer fit the tool's schema: ${reason}.`);
}
