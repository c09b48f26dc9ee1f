import { createHash, timingSafeEqual } from "node:crypto";
import { readFileSync } from "node:fs";
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import { randomId } from "../core/crypto.ts";
import { messageOf } from "../core/errors.ts";
import { isRecord } from "../core/json.ts";
import { downloadHeaders } from "../features/files/headers.ts";
import { isLoopback } from "../mcp/http/endpoint.ts";
import { parseJson, tooLarge } from "../mcp/jsonrpc.ts";
import { listen, NodeRequest } from "../server/node-http.ts";
import { createApi, type ConsoleTarget } from "./api.ts";
import { keepChosenFile, openFile } from "./files.ts";
import { SANDBOX_SOURCE } from "./preview/sandbox.ts";
import type { Api, Topic } from "./protocol.ts";

const HOST = "127.0.0.1";
const DEFAULT_PORT = 62771;
/** However busy the server is, a page is notified of each topic at most this often. */
const NOTIFY_INTERVAL_MS = 50;

/**
 * Serves the console for the life of the process. It has a port of its own, so that it stays on loopback wherever the
 * MCP endpoint listens. `refresh` tells the open pages that there has been a load.
 */
export async function openConsole(
  target: ConsoleTarget,
  port: number | undefined,
): Promise<{ url: string; refresh(): void }> {
  const { runtime, history } = target;
  const token = randomId();
  const pages = new Set<ServerResponse>();
  const due = new Set<Topic>();

  const announce = (topic: Topic): void => {
    if (pages.size === 0 || due.has(topic)) return;
    due.add(topic);
    setTimeout(() => {
      due.delete(topic);
      for (const page of pages) page.write(`data: ${topic}\n\n`);
    }, NOTIFY_INTERVAL_MS);
  };
  history.onChange = () => announce("calls");
  runtime.subscribe((change) => {
    if ("list" in change) announce("overview");
  });

  const routes = createRoutes(target, token, pages);
  const { origin } = await listen(routes, HOST, port ?? DEFAULT_PORT).catch((error: unknown) =>
    port === undefined ? listen(routes, HOST, 0) : Promise.reject(error),
  );
  return { url: `${origin}/?token=${token}`, refresh: () => announce("overview") };
}

/**
 * Serves the page, its events and its API. Nothing is served without the token, or to another origin. `pages` holds the
 * streams of events that are open.
 */
function createRoutes(target: ConsoleTarget, token: string, pages: Set<ServerResponse>): RequestListener {
  const { runtime, history } = target;
  const { limits } = runtime;
  const api = createApi(target);
  const { html, policy } = assemblePage();

  const route = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const url = new URL(request.url ?? "/", "http://console");
    const { host = "", origin = `http://${host}` } = request.headers;
    // Unlike the MCP endpoint, the console also refuses a page on another port of this machine.
    if (!isLoopback(host.replace(/:\d+$/, "")) || origin !== `http://${host}`)
      return send(response, 403, "The console answers only its own page, on this machine.");
    if (!timingSafeEqual(sha256(url.searchParams.get("token") ?? ""), sha256(token)))
      return send(response, 401, 'Open the address that "toolwright dev" printed. Its token is new for each run.');

    const wanted = `${request.method} ${url.pathname}`;
    if (wanted === "GET /") return send(response, 200, html, "text/html");
    if (wanted === "GET /events") {
      response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
      pages.add(response.on("close", () => pages.delete(response)));
      return;
    }
    if (wanted === "GET /file") {
      const file = await openFile(url.searchParams, runtime, history);
      if (!file) return send(response, 404, "That file is no longer kept.");
      // If either end fails, both are destroyed, and there is nobody left to tell.
      return pipeline(file.stream(), response.writeHead(200, downloadHeaders(file))).catch(() => {});
    }
    if (wanted === "POST /file") {
      // The request stays open after a refusal, so that the page gets the reason.
      const parts = request.iterator({ destroyOnReturn: false });
      const path = await keepChosenFile(url.searchParams.get("name") ?? "", parts, limits.fileBytes).finally(() =>
        request.resume(),
      );
      return send(response, 200, JSON.stringify(path), "application/json");
    }
    const name = /^POST \/api\/(\w+)$/.exec(wanted)?.[1] ?? "";
    if (!Object.hasOwn(api, name)) return send(response, 404, "Not found.");

    const body = await new NodeRequest(request).body(limits.messageBytes);
    if (!body) throw tooLarge(limits);
    const argument = "parsed" in body ? body.parsed : parseJson(body);
    if (!isRecord(argument)) throw new TypeError("The body must be a JSON object.");
    const result = await api[name as keyof Api](argument as never);
    send(response, 200, JSON.stringify(result ?? null), "application/json");
  };

  return (request, response) => {
    response.setHeader("content-security-policy", policy);
    response.setHeader("x-content-type-options", "nosniff");
    response.setHeader("cache-control", "no-store");
    // The token is in the page's address. With "no-referrer", a browser would not name the page's own origin either.
    response.setHeader("referrer-policy", "same-origin");
    route(request, response).catch((error: unknown) => send(response, 400, messageOf(error)));
  };
}

/** Builds the page as one document, with a content security policy that lets nothing else run or load. */
function assemblePage(): { html: string; policy: string } {
  const [script, style] = ["js", "css"].map((type) =>
    readFileSync(new URL(`../../dist/console/page.${type}`, import.meta.url), "utf8"),
  );
  const only = (text: string): string => `'sha256-${sha256(text).toString("base64")}'`;
  return {
    html: `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Toolwright</title><link rel="icon" href="data:,"><style>${style}</style><body><script type="module">${script}</script>`,
    policy: `default-src 'none'; script-src ${only(script!)}; style-src ${only(style!)}; img-src data:; media-src data:; connect-src 'self'; frame-src ${SANDBOX_SOURCE}; base-uri 'none'; form-action 'none'; frame-ancestors 'none'`,
  };
}

function sha256(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}

function send(response: ServerResponse, status: number, body: string, type = "text/plain"): void {
  response.writeHead(status, { "content-type": `${type}; charset=utf-8` }).end(body);
}
