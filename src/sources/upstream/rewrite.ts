// The official transports check each message as they read it, and drop one that fails. So a message can be mended only
// on its way in, while it is still text.
import type { FetchLike } from "@modelcontextprotocol/client";
import type { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

/** Takes the JSON of one message, or any other text, and gives what to read in its place. */
export type Rewrite = (json: string) => string;

/** Larger than our own limits, so that an oversized result fails its call and not the connection. */
export const MAX_MESSAGE = 128 * 1024 * 1024;

const [LF, CR] = [10, 13];

/** The buffer is private. A subclass is no way out, since the client would not start one twice to learn its era. */
export function rewriteOutput(transport: StdioClientTransport, rewrite: Rewrite): void {
  const buffer = (transport as unknown as { _readBuffer?: { append(chunk: Buffer): void } })._readBuffer;
  if (!buffer) return;
  const append = buffer.append.bind(buffer);
  const take = lineRewriter(rewrite);
  buffer.append = (chunk) => append(take(chunk));
}

/** A `fetch` that rewrites a JSON body, or each event of a stream. */
export function rewritingFetch(rewrite: Rewrite): FetchLike {
  return async (url, init) => {
    const response = await fetch(url, init);
    const type = response.headers.get("content-type") ?? "";
    if (response.status !== 200 || !response.body) return response;
    if (/^application\/json\b/i.test(type)) return new Response(rewrite(await response.text()), response);
    const take = lineRewriter((line) => (line.startsWith("data:") ? `data:${rewrite(line.slice(5))}` : line));
    const lines = new TransformStream<Uint8Array, Uint8Array>({ transform: (chunk, out) => out.enqueue(take(chunk)) });
    return /^text\/event-stream\b/i.test(type) ? new Response(response.body.pipeThrough(lines), response) : response;
  };
}

/** Gives a function that takes a stream's next chunk, and gives the lines that it completes, rewritten. */
export function lineRewriter(rewrite: Rewrite): (chunk: Uint8Array) => Buffer {
  let unfinished: Uint8Array[] = [];
  let size = 0;
  return (chunk) => {
    const end = Math.max(chunk.lastIndexOf(LF), chunk.lastIndexOf(CR)) + 1;
    if (end === 0) {
      size += chunk.length;
      if (size > MAX_MESSAGE) throw new Error(`A message is over ${MAX_MESSAGE} bytes.`);
      unfinished.push(chunk);
      return Buffer.alloc(0);
    }
    const lines = Buffer.concat([...unfinished, chunk.subarray(0, end)]).toString();
    unfinished = [chunk.subarray(end)];
    size = chunk.length - end;
    return Buffer.from(lines.replace(/[^\r\n]+/g, rewrite));
  };
}
