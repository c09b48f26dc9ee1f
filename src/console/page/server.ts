import { signal } from "@preact/signals";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Api, Topic } from "../protocol.ts";

type Request<Name extends keyof Api> = Parameters<Api[Name]>[0];
type Reply<Name extends keyof Api> = ReturnType<Api[Name]>;

/** Other processes change the store too, so that is polled. */
const POLL = 1000;

/** Each rises when what the page has of its topic is out of date. */
export const versions = { overview: signal(0), calls: signal(0), store: signal(0) };
export const isConnected = signal(true);
/** Why the last request failed, until the person has seen it. */
export const failure = signal<string | undefined>(undefined);

export function connect(): void {
  const events = new EventSource(`/events${location.search}`);
  events.onmessage = ({ data }) => versions[data as Topic].value++;
  events.onerror = () => (isConnected.value = false);
  events.onopen = () => {
    isConnected.value = true;
    for (const version of Object.values(versions)) version.value++;
  };
  setInterval(() => isConnected.value && !document.hidden && versions.store.value++, POLL);
}

async function request<Name extends keyof Api>(name: Name, argument: Request<Name>): Promise<Reply<Name>> {
  const response = await fetch(`/api/${name}${location.search}`, { method: "POST", body: JSON.stringify(argument) });
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()) as Reply<Name>;
}

/** Does something on the server. A failure is shown, and gives undefined. */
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

/** The server's reply, asked for again whenever `argument` or `version` changes. The last one stands meanwhile. */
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
      (error: Error) => error instanceof TypeError || (failure.value = error.message),
    );
  }, [name, JSON.stringify(argument), version]);
  return reply;
}
