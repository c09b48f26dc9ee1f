// Turns an API's reply into a tool's result. It is never checked against the document, which replies often contradict.
import type { ContentBlock, ToolResult } from "../../core/content.ts";
import { nestsDeeperThan } from "../../core/json.ts";
import { parseExact } from "../../core/numerals.ts";
import { shorten } from "../../core/text.ts";
import { decoderFor } from "../../sandbox/fetch.ts";
import type { Reply } from "../../sandbox/net/network.ts";
import type { Hop } from "../../sandbox/net/rules.ts";
import { MIN_INFIX_LENGTH } from "../../sandbox/value-search.ts";
import { textOrUndefined } from "../text-file.ts";
import { masker } from "./credentials.ts";
import { isJsonType, isTextType } from "./styles.ts";

/** Larger JSON is returned as text, which is cut to size. As data it would fail a call that has succeeded. */
const MAX_DATA_BYTES = 3_000_000;
const MAX_DATA_DEPTH = 64;
const MAX_ERROR_LENGTH = 8000;
/** The pictures that models take. */
const PICTURE = /^image\/(png|jpeg|gif|webp)$/;
/** The headers that say where to go on: to the next page, to what was created, or after a wait. */
const FOLLOW_UP_HEADERS = ["link", "location", "retry-after"];

export function toResult(request: Hop, reply: Reply, secrets: readonly string[]): ToolResult {
  const { status, headers, bytes } = reply;
  // A 301 arrives here only if it was not followed, so the request has not been carried out.
  const isError = status >= 400 || status === 301;
  // A short secret turns up in ordinary data by chance, so it is only hidden in errors.
  const mask = masker(secrets, isError ? undefined : MIN_INFIX_LENGTH);
  const toBlock = (text: string): ContentBlock => ({ type: "text", text: mask(text) });
  const statusLine = `${status} ${reply.statusText}`.trim();
  const isAboutHeaders = request.method === "HEAD" || request.method === "OPTIONS";
  const shown = Object.keys(headers).filter((name) =>
    isAboutHeaders ? name !== "set-cookie" : FOLLOW_UP_HEADERS.includes(name),
  );
  const notes = shown.length > 0 ? [toBlock(shown.map((name) => `${name}: ${headers[name]}`).join("\n"))] : [];

  const contentType = headers["content-type"] ?? "";
  const mimeType = contentType.split(";")[0]!.trim().toLowerCase();
  const isText = isJsonType(mimeType) || isTextType(mimeType);
  const sniffed = !isText && (mimeType === "" || isError) ? textOrUndefined(bytes) : undefined;
  const text = isText ? decoderFor(contentType).decode(bytes) : sniffed;
  if (isError) {
    const message = shorten(mask(`The API answered ${statusLine}.\n${text ?? ""}`.trim()), MAX_ERROR_LENGTH);
    return { content: [{ type: "text", text: message }, ...notes], isError };
  }
  if (bytes.length === 0 || status === 302) return { content: [toBlock(statusLine), ...notes] };
  if (text === undefined) return { content: [toBinary(request.url, mimeType, bytes, mask), ...notes] };

  const masked = mask(text);
  const data = isJsonType(mimeType) && bytes.length <= MAX_DATA_BYTES ? parseData(masked) : undefined;
  if (data === undefined) return { content: [{ type: "text", text: masked }, ...notes] };
  // With no content, the data is written as compact JSON.
  return { content: notes.length > 0 ? [{ type: "text", text: masked }, ...notes] : [], structuredContent: data };
}

function parseData(json: string): unknown {
  try {
    const data = parseExact(json);
    return nestsDeeperThan(data, MAX_DATA_DEPTH) ? undefined : data;
  } catch {
    return undefined;
  }
}

function toBinary(url: URL, type: string, bytes: Buffer, mask: (text: string) => string): ContentBlock {
  const data = bytes.toString("base64");
  if (PICTURE.test(type)) return { type: "image", data, mimeType: type };
  if (type.startsWith("audio/")) return { type: "audio", data, mimeType: type };
  const uri = mask(url.origin + url.pathname);
  return { type: "resource", resource: { uri, mimeType: type || "application/octet-stream", blob: data } };
}
