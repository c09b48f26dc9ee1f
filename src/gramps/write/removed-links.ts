// Moving a child or an event takes two calls, and the link's details must outlast the time between them.
import { LRUCache } from "lru-cache";
import { asEntries, asHandle, asHandles, asList, handleOf, type Data } from "../data.ts";
import { keyOf } from "../model/links.ts";
import type { Change } from "./changes.ts";
import type { Draft } from "./draft.ts";

const MAX_LINKS = 1000;
const movable = Object.entries({ child_ref_list: "person", event_ref_list: "event" });
const evidence = Object.entries({ citation_list: "citation", note_list: "note" });

/** Returns the links in one record's list to records that the other's list lacks. */
function linksOnlyIn(one: Data | undefined, other: Data | undefined, key: string): Data[] {
  const shared = new Set(asHandles(other?.[key]));
  return asEntries(one?.[key]).filter((link) => !shared.has(asHandle(link)));
}

/** Remembers the links that changes have removed, until a link to the same record is added. */
export class RemovedLinks {
  readonly #links = new LRUCache<string, Data>({ max: MAX_LINKS });

  /** Call this with the changes that a draft has saved. */
  note(saved: readonly Change[], draft: Draft): void {
    for (const { kind: owner, handle, old, now } of saved) {
      for (const [key, kind] of movable) {
        const idOfLink = (link: Data): string => keyOf({ kind, handle: asHandle(link) });
        for (const link of linksOnlyIn(now, old, key)) this.#links.delete(idOfLink(link));
        // An event's link could move to someone whose details are shown, so its hidden parts stay behind.
        const before = kind === "event" ? draft.shownBefore.get(keyOf({ kind: owner.name, handle })) : old;
        for (const link of draft.isUndo || draft.isMerge ? [] : linksOnlyIn(before, now, key))
          this.#links.set(idOfLink(link), link);
      }
    }
  }

  /** Gives each new link in a draft the citations, notes, attributes and privacy of the one that it replaces. */
  async restore(draft: Draft): Promise<void> {
    for (const { old, now } of draft.isUndo ? [] : draft.opened) {
      for (const [key, kind] of movable) {
        for (const link of linksOnlyIn(now, old, key)) {
          const removed = this.#links.get(keyOf({ kind, handle: asHandle(link) }));
          if (!removed || !(await takeOver(draft, link, removed))) continue;
          const label = await draft.view.label(kind, asHandle(link));
          draft.warn(`The link to ${label} has the details of the one that was removed earlier.`);
        }
      }
    }
  }
}

/** Copies the details that a new link does not give itself, and returns whether there were any. */
async function takeOver(draft: Draft, link: Data, removed: Data): Promise<boolean> {
  const details: Data = { attribute_list: removed["attribute_list"], private: removed["private"] };
  for (const [key, kind] of evidence)
    details[key] = (await draft.view.all(kind, asHandles(removed[key]))).map(handleOf);
  const taken = Object.entries(details).filter(
    ([key, value]) => !(key in link) && (value === true || asList(value).length > 0),
  );
  Object.assign(link, Object.fromEntries(taken));
  return taken.length > 0;
}
