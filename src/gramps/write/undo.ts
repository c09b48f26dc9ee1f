import { ToolError } from "../../index.ts";
import type { Api } from "../api/api.ts";
import { history } from "../api/history.ts";
import type { HistoryEntry } from "../backend.ts";
import { asData, asList, idOf, toTable, type Data, type Link } from "../data.ts";
import { kinds, type Kind } from "../model/kinds.ts";
import { keyOf } from "../model/links.ts";
import { listLinks } from "../read/describe.ts";
import { isSameStored, toChanges, type Change } from "./changes.ts";
import type { Draft } from "./draft.ts";
import type { Writer } from "./writer.ts";

// The API's own undo is not used. It fails on a delete unless it is forced, which discards later edits, and it removes
// a record that others have come to refer to.

/** The description of the second write of an upload, by which the two are undone as one. */
export function describingUpload(number: number | undefined): string {
  return `describe an upload${number === undefined ? "" : ` (completes change ${number})`}`;
}

/** This must match the whole description, since other descriptions end in an ID, which is free text. */
const DESCRIBING_UPLOAD = /^Assistant: describe an upload \(completes change (\d+)\)$/;

/** Reverses a change in the history: by default, the last one that this writer made and has not undone. */
export function undo(writer: Writer, given: number | undefined, force: boolean, signal: AbortSignal): Promise<string> {
  return writer.enqueue("editor", async () => {
    const number = given ?? writer.undoable.at(-1);
    if (number === undefined) {
      const fix = "Find its number with get_recent_changes, and give that as change.";
      throw new ToolError(`This server knows of no last change of its own to undo. ${fix}`);
    }
    const draft = writer.draft();
    draft.isOwnUndo = writer.undoable.includes(number);
    await planUndo(draft, number, force);
    const saved = await writer.save(draft, `undo change ${number}`, signal);
    if (writer.undoable.includes(number)) writer.undoable.splice(writer.undoable.indexOf(number), 1);
    return `Undid change ${number}. ${await writer.reportSaved(draft, saved)}`;
  });
}

async function load(api: Api, number: number): Promise<HistoryEntry["items"]> {
  // The list, unlike the single entry, has the description.
  const query = { page: 1, pagesize: 1, after_id: number - 1, before_id: number + 1, old: 1, new: 1 };
  const [entry] = (await history(api, query)).entries;
  if (entry?.id !== number) throw new ToolError(`There is no change ${number}. get_recent_changes lists them.`);
  const first = Number(DESCRIBING_UPLOAD.exec(entry.description)?.[1]);
  return first < number ? [...(await load(api, first)), ...entry.items] : entry.items;
}

async function planUndo(draft: Draft, number: number, force: boolean): Promise<void> {
  const { view } = draft;
  const changes = toChanges(await load(draft.api, number));
  if (changes.length === 0) {
    throw new ToolError(`The history does not say what change ${number} did, as after an import.`);
  }
  const refuse = (reason: string): ToolError => new ToolError(`Change ${number} was not undone: ${reason}`);
  draft.isUndo = true;
  let losesHidden = false;

  for (const kind of kinds) {
    const own = changes.filter((change) => change.kind === kind);
    const handles = own.map(({ handle }) => handle);
    const current = toTable(await draft.open(kind.name, handles));
    // Undoing a merge moves items back to the record that it restores. Those are neither lost nor uncovered.
    const restored = own.filter(({ now }) => !now).flatMap(({ old }) => Object.values(old!).flat());
    const isMovedBack = (item: unknown): boolean => restored.some((other) => isSameStored(item, other));
    for (const { handle, old, now } of own) {
      if (!isSameStored(now, current.get(handle))) {
        const fix =
          "get_recent_changes shows by whom. Edit the record instead, or ask the user before undoing that too.";
        throw refuse(
          `the ${kind.name} ${idOf(asData(now ?? old))} has changed since, or this was undone already. ${fix}`,
        );
      }
      if (draft.shown.privacy && !draft.isOwnUndo && old && addsPrivateMark(old, now, isMovedBack))
        throw refuse("it marked something as private. With GRAMPS_PRIVACY as it is, only Gramps can undo that.");
      const record = current.get(handle);
      if (record && !draft.isOwnUndo && !force)
        losesHidden ||= await hasNewHiddenParts(draft, kind, old, record, isMovedBack);
      draft.put(kind, handle, old);
    }
  }

  const users = await laterReferrers(draft, changes);
  if (users.length > 0) throw refuse(`what it added has since been used by:\n${await listLinks(view, users, 10)}`);
  if (losesHidden) {
    const fix = "If that is what the user wants, call again with force: true.";
    throw refuse(`details that GRAMPS_PRIVACY hides would be deleted. ${fix}`);
  }
}

/** Whether a record holds anything hidden that its earlier state, if it had one, lacks. */
async function hasNewHiddenParts(
  { shown }: Draft,
  kind: Kind,
  old: Data | undefined,
  now: Data,
  isMovedBack: (item: unknown) => boolean,
): Promise<boolean> {
  const { privacy } = shown;
  if (!privacy) return false;
  if (!(await privacy.screen(kind.name, now))) return true;
  const hidesSome = (container: unknown, itemOrKey: unknown, value: unknown): boolean =>
    privacy.hiddenIn(container).has(itemOrKey) || !isSameStored(privacy.withoutHidden(value), value);
  return Object.values(kind.fields).some(({ key, isList }) => {
    if (!isList) return Boolean(now[key]) && !isSameStored(old?.[key], now[key]) && hidesSome(now, key, now[key]);
    const added = asList(now[key]).filter((item) => !asList(old?.[key]).some((had) => isSameStored(had, item)));
    return added.some((item) => hidesSome(now[key], item, item) && !isMovedBack(item));
  });
}

/** Each field is compared by itself, so that a mark which was removed elsewhere does not make up for a new one. */
function addsPrivateMark(old: Data, now: Data | undefined, isMovedBack: (item: unknown) => boolean): boolean {
  const marksIn = (key: string, value: unknown): number =>
    privateMarksIn({ [key]: Array.isArray(value) ? value.filter((item) => !isMovedBack(item)) : value });
  return Object.entries(now ?? {}).some(([key, value]) => marksIn(key, value) > marksIn(key, old[key]));
}

function privateMarksIn(record: unknown): number {
  return JSON.stringify(record ?? {}).match(/"private":true/g)?.length ?? 0;
}

async function laterReferrers(draft: Draft, changes: readonly Change[]): Promise<Link[]> {
  const linkTo = ({ kind, handle }: Change): Link => ({ kind: kind.name, handle });
  const reversed = new Set(changes.map(linkTo).map(keyOf));
  const referrers = await draft.view.referrersOfAll(changes.filter(({ old }) => !old).map(linkTo));
  return referrers.filter((link) => !reversed.has(keyOf(link)));
}
