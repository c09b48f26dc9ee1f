// A record can be hidden only because of whose it is. A change that takes away its owner must not reveal it.
import { asEntries, asHandle, type Data, type Link } from "../data.ts";
import type { Edit } from "../model/fields.ts";
import { keyOf, linksIn } from "../model/links.ts";
import { childrenOf, parentsOf } from "../model/summaries.ts";
import { ownedKinds, type Records } from "../privacy/privacy.ts";
import type { Reader } from "../read/reader.ts";
import type { Change } from "./changes.ts";

/** The part of a `Draft` that is needed to keep hidden details hidden. */
export interface PendingChanges extends Edit {
  readonly view: Reader;
  readonly shown: Reader;
  readonly isOwnUndo: boolean;
  isDeleted(link: Link): boolean;
  wasAddedByModel(handle: string): boolean;
}

/** Marks as private each hidden record that the changes take from an owner, and that would then be shown. */
export async function keepHidden(draft: PendingChanges, changes: readonly Change[]): Promise<void> {
  if (!draft.shown.privacy) return;
  const released: Link[] = [];
  const marked: Data[] = [];
  for (const { kind, old, now } of changes) {
    const opensFamily = kind.name === "family" && old && now && (await losesHiddenParents(draft, old, now));
    if (opensFamily) marked.push(...["attribute_list", "lds_ord_list"].flatMap((key) => asEntries(now[key])));
    const kept = new Set(linksIn(opensFamily ? {} : now).map(keyOf));
    // A merge leaves the notes and citations on a child's link where they are, but gives the link another child.
    const left = asEntries(old?.["child_ref_list"]).filter((link) => !childrenOf(now ?? {}).includes(asHandle(link)));
    released.push(...linksIn(old).filter((link) => !kept.has(keyOf(link))), ...linksIn(left));
  }
  for (const part of marked) part["private"] = true;

  const closed = await markUncovered(draft, changes, released);
  if (marked.length + closed.length > 0)
    draft.warn("Hidden details that lose their owner are marked private, so that they stay hidden.");
}

/** Marks as private those of some records that are hidden now and would be shown after the changes. Returns them. */
async function markUncovered(
  draft: PendingChanges,
  changes: readonly Change[],
  links: readonly Link[],
): Promise<Link[]> {
  const { shown, view } = draft;
  const after = shown.privacy!.over(treeAfter(draft, changes));
  const candidates = links.filter((link) => ownedKinds.has(link.kind) && !draft.isDeleted(link));
  const areUncovered = await Promise.all(
    candidates.map(async ({ kind, handle }) => {
      const record = !(await shown.get(kind, handle)) && (await view.get(kind, handle));
      return record && after.isVisible(kind, record);
    }),
  );
  const uncovered = candidates.filter((_, index) => areUncovered[index]);
  for (const kind of ownedKinds) {
    const handles = uncovered.filter((link) => link.kind === kind).map(({ handle }) => handle);
    for (const record of await draft.open(kind, handles)) record["private"] = true;
  }
  return uncovered;
}

/** Whether a family that showed only its members would now show its details. */
async function losesHiddenParents({ shown }: PendingChanges, old: Data, now: Data): Promise<boolean> {
  if (parentsOf(old).join() === parentsOf(now).join()) return false;
  const isOpen = (family: Data): Promise<boolean> => shown.privacy!.isOpen("family", family);
  return !(await isOpen(old)) && isOpen(now);
}

/** Returns the tree as it will be once the changes are saved. */
export function treeAfter(draft: PendingChanges, changes: readonly Change[]): Records {
  const changed = new Map(changes.map((change) => [keyOf({ kind: change.kind.name, handle: change.handle }), change]));
  const newUsers = new Map<string, Link[]>();
  for (const { kind, handle, now } of changes) {
    for (const key of new Set(linksIn(now).map(keyOf)))
      newUsers.set(key, [...(newUsers.get(key) ?? []), { kind: kind.name, handle }]);
  }
  return {
    get: async (kind, handle) => (draft.isDeleted({ kind, handle }) ? undefined : draft.view.get(kind, handle)),
    async usersOf(kind, handle) {
      const key = keyOf({ kind, handle });
      const others = (await draft.view.referrers(kind, handle)).filter((user) => !changed.has(keyOf(user)));
      return [...others, ...(newUsers.get(key) ?? [])];
    },
  };
}
