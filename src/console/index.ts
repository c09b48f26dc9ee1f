import type { ServerResponse } from "node:http";
import { randomId } from "../core/crypto.ts";
import { listen } from "../server/node-http.ts";
import { createApi, type Shown } from "./api.ts";
import type { Topic } from "./protocol.ts";
import { createRoutes } from "./routes.ts";

const HOST = "127.0.0.1";
const USUAL_PORT = 62771;
/** However busy the server is, a page hears of each topic at most this often. */
const BATCH = 50;

/**
 * Serves the console for the life of the process. It has a port of its own, so that it stays on loopback wherever the
 * MCP endpoint listens. `refresh` tells the open pages that there has been a load.
 */
export async function openConsole(shown: Shown, port: number | undefined): Promise<{ url: string; refresh(): void }> {
  const { runtime, journal } = shown;
  const token = randomId();
  const pages = new Set<ServerResponse>();
  const due = new Set<Topic>();

  const announce = (topic: Topic): void => {
    if (pages.size === 0 || due.has(topic)) return;
    due.add(topic);
    setTimeout(() => {
      due.delete(topic);
      for (const page of pages) page.write(`data: ${topic}\n\n`);
    }, BATCH);
  };
  journal.onChange = () => announce("calls");
  runtime.subscribe((change) => "list" in change && announce("overview"));

  const routes = createRoutes({
    token,
    api: createApi(shown),
    limits: runtime.limits,
    subscribe(page) {
      page.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
      pages.add(page.on("close", () => pages.delete(page)));
    },
  });
  const { origin } = await listen(routes, HOST, port ?? USUAL_PORT).catch((error: unknown) =>
    port === undefined ? listen(routes, HOST, 0) : Promise.reject(error),
  );
  return { url: `${origin}/?token=${token}`, refresh: () => announce("overview") };
}
