import { ToolError } from "../../index.ts";
import { asData, asHandles, handleOf, type Data } from "../data.ts";
import { kindOf, kinds, type Kind, type RecordWithKind } from "../model/kinds.ts";
import { linksIn, unlink } from "../model/links.ts";
import { listRecords } from "../read/describe.ts";
import { joined } from "../wording.ts";
import type { Change } from "./changes.ts";
import type { Draft } from "./draft.ts";
import { report, screenChanges } from "./report.ts";

// The API's own DELETE is not used: it ignores another's edit, and leaves references to an enclosing place behind.

/** Deletes a record, the records that depend on it, and all references to them. A record in use needs `force`. */
export async function planDelete(draft: Draft, kind: Kind, record: Data, force: boolean): Promise<void> {
  const { view, shown } = draft;
  const handle = handleOf(record);
  const isHome = kind.name === "person" && asData(await draft.api.get("/metadata/"))["default_person"] === handle;
  const home = isHome && "This is the tree's home person. Undo brings them back, but not as the home person.";

  const hasHidden = countParts(await shown.screen(kind.name, record)) < countParts(record);
  const hidden = hasHidden && "Details that GRAMPS_PRIVACY hides would be deleted with it.";

  draft.put(kind, handle, undefined);
  const events: string[] = [];
  for (let gone = [{ kind, record }]; gone.length > 0; gone = await detach(draft, gone)) {
    events.push(...gone.flatMap((each) => asHandles(each.record["event_ref_list"])));
  }

  const changes = force ? [] : await draft.finish();
  if (changes.length > 1 || ((isHome || hasHidden) && !force)) {
    const what = `Nothing was deleted: the ${kind.name} ${await view.label(kind.name, handle)} ${changes.length > 1 || isHome ? "is in use" : "has hidden details"}.`;
    const effects = `Deleting it would ${summarise(changes)}:\n${await report(shown, await screenChanges(draft, shown, changes), "planned")}`;
    throw new ToolError(
      joined("\n", what, effects, home, hidden, "If that is what the user wants, call again with force: true."),
    );
  }
  if (home) draft.warn(home);
  await warnOfUnused(draft, events);
}

/** Counts a record's links, and its parts that could be marked private. */
function countParts(record: Data | undefined): number {
  return linksIn(record).length + (JSON.stringify(record ?? {}).match(/"private":/g)?.length ?? 0);
}

/** Removes all references to deleted records. It deletes and returns the records that are then orphaned. */
async function detach(draft: Draft, gone: readonly RecordWithKind[]): Promise<RecordWithKind[]> {
  const links = gone.map(({ kind, record }) => ({ kind: kind.name, handle: handleOf(record) }));
  const referrers = await draft.view.referrersOfAll(links);
  const orphans: RecordWithKind[] = [];
  for (const kind of kinds) {
    const handles = referrers.filter((link) => link.kind === kind.name).map(({ handle }) => handle);
    for (const record of await draft.open(kind.name, handles)) {
      const wasOrphaned = kind.isOrphaned?.(record);
      unlink(record, (link) => draft.isDeleted(link));
      if (!wasOrphaned && kind.isOrphaned?.(record)) orphans.push({ kind, record });
    }
  }
  for (const { kind, record } of orphans) draft.put(kind, handleOf(record), undefined);
  return orphans;
}

function summarise(changes: readonly Change[]): string {
  const count = (chosen: readonly Change[]): string[] =>
    kinds.flatMap((kind) => {
      const { length } = chosen.filter((change) => change.kind === kind);
      return length > 0 ? `${length} ${length === 1 ? kind.name : kind.plural}` : [];
    });
  const deleted = count(changes.filter(({ now }) => !now));
  const updated = count(changes.filter(({ now }) => now));
  return joined(", and ", `delete ${deleted.join(", ")}`, updated.length > 0 && `update ${updated.join(", ")}`);
}

/** Warns of events that no longer belong to anybody. They are not deleted, since they are evidence. */
async function warnOfUnused(draft: Draft, events: readonly string[]): Promise<void> {
  const existing = await draft.shown.load(kindOf("event"), [...new Set(events)], { backlinks: 1 });
  const unused: Data[] = [];
  for (const event of existing) {
    const referrers = await draft.view.referrers("event", handleOf(event));
    if (referrers.every((link) => draft.isDeleted(link))) unused.push(event);
  }
  if (unused.length === 0) return;
  const list = await listRecords(draft.view, "event", unused, 25);
  draft.warn(`These now belong to nobody, and stay until they are deleted:\n${list}`);
}
