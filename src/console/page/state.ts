import { signal } from "@preact/signals";
import type { CallSummary, Item, Persona, Values } from "../protocol.ts";

export const sections = ["tools", "prompts", "resources", "calls", "tasks", "consent"] as const;

export type Section = (typeof sections)[number];

/** Where the page is, as its address says: `#tools/add`. */
export const route = signal(readRoute());
addEventListener("hashchange", () => (route.value = readRoute()));

export const persona = signal<Persona>({});
export const calls = signal<readonly CallSummary[]>([]);

/** What was typed for an item, and its last call. They outlast a reload, and a look at something else. */
export interface Draft {
  readonly args: Values;
  readonly call?: number | undefined;
}

const drafts = signal<Readonly<Record<string, Draft>>>({});

export function draftOf({ kind, id }: Pick<Item, "kind" | "id">): Draft {
  return drafts.value[`${kind} ${id}`] ?? { args: {} };
}

export function changeDraft(item: Pick<Item, "kind" | "id">, change: Partial<Draft>): void {
  drafts.value = { ...drafts.value, [`${item.kind} ${item.id}`]: { ...draftOf(item), ...change } };
}

export function linkTo(section: Section, id?: string | number): string {
  return id === undefined ? `#${section}` : `#${section}/${encodeURIComponent(String(id).toWellFormed())}`;
}

/** Unlike following a link, this changes `route` at once. */
export function goTo(section: Section, id?: string | number): void {
  location.assign(linkTo(section, id));
  route.value = readRoute();
}

function readRoute(): { section: Section; id: string | undefined } {
  const [name, id] = location.hash.slice(1).split("/");
  const section = sections.find((known) => known === name) ?? "tools";
  try {
    return { section, id: id ? decodeURIComponent(id) : undefined };
  } catch {
    return { section, id };
  }
}

/** A selector for whatever takes a value. */
export const FIELD = "input, textarea, select";

/** For moving the focus to something that a change of state is about to show. Preact renders in a microtask. */
export function afterRender(work: () => void): void {
  queueMicrotask(work);
}
