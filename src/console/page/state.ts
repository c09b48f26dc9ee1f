import { signal } from "@preact/signals";
import type { CallSummary, Item, Persona, Values } from "../protocol.ts";

export const sections = ["tools", "prompts", "resources", "calls", "tasks", "consent"] as const;

export type Section = (typeof sections)[number];

/** The current section and item, read from an address such as `#tools/add`. */
export const route = signal(readRoute());
addEventListener("hashchange", () => (route.value = readRoute()));

export const persona = signal<Persona>({});
export const calls = signal<readonly CallSummary[]>([]);

/** The arguments that were typed for an item, and its last call. They are kept across reloads and navigation. */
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

/** A selector for all input elements. */
export const FIELD = "input, textarea, select";

/** Runs `work` after Preact has rendered a change of state, which it does in a microtask. */
export function afterRender(work: () => void): void {
  queueMicrotask(work);
}
