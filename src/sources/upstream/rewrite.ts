// The official client rounds large numbers as it parses a message, and drops a message that fails its checks. So a
// message can be mended only on its way in, while it is still text.
import type { FetchLike } from "@modelcontextprotocol/client";
import { createParser, type EventSourceParser } from "eventsource-parser";
import { getOwn, isRecord } from "../../core/json.ts";
import { mayLoseDigits, parseExact, withBareNumerals } from "../../core/numerals.ts";

/** Takes the JSON of one message, or any other text, and returns what to read in its place. */
export type Rewrite = (json: string) => string;

/** This exceeds our own limits, so that an oversized result fails its call and not the connection. */
const MAX_MESSAGE_BYTES = 128 * 1024 * 1024;

const LF = 10;
const CR = 13;

/** The members of a message that hold the server's own data. The client has to find plain numbers in all others. */
const dataMembers = [
  ["result", "structuredContent"],
  ["result", "_meta"],
  ["params", "data"],
] as const;

/** Turns each number in a message's data that the client would round into a `Numeral`. Other text is unchanged. */
export function withExactData(json: string): string {
  const message = mayLoseDigits(json) ? parseMessage(json) : undefined;
  const present = dataMembers.filter(([outer, inner]) => getOwn(getOwn(message, outer), inner) !== undefined);
  if (message === undefined || present.length === 0) return json;
  const exact = parseExact(json);
  for (const [outer, inner] of present) {
    message[outer] = { ...(message[outer] as object), [inner]: getOwn(getOwn(exact, outer), inner) };
  }
  return JSON.stringify(message);
}

/** Parses a JSON-RPC message, and returns undefined for any other text. */
function parseMessage(json: string): Record<string, unknown> | undefined {
  try {
    const message: unknown = JSON.parse(json);
    return isRecord(message) && "jsonrpc" in message ? message : undefined;
  } catch {
    return undefined;
  }
}

/** Returns a `fetch` that sends each `Numeral` as a bare numeral, and rewrites each message that it receives. */
export function rewritingFetch(rewrite: Rewrite): FetchLike {
  return async (url, init) => {
    const body = typeof init?.body === "string" ? withBareNumerals(init.body) : init?.body;
    const response = await fetch(url, { ...init, body });
    const type = response.headers.get("content-type") ?? "";
    if (response.status !== 200 || !response.body) return response;
    if (/^application\/json\b/i.test(type)) return new Response(rewrite(await response.text()), response);
    if (!/^text\/event-stream\b/i.test(type)) return response;
    const events = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(eventRewriter(rewrite));
    return new Response(events.pipeThrough(new TextEncoderStream()), response);
  };
}

/** The data of one event may span several lines, so the stream is parsed and written again. */
function eventRewriter(rewrite: Rewrite): TransformStream<string, string> {
  let parser: EventSourceParser;
  return new TransformStream({
    start(output) {
      parser = createParser({
        maxBufferSize: MAX_MESSAGE_BYTES,
        onRetry: (milliseconds) => output.enqueue(`retry: ${milliseconds}\n`),
        onEvent({ id, event, data }) {
          if (id !== undefined) output.enqueue(`id: ${id}\n`);
          if (event !== undefined) output.enqueue(`event: ${event}\n`);
          output.enqueue(`data: ${rewrite(data).replaceAll("\n", "\ndata: ")}\n\n`);
        },
        onError(error) {
          if (error.type === "max-buffer-size-exceeded") throw error;
        },
      });
    },
    transform: (text) => parser.feed(text),
  });
}

/** Returns a function that takes a stream's next chunk, and returns the lines that it completes. */
export function lineSplitter(): (chunk: Uint8Array) => string[] {
  let unfinished: Uint8Array[] = [];
  let size = 0;
  return (chunk) => {
    const end = Math.max(chunk.lastIndexOf(LF), chunk.lastIndexOf(CR)) + 1;
    if (end === 0) {
      size += chunk.length;
      if (size > MAX_MESSAGE_BYTES) throw new Error(`A message is over ${MAX_MESSAGE_BYTES} bytes.`);
      unfinished.push(chunk);
      return [];
    }
    const lines = Buffer.concat([...unfinished, chunk.subarray(0, end)]).toString();
    unfinished = [chunk.subarray(end)];
    size = chunk.length - end;
    return lines.match(/[^\r\n]+/g) ?? [];
  };
}

/** The members of a message, at any depth, whose own members the protocol names. The others hold the server's data. */
const structural = new Set([
  "result",
  "params",
  "serverInfo",
  "content",
  "contents",
  "messages",
  "resource",
  "annotations",
  "icons",
  "completion",
  "modelPreferences",
]);
/** This bounds the recursion. No structural member lies this deep. */
const MAX_DEPTH = 8;

/**
 * Returns a message, as JSON, without the members that are null, which is how many languages write an absent one. The
 * official client would refuse the whole message for one. From 2026-07-28, null is also a value that structured content
 * can have. Text that is no message is given back as it is.
 */
export function withoutNulls(json: string, isModern: boolean): string {
  const message = /:\s*null\b/.test(json) ? parseMessage(json) : undefined;
  if (message === undefined) return json;
  const stripped = strip(message, MAX_DEPTH, false) as Record<string, unknown>;
  const { result } = message;
  if (result === null && !stripped["error"]) stripped["result"] = {};
  if (isModern && isRecord(result) && result["structuredContent"] === null)
    stripped["result"] = { ...(stripped["result"] as object), structuredContent: null };
  return JSON.stringify(stripped);
}

/** Removes null members. Everything under `capabilities` is structural, although some names mean data elsewhere. */
function strip(value: unknown, depth: number, isCapability: boolean): unknown {
  if (depth === 0) return value;
  if (Array.isArray(value)) return value.map((item) => strip(item, depth - 1, isCapability));
  if (!isRecord(value)) return value;
  const kept = Object.entries(value)
    .filter(([, part]) => part !== null)
    .map(([key, part]) => {
      if (isCapability || key === "capabilities") return [key, strip(part, depth - 1, true)];
      return [key, structural.has(key) ? strip(part, depth - 1, false) : part];
    });
  return Object.fromEntries(kept);
}
