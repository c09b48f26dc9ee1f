// Restores a stored call's user and arguments under today's code, which may not be the code that accepted the call.
import { permits } from "../../access/rules.ts";
import { isUser, type User } from "../../core/access.ts";
import { withTimeout } from "../../core/async.ts";
import { getOwn, isRecord, preview, type JsonSchema } from "../../core/json.ts";
import { inUnits } from "../../core/units.ts";
import type { Catalog } from "../../runtime/catalog/catalog.ts";
import type { ToolEntry } from "../../runtime/catalog/entries.ts";
import { VisibleCatalog } from "../../runtime/catalog/visible-catalog.ts";
import type { RuntimeDeps } from "../../runtime/deps.ts";
import { Arguments, type ValidArguments } from "../../schema/arguments.ts";
import { compile, type Checked } from "../../schema/compile.ts";
import type { Validator } from "../../schema/validator.ts";
import { unusedNames, type StoredCall } from "./stored-call.ts";

type Values = Record<string, unknown>;

interface RestoredArguments {
  readonly args: Values;
  readonly extra: Values;
}

interface RestoredUser {
  readonly user?: User;
  /** Why the task may not go on. */
  readonly refusal?: string | undefined;
}

/** Restores a stored call's user and arguments for today's code. If this throws, the task is deferred. */
export async function restoreCall(
  deps: RuntimeDeps,
  catalog: Catalog,
  entry: ToolEntry,
  call: StoredCall,
): Promise<RestoredUser & RestoredArguments> {
  const { timeout } = deps.limits;
  const restore = async (): Promise<RestoredUser & RestoredArguments> => ({
    ...(await restoreUser(deps, catalog, entry, call)),
    ...(await restoreArguments(deps.validator, entry.arguments, call)),
  });
  return withTimeout(timeout, restore(), () => {
    throw new Error(`The app's services, its loadUser or the check of the arguments took over ${inUnits(timeout)}.`);
  });
}

async function restoreUser(
  deps: RuntimeDeps,
  catalog: Catalog,
  entry: ToolEntry,
  { userId, remote }: StoredCall,
): Promise<RestoredUser> {
  await deps.services.of(entry.app);
  const { loadUser } = catalog.app.config;
  const denied = `The task was stopped, because its caller may no longer use ${entry.name}.`;
  if (userId === undefined)
    return { refusal: permits(entry.rules, undefined, entry.subject, deps.log) ? undefined : denied };
  // `allow` was checked when the call was made, and cannot be checked again with only an id.
  if (!loadUser) return { user: { id: userId } };
  const user = await loadUser(userId, await deps.services.of(catalog.app));
  if (!isUser(user)) return { refusal: "The task was stopped, because its user no longer exists." };
  return { user, refusal: VisibleCatalog.isOpenTo(catalog, entry, { user, remote }, deps.log) ? undefined : denied };
}

/** The keywords that limit a value's size, and say nothing about what it means. */
const BOUND = /^((min|max)(imum|Length|Items|Properties)|exclusiveM(in|ax)imum|multipleOf)$/;

/**
 * Checks the arguments again, since a schema can make values that JSON does not hold. It throws if the tool would lose
 * one of them, lack one, or get one of a type that it does not expect. Then the task is deferred.
 */
async function restoreArguments(
  validator: Validator,
  current: Arguments,
  call: StoredCall,
): Promise<RestoredArguments> {
  const schema = call.unused ? current : ignoringStripped(validator, current);
  const parsed = await schema.parse(call.sent);
  if (parsed.problem === undefined) return withSettled(schema, call, parsed, call.settled);
  // The release or the tool that accepted them may have allowed more repairs. Those count if they gave the same types.
  const repaired = await schema.reparse(call.sent);
  if (repaired.problem !== undefined) return restoreIgnoringBounds(validator, schema, call);
  return withSettled(schema, call, repaired, call.isJson ? { ...call.sent, ...call.settled } : call.settled);
}

/**
 * Returns a check that finds undeclared keys by the listed schema alone. A task of store format 1 was accepted in that
 * way, so it has no record of the keys that zod removed in a pipe or a union.
 */
function ignoringStripped(validator: Validator, { schema, options }: Arguments): Arguments {
  async function check(given: unknown): Promise<Checked> {
    const checked = await schema.check(given);
    return checked.issues ? checked : { value: checked.value };
  }
  return new Arguments({ ...schema, check }, validator, options);
}

function withSettled(schema: Arguments, call: StoredCall, parsed: ValidArguments, accepted: Values): RestoredArguments {
  // A task of store format 1 records only the keys that were dropped.
  const unused = call.unused ? unusedNames(parsed) : parsed.dropped;
  // A transform may add keys that the schema does not list.
  const added = new Set(schema.undeclared(parsed.args));
  const defaults = schema.undeclared(call.settled).filter((name) => !added.has(name));
  refuseToDrop([...unused, ...defaults], call);
  const retyped = Object.keys(accepted).find((name) => !isSameType(accepted[name], getOwn(parsed.args, name)));
  if (retyped !== undefined) throw mismatchError(`${preview(retyped)} has another type now`);
  return { args: { ...parsed.args, ...call.settled }, extra: parsed.extra };
}

/** Restores arguments that fail only because the schema's bounds have been tightened since. New defaults are applied. */
async function restoreIgnoringBounds(
  validator: Validator,
  schema: Arguments,
  call: StoredCall,
): Promise<RestoredArguments> {
  const args = { ...defaultsOf(schema.json), ...call.sent, ...call.settled };
  refuseToDrop(schema.undeclared(args), call);
  const text = JSON.stringify(schema.json, (key, value: unknown) =>
    typeof value === "number" && BOUND.test(key) ? undefined : value,
  );
  const { issues } = await compile(JSON.parse(text) as JsonSchema, "input", validator).check(args);
  if (call.isJson && !issues) return { args, extra: {} };
  const name = issues?.[0]?.path[0];
  throw mismatchError(name === undefined ? "it refuses them" : `${preview(name)} is missing or invalid`);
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
  if (lost !== undefined) throw mismatchError(`${preview(lost)} would be dropped`);
}

/** Whether two values have the same types, in the parts that both of them have. */
function isSameType(before: unknown, now: unknown): boolean {
  if (before === undefined || before === null || now === undefined || now === null) return true;
  if (Array.isArray(before)) return Array.isArray(now) && before.every((item, index) => isSameType(item, now[index]));
  if (!isRecord(before)) return typeof before === typeof now;
  return isRecord(now) && Object.keys(before).every((key) => isSameType(before[key], getOwn(now, key)));
}

function mismatchError(reason: string): Error {
  return new Error(`Its arguments no longer fit the tool's schema: ${reason}.`);
}
