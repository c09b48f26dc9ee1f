import { ANONYMOUS_SHARE } from "../../core/capacity.ts";
import type { Route } from "../extension.ts";
import { invalidRequest } from "../jsonrpc.ts";
import type { HttpRequest } from "./message.ts";

export interface WebRoute extends Pick<Route, "methods" | "path"> {
  /** The largest body that is read. */
  readonly maxBytes?: number;
  readonly handle: (request: Request, head: HttpRequest) => Promise<Response>;
}

const MAX_BODY_BYTES = 64 * 1024;

/** Makes a route of a function that takes and returns web-standard messages. The function checks who is asking by itself. */
export function webRoute({ methods, path, maxBytes = MAX_BODY_BYTES, handle }: WebRoute): Route {
  return {
    methods,
    path,
    isPublic: true,
    handle: async (request, response) =>
      response.respondWith(await handle(await toWebRequest(request, maxBytes), request)),
  };
}

export async function toWebRequest(request: HttpRequest, maxBytes: number): Promise<Request> {
  const head = request.withoutBody();
  const { method, headers } = head;
  if (method === "GET" || method === "HEAD") return head;
  const body = await request.body(maxBytes, ANONYMOUS_SHARE);
  if (body === undefined) throw invalidRequest(`The request's body is larger than ${maxBytes} bytes.`, 413);
  if (body instanceof Uint8Array) return new Request(head.url, { method, headers, body });
  // The host app has parsed the body, as `express.json()` and `express.urlencoded()` do, so it is written out again.
  const isForm = /urlencoded/i.test(headers.get("content-type") ?? "");
  const text = isForm ? toFormText(body.parsed) : JSON.stringify(body.parsed);
  return new Request(head.url, { method, headers, body: text });
}

function toFormText(parsed: unknown): string {
  const form = new URLSearchParams();
  for (const [name, values] of Object.entries(Object(parsed) as Record<string, unknown>))
    for (const value of [values].flat()) form.append(name, String(value));
  return form.toString();
}
