// What Cloudflare's OAuth library takes from its host. `scripts/oauth-library.js` puts these in place of its globals.
import { LRUCache } from "lru-cache";
import { canFetchSafely } from "./public-fetch.ts";

export { publicFetch as fetch } from "./public-fetch.ts";

/** The library reads a client's metadata document only if this flag says that `fetch` refuses private addresses. */
export const Cloudflare = { compatibilityFlags: { global_fetch_strictly_public: canFetchSafely } };

/** The library only checks whether a handler extends this class. */
export class WorkerEntrypoint {}

/** The library would print what strangers send, and past the server's logger. The errors that matter are also thrown. */
export const console = { warn(): void {} };

/** By default the cache keeps the time until a timer fires, and workerd drops a request's timers when that ends. */
const documents = new LRUCache<string, string>({ max: 200, ttlResolution: 0 });

/** The part of the Cache API in which the library keeps metadata documents, for as long as their headers allow. */
export const caches = {
  open: async (): Promise<object> => ({
    match: async (url: string): Promise<Response | undefined> =>
      documents.has(url) ? new Response(documents.get(url)) : undefined,
    async put(url: string, response: Response): Promise<void> {
      const seconds = Number(/max-age=(\d+)/.exec(response.headers.get("cache-control") ?? "")?.[1]);
      if (seconds > 0) documents.set(url, await response.text(), { ttl: seconds * 1000 });
    },
    delete: async (url: string): Promise<boolean> => documents.delete(url),
  }),
};
