import { signal, type Signal } from "@preact/signals";
import type { CallSummary, Persona } from "../protocol.ts";
import type { Typed } from "./form/fields.ts";

export const sections = ["tools", "prompts", "resources", "calls", "tasks", "consent"] as const;

export type Section = (typeof sections)[number];

/** The current section and item, read from an address such as `#tools/add`. */
export const route = signal(readRoute());
addEventListener("hashchange", () => (route.value = readRoute()));

export const calls = signal<readonly CallSummary[]>([]);
export const persona = keptSignal<Persona>("persona", {});

/** What was entered for a tool, a prompt, a resource or a question. */
export interface Draft {
  readonly typed?: Typed | undefined;
  readonly mode?: "Form" | "JSON";
  /** The text of the JSON mode, once it has been edited. */
  readonly json?: string | undefined;
  /** The id of the last call of each persona, by that persona's JSON. */
  readonly calls?: Readonly<Record<string, number>> | undefined;
}

const drafts = keptSignal<Readonly<Record<string, Draft>>>("drafts", {});

export function draftOf({ kind, id }: { kind: string; id: string }): Draft {
  return drafts.value[`${kind} ${id}`] ?? {};
}

export function changeDraft(of: { kind: string; id: string }, change: Draft): void {
  drafts.value = { ...drafts.value, [`${of.kind} ${of.id}`]: { ...draftOf(of), ...change } };
}

/** Returns a signal that survives a reload of this tab. Each run of the server has its own, since it has its own token. */
function keptSignal<Value>(name: string, initial: Value): Signal<Value> {
  const key = `${name}${location.search}`;
  const kept = signal((JSON.parse(sessionStorage.getItem(key) ?? "null") as Value | null) ?? initial);
  // This event comes before a reload, and before a browser may discard the tab.
  document.addEventListener("visibilitychange", () => {
    // If the value is too large to keep, an older one must not come back in its place.
    sessionStorage.removeItem(key);
    sessionStorage.setItem(key, JSON.stringify(kept.value));
  });
  return kept;
}

export function linkTo(section: Section, id?: string | number): string {
  return id === undefined ? `#${section}` : `#${section}/${encodeURIComponent(String(id).toWellFormed())}`;
}

/** Unlike following a link, this changes `route` at once. */
export function goTo(section: Section, id?: string | number): void {
  location.assign(linkTo(section, id));
  route.value = readRoute();
}

/** Puts a row into the address, without adding to the browser's history. */
export function stayOn(section: Section, id: string | undefined): void {
  history.replaceState(null, "", linkTo(section, id));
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
