import { BACKPRESSURE_BYTES, type ResponseWriter } from "../exchange.ts";
import type { HttpRequest, HttpResponse } from "./message.ts";

const KEEP_ALIVE = 15_000;

const streamHeaders = {
  "content-type": "text/event-stream",
  // `no-transform` keeps compression middleware, and the last header keeps nginx, from holding events back.
  "cache-control": "no-cache, no-transform",
  "x-accel-buffering": "no",
};

/** Sends a whole response. A client that is turned away for now is told when to try again. */
export function respond(response: HttpResponse, status: number, json: string | undefined): void {
  if (status === 503) response.setHeader("retry-after", "1");
  response.send(status, json);
}

/** Answers with plain JSON, and turns into an event stream only if something is sent ahead of the response. */
export class HttpResponseWriter implements ResponseWriter {
  readonly #request: HttpRequest;
  readonly #response: HttpResponse;
  #keepAlive: NodeJS.Timeout | undefined;

  constructor(request: HttpRequest, response: HttpResponse) {
    this.#request = request;
    this.#response = response;
  }

  get streams(): boolean {
    return /text\/(event-stream|\*)|\*\/\*/i.test(this.#request.header("accept") ?? "*/*");
  }

  get hasBackpressure(): boolean {
    return this.#response.backlog > BACKPRESSURE_BYTES;
  }

  open(): void {
    if (this.#keepAlive) return;
    this.#response.open(streamHeaders);
    this.#keepAlive = setInterval(() => this.hasBackpressure || this.#response.write(":\n\n"), KEEP_ALIVE).unref();
  }

  write(message: string): void {
    this.open();
    this.#response.write(`event: message\ndata: ${message}\n\n`);
  }

  end(response: string | undefined, status: number): void {
    // A cancelled request has no response, and only a stream can be empty.
    const isCancelled = response === undefined && status === 200;
    if (!this.#keepAlive && !isCancelled) return respond(this.#response, status, response);
    if (response === undefined) this.open();
    else this.write(response);
    clearInterval(this.#keepAlive);
    this.#response.end();
  }
}
