import { isDeepStrictEqual } from "node:util";
import { asList, idOf } from "../data.ts";
import { isSameItem, type FieldType } from "../model/fields.ts";
import { keyOf } from "../model/links.ts";
import { labelOf } from "../read/describe.ts";
import type { Reader } from "../read/reader.ts";
import { bullets, excerpt, joined, someBullets } from "../wording.ts";
import { actionOf, type Change } from "./changes.ts";
import type { Draft } from "./draft.ts";

/** How many records a report lists for each of adding, deleting and updating. */
const MAX_RECORDS = 30;

const verbs = {
  done: { add: "Created", delete: "Deleted", update: "Updated" },
  undone: { add: "Restored", delete: "Deleted", update: "Updated" },
  planned: { add: "Create", delete: "Delete", update: "Update" },
};

/** A change, with what the model may see of the record before and after it. */
export interface ScreenedChange extends Change {
  readonly shown: Pick<Change, "old" | "now">;
}

/** Screens a finished draft's changes. `reader` has the tree as it is after them. */
export function screenChanges(draft: Draft, reader: Reader, changes: readonly Change[]): Promise<ScreenedChange[]> {
  const screened = changes.map(async (change) => {
    const { kind, handle, old, now } = change;
    if (!reader.privacy) return { ...change, shown: { old, now } };
    // The write is done, and must not look as if it had failed because a record could not be read.
    const after = now && (await reader.screen(kind.name, now).catch(() => undefined));
    return { ...change, shown: { old: draft.shownBefore.get(keyOf({ kind: kind.name, handle })), now: after } };
  });
  return Promise.all(screened);
}

/** Describes what a write did, or what it would do. */
export async function report(
  reader: Reader,
  changes: readonly ScreenedChange[],
  tense: keyof typeof verbs,
): Promise<string> {
  for (const { kind, now, shown } of changes) {
    const record = now ? shown.now : shown.old;
    if (record) reader.remember(kind.name, record);
  }
  const groups = Object.entries(verbs[tense]).map(([action, verb]) => {
    const group = changes.filter((change) => actionOf(change) === action);
    // A new record is made after those that it needs, and is the one that was asked for.
    if (action === "add" && tense === "done") group.reverse();
    return someBullets(group, MAX_RECORDS, async (change) => `${verb} ${await reportOne(reader, change)}`);
  });
  return joined("\n", ...(await Promise.all(groups)));
}

async function reportOne(reader: Reader, { kind, handle, old, now, shown }: ScreenedChange): Promise<string> {
  if (!(now ? shown.now : shown.old)) {
    const id = (!old || shown.old) && idOf((now ?? old)!);
    return joined(" ", kind.name, id, "(hidden by GRAMPS_PRIVACY)") + (old ? "" : `, handle ${handle}`);
  }
  try {
    const line = `${kind.name} ${await reader.label(kind.name, handle)}`;
    if (!old || !now) return old ? line : `${line}, handle ${handle}`;
    const changed = Object.entries(kind.fields).filter(([, { key }]) => !isDeepStrictEqual(old[key], now[key]));
    const lines = changed.map(async ([name, { key, fieldType, isList }]) => {
      const before = shown.old?.[key];
      const after = shown.now![key];
      if (isDeepStrictEqual(before, after)) return [`${labelOf(name)}: changed, and hidden by GRAMPS_PRIVACY`];
      const differences = await (isList ? compareLists : compare)(fieldType, before, after, reader);
      return differences.map((difference) => `${labelOf(name)}: ${difference}`);
    });
    return joined("\n", line, bullets((await Promise.all(lines)).flat()));
  } catch {
    // The write is done, and must not look as if it had failed because a name could not be looked up.
    return `${kind.name} ${idOf((now ?? old)!)}`;
  }
}

/** Formats a change as `old → new`. Long texts start shortly before their first difference. */
async function compare(fieldType: FieldType, old: unknown, now: unknown, reader: Reader): Promise<string[]> {
  const [before, after] = await Promise.all([fieldType.show(old, reader), fieldType.show(now, reader)]);
  if (before === after) return ["details changed"];
  let same = 0;
  while (before[same] === after[same]) same++;
  const from = (text: string): string => (same > 100 ? `…${text.slice(same - 30).toWellFormed()}` : text);
  return [[before, after].map((text) => excerpt(from(text), 200) || "(none)").join(" → ")];
}

async function compareLists(fieldType: FieldType, old: unknown, now: unknown, reader: Reader): Promise<string[]> {
  const before = asList(old);
  const after = asList(now);
  const has = (items: unknown[], item: unknown): boolean => items.some((other) => isSameItem(fieldType, item, other));
  const say = async (verb: string, item: unknown): Promise<string> =>
    `${verb} ${(await fieldType.show(item, reader)).split("\n")[0]}`;

  const removed = before.filter((item) => !has(after, item));
  const written = after.filter((item) => !before.some((other) => isDeepStrictEqual(item, other)));
  const lines = await Promise.all([
    ...removed.map((item) => say("removed", item)),
    ...written.map(async (item) => {
      const was = before.find((other) => isSameItem(fieldType, item, other));
      return was === undefined ? say("added", item) : `${await say("changed", was)} ${await say("→", item)}`;
    }),
  ]);
  return lines.length > 0 ? lines : [after.length < before.length ? "removed a repeat" : "reordered"];
}
