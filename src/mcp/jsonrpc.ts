import { getOwn, isRecord, nestsDeeperThan } from "../core/json.ts";
import type { ResolvedLimits } from "../core/limits.ts";
import type { Logger } from "../core/log.ts";
import { digitsOf, parseExact, withBareNumerals } from "../core/numerals.ts";
import { codes, metaKeys } from "../core/protocol.ts";
import { decodeText } from "../core/text.ts";
import { maskError, RequestError } from "../runtime/errors.ts";
import { StoreOutage } from "../store/database.ts";
import { modernVersions } from "./revisions.ts";

export type Id = string | number;
export type Params = Record<string, unknown>;

export interface RpcRequest {
  readonly type: "request";
  readonly id: Id;
  readonly method: string;
  readonly params: Params;
  /** The message's size in bytes. */
  readonly size: number;
}

export type Message =
  | RpcRequest
  | { readonly type: "notification"; readonly method: string; readonly params: Params }
  | { readonly type: "response"; readonly id: Id | undefined; readonly result: unknown; readonly error: unknown };

interface ErrorDetails {
  data?: unknown;
  /** The HTTP status to send with the error. The default is 200. */
  status?: number;
  /** The `WWW-Authenticate` header to send with it. */
  challenge?: string | undefined;
}

/** A notification, or a response to one of the server's own requests. Neither gets an answer. */
export type OneWayMessage = Exclude<Message, RpcRequest>;

export class RpcError extends Error {
  override name = "RpcError";
  readonly code: number;
  readonly details: ErrorDetails;

  constructor(code: number, message: string, details: ErrorDetails = {}) {
    super(message);
    this.code = code;
    this.details = details;
  }

  /** Without an id the member is left out, as MCP's schema requires, rather than null as in plain JSON-RPC. */
  encode(id?: Id): string {
    const { code, message, details } = this;
    return JSON.stringify({ jsonrpc: "2.0", id, error: { code, message, data: details.data } });
  }
}

export function invalidParams(message: string, status?: number): RpcError {
  return new RpcError(codes.invalidParams, message, { status });
}

export function invalidRequest(message: string, status = 400): RpcError {
  return new RpcError(codes.invalidRequest, message, { status });
}

/** Returns the error for a request that has not been acted on, and can be sent again. */
export function unavailable(message: string): RpcError {
  return new RpcError(codes.internal, message, { status: 503 });
}

export function tooLarge({ messageBytes }: ResolvedLimits): RpcError {
  return invalidRequest(`The message is too large: the limit is ${messageBytes} bytes.`, 413);
}

export function overloaded(): RpcError {
  return unavailable("The server is overloaded. Try again.");
}

export function shuttingDown(): RpcError {
  return unavailable("The server is shutting down. Try again.");
}

export function unsupportedVersion(requested: string): RpcError {
  const message = `Unsupported protocol version. Send ${modernVersions.join(" or ")}, or begin with "initialize".`;
  return new RpcError(codes.unsupportedVersion, message, {
    status: 400,
    data: { supported: modernVersions, requested },
  });
}

/** Converts anything that was thrown during a request to the error that the client gets. */
export function toRpcError(error: unknown, log: Logger): RpcError {
  if (error instanceof RpcError) return error;
  if (error instanceof RequestError) {
    const code = error.kind === "internal" ? codes.internal : codes.invalidParams;
    return new RpcError(code, error.message, { data: error.data });
  }
  const status = error instanceof StoreOutage ? 503 : 500;
  return new RpcError(codes.internal, maskError(error, "The request", { remote: true }, log), { status });
}

export function encodeNotification(method: string, params?: object): string {
  return withBareNumerals(JSON.stringify({ jsonrpc: "2.0", method, params }));
}

/** The JSON of the results that are sent many times. Caching a list's page makes `tools/list` several times faster. */
const cachedJson = new WeakMap<object, string>();

/** Encodes a result once, for all the responses that will carry this very object. It must not change afterwards. */
export function cacheJson(result: object): object {
  cachedJson.set(result, withBareNumerals(JSON.stringify(result)));
  return result;
}

export function encodeResponse(id: Id, result: object): string {
  const json = cachedJson.get(result) ?? withBareNumerals(JSON.stringify(result));
  return `{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${json}}`;
}

export function parseJson(bytes: Uint8Array): unknown {
  try {
    return parseExact(decodeText(bytes));
  } catch (error) {
    const problem = error instanceof SyntaxError ? `valid JSON. ${error.message}` : "UTF-8.";
    throw new RpcError(codes.parse, `Parse error: the message is not ${problem}`, { status: 400 });
  }
}

export function isId(value: unknown): value is Id {
  return typeof value === "string" || Number.isSafeInteger(value);
}

/** Validates one JSON-RPC message. Throws an `RpcError` if it is malformed or nested too deeply. */
export function toMessage(value: unknown, { messageDepth }: ResolvedLimits, size = 0): Message {
  if (!isRecord(value)) throw invalidRequest("A message must be a JSON object.");
  const { jsonrpc, id, method, params = {}, result, error } = value;
  if (nestsDeeperThan(value, messageDepth))
    throw invalidRequest(`The message is nested more than ${messageDepth} levels deep.`);
  if (jsonrpc !== "2.0") throw invalidRequest('A message must have "jsonrpc": "2.0".');
  if (method === undefined && (result !== undefined || error !== undefined)) {
    return { type: "response", id: isId(id) ? id : undefined, result, error };
  }
  if (typeof method !== "string") throw invalidRequest('A request must have a "method".');
  if (params !== null && !isRecord(params)) throw invalidRequest('"params" must be an object.');
  if (id === undefined) return { type: "notification", method, params: params ?? {} };
  if (!isId(id)) throw invalidRequest('"id" must be a string or an integer.');
  return { type: "request", id, method, params: params ?? {}, size };
}

/** Returns the id to refuse a message with. A response has none, since its id would fail an unrelated request of the client's. */
export function requestIdOf(value: unknown): Id | undefined {
  const id = getOwn(value, "id");
  return isId(id) && getOwn(value, "result") === undefined && getOwn(value, "error") === undefined ? id : undefined;
}

export function metaOf({ params }: RpcRequest): Params | undefined {
  return isRecord(params["_meta"]) ? params["_meta"] : undefined;
}

/** Returns the protocol version that a request names in its `_meta`, as requests of protocol version 2026-07-28 do. */
export function claimedVersion({ params }: RpcRequest): unknown {
  return getOwn(params["_meta"], metaKeys.version);
}

export function isModern(request: RpcRequest): boolean {
  return claimedVersion(request) !== undefined || request.method === "server/discover";
}

export function stringParam(params: unknown, name: string): string {
  const value = getOwn(params, name);
  if (typeof value === "string") return value;
  throw invalidParams(`The parameter "${name}" must be a string.`);
}

/** Reads a parameter that must be an object. An absent or null one is read as empty. */
export function objectParam(params: unknown, name: string): Params {
  const value = getOwn(params, name) ?? {};
  if (isRecord(value) && digitsOf(value) === undefined) return value;
  throw invalidParams(`The parameter "${name}" must be an object.`);
}

const NOTHING = new Uint8Array(0);

/** Collects the bytes of a message that comes in pieces. They are copied together, since many tiny arrays waste memory. */
export class ByteBuffer {
  #buffer: Uint8Array = NOTHING;
  #length = 0;

  get length(): number {
    return this.#length;
  }

  get bytes(): Uint8Array {
    return this.#length === this.#buffer.length ? this.#buffer : this.#buffer.subarray(0, this.#length);
  }

  add(piece: Uint8Array): void {
    if (this.#length === 0) {
      this.#buffer = piece;
    } else {
      const needed = this.#length + piece.length;
      if (needed > this.#buffer.length) {
        const larger = new Uint8Array(Math.max(needed, Math.ceil(1.5 * this.#buffer.length)));
        larger.set(this.bytes);
        this.#buffer = larger;
      }
      this.#buffer.set(piece, this.#length);
    }
    this.#length += piece.length;
  }
}
