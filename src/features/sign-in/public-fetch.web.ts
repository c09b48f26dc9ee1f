// Takes the place of `public-fetch.ts` in `toolwright/web`.
import { getOwn } from "../../core/json.ts";

const host = globalThis as { Cloudflare?: { compatibilityFlags?: object } };

/** Only workerd, and only with this flag, promises that `fetch` reaches no private address. */
export const canFetchSafely: boolean =
  getOwn(host.Cloudflare?.compatibilityFlags, "global_fetch_strictly_public") === true;

export function publicFetch(
  url: string,
  { headers, signal }: { headers: Record<string, string>; signal: AbortSignal },
): Promise<Response> {
  return fetch(url, { headers, signal, redirect: "manual" });
}
