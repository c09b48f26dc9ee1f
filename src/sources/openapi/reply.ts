// Turns an API's reply into a tool's result. It is never checked against the document, which replies often contradict.
import type { ContentBlock, ToolResult } from "../../core/content.ts";
import { fileContent } from "../../core/file.ts";
import { nestsDeeperThan } from "../../core/json.ts";
import { parseExact } from "../../core/numerals.ts";
import { shorten } from "../../core/text.ts";
import { decodePercents } from "../../core/uri-template.ts";
import { MIN_INFIX_LENGTH } from "../../core/value-search.ts";
import { decoderFor } from "../../sandbox/fetch.ts";
import type { Reply, ReplyHead } from "../../sandbox/net/network.ts";
import type { Hop } from "../../sandbox/net/rules.ts";
import { textOrUndefined } from "../text-file.ts";
import { masker } from "./credentials.ts";
import { isJsonType, isTextType } from "./styles.ts";

/** Larger JSON is returned as text, which is cut to size. As data it would fail a call that has succeeded. */
const MAX_DATA_BYTES = 3_000_000;
const MAX_DATA_DEPTH = 64;
const MAX_ERROR_LENGTH = 8000;
/** The pictures that models take. */
const PICTURE = /^image\/(png|jpeg|gif|webp)$/;
/** Models refuse a picture of more than 5 MB in base64, so a larger one becomes a file. */
const MAX_PICTURE_BYTES = 3_750_000;
/** The headers that say where to go on: to the next page, to what was created, or after a wait. */
const FOLLOW_UP_HEADERS = ["link", "location", "retry-after"];

/** Whether a reply's headers show that it is a file, whose body then never has to be in memory. */
export function isFile({ status, headers }: ReplyHead): boolean {
  const mimeType = mimeTypeOf(headers);
  const length = Number(headers["content-length"]);
  if (status >= 300 || length === 0 || mimeType === "" || isJsonType(mimeType) || isTextType(mimeType)) return false;
  return !PICTURE.test(mimeType) || length > MAX_PICTURE_BYTES;
}

function mimeTypeOf(headers: ReplyHead["headers"]): string {
  return (headers["content-type"] ?? "").split(";")[0]!.trim().toLowerCase();
}

export function toResult(request: Hop, reply: Reply, secrets: readonly string[], isWrite: boolean): ToolResult {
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
  const mimeType = mimeTypeOf(headers);
  const isText = isJsonType(mimeType) || isTextType(mimeType);
  const sniffed = !isText && (mimeType === "" || isError) ? textOrUndefined(bytes) : undefined;
  const text = isText ? decoderFor(contentType).decode(bytes) : sniffed;
  if (isError) {
    const message = shorten(mask(`The API answered ${statusLine}.\n${text ?? ""}`.trim()), MAX_ERROR_LENGTH);
    return { content: [{ type: "text", text: message }, ...notes], isError };
  }
  if ((bytes.length === 0 && !reply.stream) || status === 302) return { content: [toBlock(statusLine), ...notes] };
  if (text === undefined) return { content: [toBinary(request.url, reply, mask, isWrite), ...notes] };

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

function toBinary(url: URL, reply: Reply, mask: (text: string) => string, isWrite: boolean): ContentBlock {
  const { headers, bytes, stream } = reply;
  const type = mimeTypeOf(headers);
  if (!stream && PICTURE.test(type) && bytes.length <= MAX_PICTURE_BYTES)
    return { type: "image", data: bytes.toString("base64"), mimeType: type };
  const given = nameIn(headers["content-disposition"] ?? "");
  const isSpecific = /^[\w.+-]{1,100}\/[\w.+-]{1,100}$/.test(type) && type !== "application/octet-stream";
  return fileContent({
    data: stream ?? bytes,
    name: mask(given ?? decodePercents(url.pathname.split("/").findLast(Boolean) ?? "reply")),
    mimeType: isSpecific ? type : undefined,
    addsExtension: given === undefined,
    failureNote: isWrite
      ? `The API answered ${reply.status}, so the request was carried out. Do not send it again.`
      : undefined,
  });
}

/** Reads the file's name from a `Content-Disposition` header. */
function nameIn(disposition: string): string | undefined {
  const encoded = /\bfilename\*\s*=\s*utf-8'[^']*'([^;\s]+)/i.exec(disposition)?.[1];
  if (encoded !== undefined) return decodePercents(encoded);
  const [, quoted, bare] = /\bfilename\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^;]*))/i.exec(disposition) ?? [];
  const name = quoted?.replace(/\\(["\\])/g, "$1") ?? bare?.trim();
  // A header is read as Latin-1, but many servers write UTF-8 there.
  return name ? (textOrUndefined(Buffer.from(name, "latin1")) ?? name) : undefined;
}
