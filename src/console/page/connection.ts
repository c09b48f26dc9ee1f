// The page's requests to its server, and the events that say when to repeat them.
import { signal } from "@preact/signals";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Api, Topic } from "../protocol.ts";

type Request<Name extends keyof Api> = Parameters<Api[Name]>[0];
type Reply<Name extends keyof Api> = ReturnType<Api[Name]>;

/** The store is polled at this interval, because other processes change it too. */
const POLL_INTERVAL_MS = 1000;
const MAX_UNANSWERED_POLLS = 4;

export const outages = {
  stopped: "The server has stopped. Its next run prints a new address.",
  silent: "The server is not answering, so this page may be out of date.",
};

/** Each counter rises when the page's data for its topic is out of date. */
export const versions = { overview: signal(0), calls: signal(0), store: signal(0) };
export const outage = signal<keyof typeof outages | undefined>(undefined);
/** The error of the last failed request, until the user dismisses it. */
export const failure = signal<string | undefined>(undefined);

let unansweredPolls = 0;

export function connect(): void {
  // A browser opens only six connections to a server, so one tab holds the stream of events and tells the others.
  const tabs = new BroadcastChannel(location.search);
  tabs.onmessage = ({ data }) => refresh(data as Topic | undefined);
  const announce = (topic?: Topic): void => {
    refresh(topic);
    tabs.postMessage(topic);
  };
  void navigator.locks.request(location.search, () => {
    const events = new EventSource(`/events${location.search}`);
    events.onmessage = ({ data }) => announce(data as Topic);
    events.onopen = () => announce();
    events.onerror = () => announce();
    // The lock passes to another tab when this one closes.
    return new Promise(() => {});
  });

  document.addEventListener("visibilitychange", () => refresh());
  setInterval(() => {
    if (document.hidden) return;
    if (++unansweredPolls > MAX_UNANSWERED_POLLS) outage.value ??= "silent";
    versions.store.value++;
  }, POLL_INTERVAL_MS);
}

/** Fetches the data of one topic again, or of all. */
function refresh(topic?: Topic): void {
  for (const version of topic ? [versions[topic]] : Object.values(versions)) version.value++;
}

function request<Name extends keyof Api>(name: Name, argument: Request<Name>): Promise<Reply<Name>> {
  return post(`/api/${name}${location.search}`, JSON.stringify(argument)) as Promise<Reply<Name>>;
}

/** Copies a file to the server, and returns its path there. */
export function sendFile(file: File): Promise<string> {
  return post(fileAddress({ name: file.name }), file) as Promise<string>;
}

export function fileAddress(query: Readonly<Record<string, string>>): string {
  return `/file${location.search}&${new URLSearchParams(query).toString()}`;
}

async function post(address: string, body: BodyInit): Promise<unknown> {
  const response = await fetch(address, { method: "POST", body }).catch(() => undefined);
  // A later run of the server can have the same port, but has another token.
  if (!response || response.status === 401) {
    outage.value = "stopped";
    throw new Error(outages.stopped);
  }
  if (outage.value) refresh();
  outage.value = undefined;
  unansweredPolls = 0;
  if (!response.ok) throw new Error(await response.text());
  return response.json();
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

/**
 * Returns the server's reply, and fetches it again whenever `argument` or `version` changes. The last reply stays
 * meanwhile. Only one request is in flight, so that a slow server does not use up the browser's connections.
 */
export function useReply<Name extends keyof Api>(
  name: Name,
  argument: Request<Name>,
  version?: unknown,
): Reply<Name> | undefined {
  const [reply, setReply] = useState<Reply<Name>>();
  const previous = useRef(Promise.resolve());
  useEffect(() => {
    let isLatest = true;
    const load = async (): Promise<void> => {
      if (isLatest) setReply(await request(name, argument));
    };
    previous.current = previous.current.then(load).catch((error: Error) => {
      // An outage has a notice of its own.
      if (isLatest && !outage.value) failure.value = error.message;
    });
    return () => (isLatest = false);
  }, [name, JSON.stringify(argument), version]);
  return reply;
}
