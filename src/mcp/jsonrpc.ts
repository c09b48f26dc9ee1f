import { isUtf8 } from "node:buffer";
import { messageOf } from "../core/errors.ts";
import { isRecord, getOwn, nestsDeeperThan } from "../core/json.ts";
import type { Limits } from "../core/limits.ts";
import { digitsOf, parseExact } from "../core/numerals.ts";

export type Id = string | number;
export type Params = Record<string, unknown>;

export interface RpcRequest {
  readonly type: "request";
  readonly id: Id;
  readonly method: string;
  readonly params: Params;
  /** Of the message, in bytes. */
  readonly size: number;
}

export type Message =
  | RpcRequest
  | { readonly type: "notification"; readonly method: string; readonly params: Params }
  | { readonly type: "response"; readonly id: Id | undefined; readonly result: unknown; readonly error: unknown };

export const codes = {
  parse: -32700,
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  internal: -32603,
  /** Before 2026-07-28 only. */
  resourceNotFound: -32002,
  /** Likewise. */
  consentRequired: -32002,
  headerMismatch: -32020,
  missingCapability: -32021,
  unsupportedVersion: -32022,
} as const;

interface ErrorDetails {
  data?: unknown;
  /** The HTTP status that goes with it; 200 unless given. */
  status?: number;
}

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

/** The request has not been acted on, and can be sent again. */
export function unavailable(message: string): RpcError {
  return new RpcError(codes.internal, message, { status: 503 });
}

export function tooLarge({ messageBytes }: Limits): RpcError {
  return invalidRequest(`The message is too large: the limit is ${messageBytes} bytes.`, 413);
}

export function encodeNotification(method: string, params?: object): string {
  return JSON.stringify({ jsonrpc: "2.0", method, params });
}

export function parseJson(bytes: Buffer): unknown {
  if (!isUtf8(bytes)) throw new RpcError(codes.parse, "Parse error: the message is not UTF-8.", { status: 400 });
  const hasBom = bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf;
  try {
    return parseExact(bytes.toString("utf8", hasBom ? 3 : 0));
  } catch (error) {
    throw new RpcError(codes.parse, `Parse error: the message is not valid JSON. ${messageOf(error)}`, { status: 400 });
  }
}

export function isId(value: unknown): value is Id {
  return typeof value === "string" || Number.isSafeInteger(value);
}

/** The id to refuse a message with. That of a client's response is one of ours, and would fail an unrelated request. */
export function requestIdOf(value: unknown): Id | undefined {
  const id = getOwn(value, "id");
  return isId(id) && getOwn(value, "result") === undefined && getOwn(value, "error") === undefined ? id : undefined;
}

/** Throws an `RpcError` unless `value` is one JSON-RPC message, within the limit on depth. */
export function toMessage(value: unknown, { messageDepth }: Limits, size = 0): Message {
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

export function stringParam(params: unknown, name: string): string {
  const value = getOwn(params, name);
  if (typeof value === "string") return value;
  throw invalidParams(`The parameter "${name}" must be a string.`);
}

/** An absent or null parameter reads as empty. */
export function objectParam(params: unknown, name: string): Params {
  const value = getOwn(params, name) ?? {};
  if (isRecord(value) && digitsOf(value) === undefined) return value;
  throw invalidParams(`The parameter "${name}" must be an object.`);
}
