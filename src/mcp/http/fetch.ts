import type { Share } from "../../core/capacity.ts";
import { encodeText } from "../../core/text.ts";
import type { BufferBudget } from "../buffer-budget.ts";
import { codes, RpcError } from "../jsonrpc.ts";
import type { Endpoint } from "./endpoint.ts";
import { RequestBody, type HeaderMap, type HttpRequest, type HttpResponse } from "./message.ts";

/** Adapts the endpoint to web-standard requests. Any path is accepted, since the host app has done the routing. */
export function fetchHandler(
  endpoint: Endpoint,
): (request: Request, options?: { parsedBody?: unknown }) => Promise<Response> {
  return (request, options) => {
    const response = new FetchResponse(request);
    void endpoint.handle(new FetchRequest(request, options?.parsedBody, endpoint.bufferBudget), response, undefined);
    return response.ready;
  };
}

/** A web-standard request. It does not say what address the server listens on. */
class FetchRequest implements HttpRequest {
  readonly method: string;
  readonly url: string;
  readonly loopbackOnly = false;
  readonly address = undefined;
  readonly #request: Request;
  readonly #host: string;
  readonly #parsedBody: unknown;
  readonly #bufferBudget: BufferBudget;

  constructor(request: Request, parsedBody: unknown, bufferBudget: BufferBudget) {
    const { host, pathname, search } = new URL(request.url);
    this.method = request.method;
    this.url = pathname + search;
    this.#request = request;
    this.#host = host;
    this.#parsedBody = parsedBody;
    this.#bufferBudget = bufferBudget;
  }

  withoutBody(): Request {
    return new Request(this.#request.url, { method: this.method, headers: this.#request.headers });
  }

  header(name: string): string | undefined {
    return this.#request.headers.get(name) ?? (name === "host" ? this.#host : undefined);
  }

  async body(limit: number, share?: Share): ReturnType<HttpRequest["body"]> {
    if (this.#parsedBody !== undefined) return { parsed: this.#parsedBody };
    if (this.#request.bodyUsed) {
      const message = "Something read the request's body before the MCP handler. Call fetch(request, { parsedBody }).";
      throw new RpcError(codes.internal, message, { status: 500 });
    }
    const upload = new RequestBody(limit, this.#bufferBudget, share);
    readInto(upload, this.#request.body).catch(() => upload.abort());
    return upload.body;
  }
}

async function readInto(upload: RequestBody, body: ReadableStream<Uint8Array> | null): Promise<void> {
  // The stream is not cancelled on an early exit, or some servers would close the connection before the refusal is
  // sent.
  for await (const chunk of body?.values({ preventCancel: true }) ?? []) {
    upload.add(chunk);
    if (upload.isOver) return;
  }
  upload.end();
}

/** Builds a web-standard response, which is ready as soon as its headers are. */
class FetchResponse implements HttpResponse {
  share: Share;
  readonly ready: Promise<Response>;
  readonly #headers: HeaderMap = {};
  readonly #request: Request;
  #resolve!: (response: Response) => void;
  #stream: ReadableStreamDefaultController<Uint8Array> | undefined;
  #onDisconnect: (() => void) | undefined;

  constructor(request: Request) {
    this.ready = new Promise((resolve) => (this.#resolve = resolve));
    // The whole request is kept, because its signal stops working once the request is garbage-collected.
    this.#request = request;
  }

  get backlog(): number {
    return -(this.#stream?.desiredSize ?? 0);
  }

  setHeader(name: string, value: string): void {
    this.#headers[name] = value;
  }

  send(status: number, json?: string): void {
    if (json !== undefined) this.setHeader("content-type", "application/json");
    this.#resolve(new Response(json ?? null, { status, headers: this.#headers }));
  }

  open(headers: HeaderMap): void {
    const body = new ReadableStream<Uint8Array>(
      {
        start: (controller) => void (this.#stream = controller),
        cancel: () => {
          this.#stream = undefined;
          this.#onDisconnect?.();
        },
      },
      new ByteLengthQueuingStrategy({ highWaterMark: 0 }),
    );
    this.#resolve(new Response(body, { headers: { ...this.#headers, ...headers } }));
  }

  write(text: string): void {
    this.#stream?.enqueue(encodeText(text));
  }

  end(): void {
    this.#stream?.close();
    this.#stream = undefined;
  }

  onDisconnect(listener: () => void): void {
    this.#onDisconnect = listener;
    const { signal } = this.#request;
    if (signal.aborted) listener();
    else signal.addEventListener("abort", listener, { once: true });
  }
}
