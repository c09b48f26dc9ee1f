// Fetches a URL that a stranger has chosen, on Node. The build for other hosts has `public-fetch.web.ts` in its place.
import { Network } from "../../sandbox/net/network.ts";

/** The guard works through undici's dispatcher, which Bun and Deno cannot be relied on to use. */
export const canFetchSafely: boolean = !("Bun" in globalThis || "Deno" in globalThis);

/** The library has lower limits of its own, for a metadata document and for a set of keys. */
const MAX_BYTES = 128 * 1024;
/** Past this many, a fetch fails at once, and the library falls back on its last good copy of a document. */
const MAX_OPEN_FETCHES = 64;
let openFetches = 0;

/** Sends a GET to a public https address. A redirect is not followed, since the document has to be at its own URL. */
export async function publicFetch(
  url: string,
  { headers, signal }: { headers: Record<string, string>; signal: AbortSignal },
): Promise<Response> {
  if (openFetches >= MAX_OPEN_FETCHES) throw new Error("Too many metadata documents are being fetched.");
  const network = new Network([]);
  openFetches++;
  try {
    const request = { headers: Object.fromEntries(new Headers(headers)), signal };
    const reply = await network.fetch(url, { ...request, maxBytes: MAX_BYTES, follows: () => false });
    const init = { status: reply.status, headers: { "cache-control": reply.headers["cache-control"] ?? "no-store" } };
    return new Response(reply.status === 200 ? reply.bytes : null, init);
  } finally {
    openFetches--;
    await network.close();
  }
}
