// The official transports round large numbers as they parse a message, and drop a message that fails their checks. So
// a message is mended on its way in, while it is still text.
import type { JSONRPCMessage } from "@modelcontextprotocol/client";
import { getOwn, isRecord, omitUndefined } from "../../core/json.ts";
import { mayLoseDigits, parseExact } from "../../core/numerals.ts";
import { codes } from "../../core/protocol.ts";
import { withoutBom } from "../text-file.ts";
import { UNREADABLE, type Fields } from "./rpc.ts";

/** This exceeds our own limits, so that an oversized result fails its call and not the connection. */
export const MAX_MESSAGE_BYTES = 128 * 1024 * 1024;

const LF = 10;
const CR = 13;

/**
 * Reads the message or the batch in a text, with exact numbers and without absent members. An error that has no id is
 * given `requestId`. Throws if the text is not JSON.
 */
export function readMessages(text: string, requestId?: string | number): JSONRPCMessage[] {
  const json = withoutBom(text);
  const plain: unknown = JSON.parse(json);
  // A validator has to find plain numbers in a schema.
  const hasSchemas = getOwn(getOwn(plain, "result"), "tools") !== undefined;
  const value = !hasSchemas && mayLoseDigits(json) ? parseExact(json) : plain;
  const messages = (Array.isArray(value) ? value : [value]).filter(isRecord);
  const hasNulls = json.includes("null");
  return messages.map((message) => mend(message, hasNulls, requestId)).filter((message) => message !== undefined);
}

/** Returns a message as JSON-RPC has it, or undefined for an object that is none, such as a line of a JSON log. */
function mend(given: Fields, hasNulls: boolean, requestId: string | number | undefined): JSONRPCMessage | undefined {
  const { id: sentId, method, params, result, error } = hasNulls ? (strip(given, MAX_DEPTH, false) as Fields) : given;
  const id = typeof sentId === "string" || typeof sentId === "number" ? sentId : undefined;
  const jsonrpc = "2.0";
  if (!("jsonrpc" in given) && !isRecord(result) && !isRecord(error)) return undefined;
  if (typeof method === "string" && result === undefined && error === undefined)
    return omitUndefined({ jsonrpc, id, method, params: withValidMeta(params) }) as JSONRPCMessage;
  if (error && (result === undefined || getOwn(error, "message") !== undefined)) {
    const { code, message, data } = isRecord(error) ? error : { message: error, code: undefined, data: undefined };
    const mended = {
      code: Number.isSafeInteger(code) ? code : codes.internal,
      message: typeof message === "string" ? message : "The server gave no reason for its error.",
      data,
    };
    return omitUndefined({ jsonrpc, id: id ?? requestId, error: mended }) as JSONRPCMessage;
  }
  if (id === undefined) return undefined;
  if (!("result" in given)) return unreadable(id, 'it has neither a "result" nor an "error"');
  if (result !== undefined && !isRecord(result)) return unreadable(id, 'its "result" is not an object');
  // From 2026-07-28, null is a value that structured content can have.
  const isNull = getOwn(given["result"], "structuredContent") === null;
  const fields = withValidMeta(result);
  return { jsonrpc, id, result: isNull ? { ...fields, structuredContent: null } : fields };
}

function withValidMeta(value: unknown): Fields {
  if (!isRecord(value)) return {};
  if (value["_meta"] === undefined || isRecord(value["_meta"])) return value;
  const { _meta, ...rest } = value;
  return rest;
}

/** Returns the error that stands in for a response which cannot be read. */
export function unreadable(id: string | number, message: string): JSONRPCMessage {
  return { jsonrpc: "2.0", id, error: { code: UNREADABLE, message } };
}

/** Returns the error that stands in for a response which is not JSON. It quotes nothing, as the text may hold a secret. */
export function notJson(id: string | number, text: string): JSONRPCMessage {
  const constant = /[:,[]\s*(NaN|-?Infinity)\s*[,}\]]/.exec(text)?.[1];
  if (!/^\s*[{[]/.test(text) && text.includes("jsonrpc"))
    return unreadable(id, "it is not JSON, because other output is on the same line");
  return unreadable(id, constant ? `it is not JSON, which has no ${constant}` : "it is not JSON");
}

/** Returns the id in a text that is not JSON, if the text seems to be a response. */
export function idOfBroken(text: string): number | undefined {
  const body = text.search(/["'](result|error)["']\s*:/);
  if (body === -1) return undefined;
  // The result may have ids of its own, so the response's is before it or at the very end.
  const before = /["']id["']\s*:\s*"?(\d+)/.exec(text.slice(0, body));
  const id = before ?? /["']id["']\s*:\s*"?(\d+)[^{}]*\}[^{}]*$/.exec(text.slice(-200));
  return id ? Number(id[1]) : undefined;
}

/** Returns a function that takes a stream's next chunk, and returns the lines that it completes. */
export function lineSplitter(): (chunk: Uint8Array) => string[] {
  let unfinished: Uint8Array[] = [];
  let size = 0;
  return (chunk) => {
    const end = Math.max(chunk.lastIndexOf(LF), chunk.lastIndexOf(CR)) + 1;
    if (end === 0) {
      size += chunk.length;
      if (size > MAX_MESSAGE_BYTES) throw new Error(`A message is over ${MAX_MESSAGE_BYTES} bytes.`);
      unfinished.push(chunk);
      return [];
    }
    const lines = Buffer.concat([...unfinished, chunk.subarray(0, end)]).toString();
    unfinished = [chunk.subarray(end)];
    size = chunk.length - end;
    return lines.match(/[^\r\n]+/g) ?? [];
  };
}

/** The members of a message, at any depth, whose own members the protocol names. The others hold the server's data. */
const structural = new Set([
  "result",
  "params",
  "serverInfo",
  "content",
  "contents",
  "messages",
  "resource",
  "annotations",
  "icons",
  "completion",
  "modelPreferences",
]);
/** This bounds the recursion. No structural member lies this deep. */
const MAX_DEPTH = 8;

/** Removes null members. Everything under `capabilities` is structural, although some names mean data elsewhere. */
function strip(value: unknown, depth: number, isCapability: boolean): unknown {
  if (depth === 0) return value;
  if (Array.isArray(value)) return value.map((item) => strip(item, depth - 1, isCapability));
  if (!isRecord(value)) return value;
  // A spread makes `__proto__` an own key of the copy, so the assignments set data.
  const kept = { ...value };
  for (const key of Object.keys(kept)) {
    if (kept[key] === null) delete kept[key];
    else if (isCapability || key === "capabilities") kept[key] = strip(kept[key], depth - 1, true);
    else if (structural.has(key)) kept[key] = strip(kept[key], depth - 1, false);
  }
  return kept;
}
