import type { Share } from "../../core/capacity.ts";
import { codes } from "../../core/protocol.ts";
import { encodeText } from "../../core/text.ts";
import type { BufferBudget } from "../buffer-budget.ts";
import { RpcError } from "../jsonrpc.ts";
import type { Endpoint } from "./endpoint.ts";
import { RequestBody, type HeaderMap, type HttpRequest, type HttpResponse } from "./message.ts";

interface FetchOptions {
  readonly parsedBody?: unknown;
  /** The client's address, if the host tells it. */
  readonly address?: string | undefined;
}

/** Adapts the endpoint to web-standard requests. Any path is accepted, since the host app has done the routing. */
export function fetchHandler(endpoint: Endpoint): (request: Request, options?: FetchOptions) => Promise<Response> {
  return (request, options) => {
    const response = new FetchResponse(request);
    void endpoint.handle(toHttpRequest(request, options ?? {}, endpoint.bufferBudget), response, undefined);
    return response.ready;
  };
}

/** Wraps a web-standard request, which does not say what address the server listens on. */
function toHttpRequest(
  request: Request,
  { parsedBody, address }: FetchOptions,
  bufferBudget: BufferBudget,
): HttpRequest {
  const { protocol, host, pathname, search } = new URL(request.url);
  const { method, headers } = request;
  return {
    method,
    protocol,
    url: pathname + search,
    loopbackOnly: false,
    address,
    withoutBody: () => new Request(request.url, { method, headers }),
    header: (name) => headers.get(name) ?? (name === "host" ? host : undefined),
    async body(limit, share) {
      if (parsedBody !== undefined) return { parsed: parsedBody };
      if (request.bodyUsed) {
        const message =
          "Something read the request's body before the MCP handler. Call fetch(request, { parsedBody }).";
        throw new RpcError(codes.internal, message, { status: 500 });
      }
      const upload = new RequestBody(limit, bufferBudget, share);
      readInto(upload, chunksOf(request)).catch(() => upload.abort());
      return upload.body;
    },
    chunks: () => chunksOf(request),
  };
}

async function* chunksOf({ body }: Request): AsyncGenerator<Uint8Array> {
  // The stream is not cancelled on an early exit, or some servers would close the connection before the refusal is
  // sent.
  if (body) yield* body.values({ preventCancel: true });
}

async function readInto(upload: RequestBody, chunks: AsyncIterable<Uint8Array>): Promise<void> {
  for await (const chunk of chunks) {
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

  async respondWith(given: Response): Promise<void> {
    // The headers of some responses cannot be changed, so those of a copy are.
    const response = new Response(given.body, given);
    for (const [name, value] of Object.entries(this.#headers))
      if (!response.headers.has(name)) response.headers.set(name, value);
    this.#resolve(response);
  }

  onDisconnect(listener: () => void): void {
    this.#onDisconnect = listener;
    const { signal } = this.#request;
    if (signal.aborted) listener();
    else signal.addEventListener("abort", listener, { once: true });
  }
}
