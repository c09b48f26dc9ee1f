// A raw transaction is the API's only write that is atomic and notices another's edit.
import type { Api } from "../api/api.ts";
import { Refusal } from "../api/transport.ts";
import { isData, type Data } from "../data.ts";
import { modifiers } from "../dates/date.ts";
import { Reader } from "../read/reader.ts";
import { actionOf, Conflict, type Change } from "./changes.ts";
import { classOf, isSameStored, loadStored } from "./stored.ts";

/** Saves all the changes, or throws a `Conflict` and saves none. Gives the API's account of them. */
export async function transact(api: Api, changes: readonly Change[], message: string): Promise<Data[]> {
  for (const guard of [asGuard, (old: unknown) => old]) {
    const json = changes.map((change) => ({
      type: actionOf(change),
      _class: classOf(change.kind),
      handle: change.handle,
      old: guard(change.old ?? null),
      new: change.now ?? null,
    }));
    try {
      return await api.write({ path: "/transactions/", query: { message }, json });
    } catch (error) {
      if (!(error instanceof Refusal) || error.detail !== "Object has changed") throw error;
    }
    // That wrote nothing. If nothing has changed either, this Gramps compares dates in full and needs no help.
    await blame(api, changes);
  }
  throw new Conflict("one of the records");
}

/** Throws a `Conflict` that names the first record which is not as the changes expect. */
async function blame(api: Api, changes: readonly Change[]): Promise<void> {
  const reader = new Reader(api, { isStrict: true });
  for (const kind of new Set(changes.map((change) => change.kind))) {
    const expected = changes.filter((change) => change.kind === kind && change.old);
    const handles = expected.map(({ handle }) => handle);
    const stored = await loadStored(reader, kind, handles);
    const stale = expected.find(({ old }, index) => !isSameStored(old, stored[index]));
    if (stale) throw new Conflict(`the ${kind.name} ${await reader.label(kind.name, stale.handle)}`);
  }
}

/**
 * A record as the `old` of a transaction, which the server only compares with what it has.
 *
 * Gramps takes two dates for equal if either their days or their texts are, so it misses most edits of a date. Each date
 * here has the one of the two that does not matter to it spoiled, which leaves the other to decide.
 */
function asGuard(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(asGuard);
  if (!isData(value)) return value;
  const { date, ...rest } = value;
  const guard = Object.fromEntries(Object.entries(rest).map(([key, member]) => [key, asGuard(member)]));
  if (!isData(date)) return { ...value, ...guard };
  const spoiled = date["modifier"] === modifiers.text ? { dateval: [] } : { text: null };
  return { ...guard, date: { ...date, ...spoiled } };
}
