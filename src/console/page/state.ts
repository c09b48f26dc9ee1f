import { signal } from "@preact/signals";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Api, CallSummary, Item, Persona, Topic, Values } from "../protocol.ts";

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

type Request<Name extends keyof Api> = Parameters<Api[Name]>[0];
type Reply<Name extends keyof Api> = ReturnType<Api[Name]>;

/** The store is polled at this interval, because other processes change it too. */
const POLL_INTERVAL_MS = 1000;

/** Each counter rises when the page's data for its topic is out of date. */
export const versions = { overview: signal(0), calls: signal(0), store: signal(0) };
export const isConnected = signal(true);
/** The error of the last failed request, until the user dismisses it. */
export const failure = signal<string | undefined>(undefined);

export function connect(): void {
  const events = new EventSource(`/events${location.search}`);
  events.onmessage = ({ data }) => versions[data as Topic].value++;
  events.onerror = () => (isConnected.value = false);
  events.onopen = () => {
    isConnected.value = true;
    for (const version of Object.values(versions)) version.value++;
  };
  setInterval(() => {
    if (isConnected.value && !document.hidden) versions.store.value++;
  }, POLL_INTERVAL_MS);
}

async function request<Name extends keyof Api>(name: Name, argument: Request<Name>): Promise<Reply<Name>> {
  const response = await fetch(`/api/${name}${location.search}`, { method: "POST", body: JSON.stringify(argument) });
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()) as Reply<Name>;
}

/** Sends an action to the server. If that fails, the error is shown and the result is undefined. */
export async function act<Name extends keyof Api>(
  name: Name,
  argument: Request<Name>,
): Promise<Reply<Name> | undefined> {
  failure.value = undefined;
  try {
    return await request(name, argument);
  } catch (error) {
    failure.value = (error as Error).message;
    return undefined;
  } finally {
    versions.store.value++;
  }
}

/** Returns the server's reply, and fetches it again whenever `argument` or `version` changes. The last reply stays meanwhile. */
export function useReply<Name extends keyof Api>(
  name: Name,
  argument: Request<Name>,
  version?: unknown,
): Reply<Name> | undefined {
  const [reply, setReply] = useState<Reply<Name>>();
  const turns = useRef({ asked: 0, shown: 0 }).current;
  useEffect(() => {
    const turn = ++turns.asked;
    request(name, argument).then(
      (value) => {
        if (turn < turns.shown) return;
        turns.shown = turn;
        setReply(value);
      },
      // A server that has stopped has a notice of its own.
      (error: Error) => {
        if (!(error instanceof TypeError)) failure.value = error.message;
      },
    );
  }, [name, JSON.stringify(argument), version]);
  return reply;
}
