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
import { messageOf } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import { mapNumerals, toNumeral } from "../../core/numerals.ts";

export type Fields = Record<string, unknown>;

/** The error codes that stand in for a response: the request's stream ended without one, or it could not be read. */
export const STREAM_ENDED = -31_000;
export const UNREADABLE = -31_001;
export const METHOD_NOT_FOUND = -32_601;
const INTERNAL_ERROR = -32_603;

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
  resolve(result: Fields): void;
  reject(error: unknown): void;
  readonly isProbe: boolean;
}

/** One side of a JSON-RPC conversation. */
export class Peer {
  readonly transport: Transport;
  onClose: () => void = () => {};
  isClosed = false;
  /** When the server last sent anything. */
  heardAt = performance.now();
  readonly #handlers: PeerHandlers;
  /** The ids are kept as text, since some servers return a number as a string. */
  readonly #pending = new Map<string, Pending>();
  #lastId = 0;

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
    const id = ++this.#lastId;
    const stream = this.transport.hasPerRequestStream ? new AbortController() : undefined;
    const response = new Promise<Fields>((resolve, reject) => {
      this.#pending.set(String(id), { resolve, reject, isProbe });
    });
    const fail = (error: unknown): void => this.#pending.get(String(id))?.reject(error);
    const abandon = (reason: unknown): void => {
      fail(reason);
      // From 2026-07-28, closing the response is what cancels a request on HTTP.
      const isCancelledByClosing = stream && isModernRequest(params);
      if (isProbe || isCancelledByClosing || method === "initialize") return stream?.abort();
      void this.notify("notifications/cancelled", { requestId: id })
        .catch(() => {})
        .then(() => stream?.abort());
    };
    const onTimeout = (): void =>
      abandon(new SdkError(SdkErrorCode.RequestTimeout, `it did not answer ${method} within ${timeout! / 1000} s`));
    const onRequestStreamEnd = (): void => fail(new ProtocolError(STREAM_ENDED, "Connection lost"));
    const stopListening = cancellation?.onCancel(() => abandon(cancelledError()));
    const timer = timeout === undefined ? undefined : setTimeout(onTimeout, timeout);
    this.#send({ id, method, params }, { headers, requestSignal: stream?.signal, onRequestStreamEnd }).catch(fail);
    try {
      return await response;
    } finally {
      this.#pending.delete(String(id));
      stopListening?.();
      clearTimeout(timer);
    }
  }

  notify(method: string, params?: Fields): Promise<void> {
    return markHandled(this.#send({ method, params }));
  }

  async close(): Promise<void> {
    await this.transport.close().catch(() => {});
    this.#end();
  }

  async #send(message: Fields, options?: Parameters<Transport["send"]>[1]): Promise<void> {
    await this.transport.send(mapNumerals({ jsonrpc: "2.0", ...message }, toNumeral) as JSONRPCMessage, options);
  }

  #receive(message: JSONRPCMessage): void {
    this.heardAt = performance.now();
    if ("method" in message) {
      const { method, params = {} } = message;
      if ("id" in message) void this.#answer(message.id, method, params);
      else this.#handlers.notification(method, params);
      return;
    }
    if ("result" in message) return this.#pending.get(String(message.id))?.resolve(message.result);
    const pending =
      message.id === undefined
        ? [...this.#pending.values()].find(({ isProbe }) => isProbe)
        : this.#pending.get(String(message.id));
    pending?.reject(new ProtocolError(message.error.code, message.error.message, message.error.data));
  }

  async #answer(id: string | number, method: string, params: Fields): Promise<void> {
    const reply = await this.#handlers.request(method, params).then(
      (result) => ({ result }),
      (error: unknown) => {
        const code = error instanceof ProtocolError ? error.code : INTERNAL_ERROR;
        return { error: { code, message: messageOf(error) } };
      },
    );
    await this.#send({ id, ...reply }).catch(() => {});
  }

  #end(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    for (const pending of this.#pending.values()) pending.reject(closedError());
    this.onClose();
  }
}

/** Returns the key that the protocol reserves for `name` in `_meta`, or among extensions. */
export function protocolKey(name: string): string {
  return `io.modelcontextprotocol/${name}`;
}

function isModernRequest(params: Fields): boolean {
  return getOwn(params["_meta"], protocolKey("protocolVersion")) !== undefined;
}

function cancelledError(): DOMException {
  return new DOMException("The request was cancelled.", "AbortError");
}

function closedError(): SdkError {
  return new SdkError(SdkErrorCode.ConnectionClosed, "Connection closed");
}
