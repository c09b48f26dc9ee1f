// A record can be hidden only because of whose it is. A change that takes away its owner must not reveal it.
import { asEntries, type Data } from "../data.ts";
import type { Edit, Link } from "../model/fields.ts";
import { keyOf, linksIn } from "../model/kinds.ts";
import { parentsOf } from "../model/summaries.ts";
import { ownedKinds } from "../privacy/privacy.ts";
import type { Reader } from "../read/reader.ts";
import type { Change } from "./changes.ts";

interface Draft extends Edit {
  readonly shown: Reader;
  isDeleted(link: Link): boolean;
}

/** Marks as private each hidden record that the changes take from an owner. */
export async function keepHidden(draft: Draft, changes: readonly Change[]): Promise<void> {
  const { shown, view } = draft;
  if (!shown.privacy) return;
  const released: Link[] = [];
  const marked: Data[] = [];
  for (const { kind, old, now } of changes) {
    const opensFamily = kind.name === "family" && old && now && (await losesHiddenParents(draft, old, now));
    if (opensFamily) marked.push(...["attribute_list", "lds_ord_list"].flatMap((key) => asEntries(now[key])));
    const kept = new Set(linksIn(opensFamily ? {} : now).map(keyOf));
    released.push(...linksIn(old).filter((link) => ownedKinds.has(link.kind) && !kept.has(keyOf(link))));
  }
  for (const { kind, handle } of released.filter((link) => !draft.isDeleted(link))) {
    const isHiddenByOwner = !(await shown.get(kind, handle)) && !(await view.get(kind, handle))?.["private"];
    if (isHiddenByOwner) marked.push(...(await draft.open(kind, [handle])));
  }
  for (const part of marked) part["private"] = true;
  if (marked.length > 0)
    draft.warn("Hidden details that lose their owner are marked private, so that they stay hidden.");
}

/** Whether a family that showed only its members would now show its details. */
async function losesHiddenParents({ shown }: Draft, old: Data, now: Data): Promise<boolean> {
  if (parentsOf(old).join() === parentsOf(now).join()) return false;
  const isOpen = (family: Data): Promise<boolean> => shown.privacy!.isOpen("family", family);
  return !(await isOpen(old)) && isOpen(now);
}
