// JSON-RPC over one of the official client's transports. The official `Client` is not used above them, because it
// refuses a whole handshake, list or result for one odd field, and a wrapped server has to work wherever it works alone.
import {
  ProtocolError,
  SdkError,
  SdkErrorCode,
  type JSONRPCMessage,
  type Transport,
} from "@modelcontextprotocol/client";
import { markHandled } from "../../core/async.ts";
import type { Cancellation } from "../../core/cancellation.ts";
import { InFlight } from "../../core/capacity.ts";
import { messageOf } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import { mapNumerals, toNumeral } from "../../core/numerals.ts";
import { codes, metaKeys } from "../../core/protocol.ts";

export type Fields = Record<string, unknown>;

/** The error codes that stand in for a response: the request's stream ended without one, or it could not be read. */
export const STREAM_ENDED = -31_900;
export const UNREADABLE = -31_901;

export interface PeerHandlers {
  request(method: string, params: Fields): Promise<unknown>;
  notification(method: string, params: Fields): void;
}

export interface RequestOptions {
  /** Gives the request up when it is cancelled. */
  readonly cancellation?: Cancellation;
  /** The milliseconds to wait for the response. By default there is no limit. */
  readonly timeout?: number;
  readonly headers?: Record<string, string>;
  /** Whether the server may not know the method. An error without an id then answers it, and it is never cancelled. */
  readonly isProbe?: boolean;
}

interface Pending {
  readonly method: string;
  readonly isProbe: boolean;
  /** Closes the request's own stream, if it has one. */
  readonly stream: AbortController | undefined;
  /** From protocol version 2026-07-28, closing the response is what cancels a request on HTTP. */
  readonly isCancelledByClosing: boolean;
  readonly resolve: (result: Fields) => void;
  readonly reject: (error: unknown) => void;
}

/** One side of a JSON-RPC conversation. */
export class Peer {
  readonly transport: Transport;
  onClose: () => void = () => {};
  isClosed = false;
  /** When the server last sent anything. */
  heardAt = performance.now();
  readonly #handlers: PeerHandlers;
  readonly #pending = new InFlight<Pending>();

  constructor(transport: Transport, handlers: PeerHandlers) {
    this.transport = transport;
    this.#handlers = handlers;
    transport.onmessage = (message) => this.#receive(message);
    transport.onclose = () => this.#end();
  }

  async request(method: string, params: Fields, options: RequestOptions = {}): Promise<Fields> {
    const { cancellation, timeout, headers, isProbe = false } = options;
    if (cancellation?.reason) throw cancelledError();
    if (this.isClosed) throw closedError();
    const stream = this.transport.hasPerRequestStream ? new AbortController() : undefined;
    const isCancelledByClosing = stream !== undefined && isModernRequest(params);
    let id = 0;
    const response = new Promise<Fields>((resolve, reject) => {
      id = this.#pending.add({ method, isProbe, stream, isCancelledByClosing, resolve, reject });
    });
    const fail = (error: unknown): void => this.#pending.get(id)?.reject(error);
    const onTimeout = (): void => this.#abandon(id, timeoutError(method, timeout!));
    const onRequestStreamEnd = (): void => fail(new ProtocolError(STREAM_ENDED, "Connection lost"));
    const stopListening = cancellation?.onCancel(() => this.#abandon(id, cancelledError()));
    const timer = timeout === undefined ? undefined : setTimeout(onTimeout, timeout);
    const sendOptions = { headers, requestSignal: stream?.signal, onRequestStreamEnd };
    try {
      this.#send({ jsonrpc: "2.0", id, method, params }, sendOptions).catch(fail);
      return await response;
    } finally {
      this.#pending.delete(id);
      stopListening?.();
      clearTimeout(timer);
    }
  }

  notify(method: string, params?: Fields): Promise<void> {
    return markHandled(this.#send({ jsonrpc: "2.0", method, params }));
  }

  async close(): Promise<void> {
    await this.transport.close().catch(() => {});
    this.#end();
  }

  /** Fails a request, and tells the server that its answer is no longer wanted. */
  #abandon(id: number, reason: unknown): void {
    const { method, isProbe, stream, isCancelledByClosing, reject } = this.#pending.get(id)!;
    reject(reason);
    if (isProbe || isCancelledByClosing || method === "initialize") return stream?.abort();
    void this.notify("notifications/cancelled", { requestId: id })
      .catch(() => {})
      .then(() => stream?.abort());
  }

  #send(message: Fields, options?: Parameters<Transport["send"]>[1]): Promise<void> {
    return this.transport.send(mapNumerals(message, toNumeral) as JSONRPCMessage, options);
  }

  #receive(message: JSONRPCMessage): void {
    this.heardAt = performance.now();
    if ("method" in message) {
      const { method, params = {} } = message;
      if ("id" in message) void this.#answer(message.id, method, params);
      else this.#handlers.notification(method, params);
      return;
    }
    // Some servers return a number as a string.
    if ("result" in message) return this.#pending.get(Number(message.id))?.resolve(message.result);
    const pending =
      message.id === undefined
        ? this.#pending.items().find(({ isProbe }) => isProbe)
        : this.#pending.get(Number(message.id));
    pending?.reject(new ProtocolError(message.error.code, message.error.message, message.error.data));
  }

  async #answer(id: string | number, method: string, params: Fields): Promise<void> {
    const reply = await this.#handlers.request(method, params).then(
      (result) => ({ result }),
      (error: unknown) => {
        const code = error instanceof ProtocolError ? error.code : codes.internal;
        return { error: { code, message: messageOf(error) } };
      },
    );
    await this.#send({ jsonrpc: "2.0", id, ...reply }).catch(() => {});
  }

  #end(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    for (const pending of this.#pending.items()) pending.reject(closedError());
    this.onClose();
  }
}

function isModernRequest(params: Fields): boolean {
  return getOwn(params["_meta"], metaKeys.version) !== undefined;
}

function timeoutError(method: string, timeout: number): SdkError {
  return new SdkError(SdkErrorCode.RequestTimeout, `it did not answer ${method} within ${timeout / 1000} s`);
}

function cancelledError(): DOMException {
  return new DOMException("The request was cancelled.", "AbortError");
}

function closedError(): SdkError {
  return new SdkError(SdkErrorCode.ConnectionClosed, "Connection closed");
}
