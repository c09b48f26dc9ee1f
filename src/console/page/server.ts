import { signal } from "@preact/signals";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Api, Topic } from "../protocol.ts";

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
