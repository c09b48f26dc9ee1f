// The ways in which text is escaped or encoded in requests and replies.
import { hexToBytes } from "@noble/hashes/utils.js";

export interface Escaping {
  /** Matches one escape. It ignores case, since text is searched in lower case. */
  readonly pattern: RegExp;
  readonly decode: (escape: string) => string;
}

const CONTROL_ESCAPES: Readonly<Record<string, string>> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" };
const NAMED_ENTITIES: Readonly<Record<string, string>> = { amp: "&", apos: "'", gt: ">", lt: "<", quot: '"' };
const MAX_CODE_POINT = 0x10ffff;

const lenientDecoder = /* @__PURE__ */ new TextDecoder("utf-8", { ignoreBOM: true });

/** Reads bytes as a server does that replaces invalid UTF-8. */
export function decodeLeniently(bytes: Uint8Array): string {
  return lenientDecoder.decode(bytes);
}

export const percentEscapes: Escaping = {
  pattern: /%[0-7][\da-f]|%[cd][\da-f]%[89ab][\da-f]|%e[\da-f](?:%[89ab][\da-f]){2}|%f[0-4](?:%[89ab][\da-f]){3}/gi,
  decode: (escape) => decodeLeniently(hexToBytes(escape.replaceAll("%", ""))),
};

/** The escapes of JSON, and of string literals in most languages. */
export const backslashEscapes: Escaping = {
  pattern: /\\(?:u[\da-f]{4}|x[\da-f]{2}|[bfnrt"'/\\])/gi,
  decode(escape) {
    if (escape.length > 2) return String.fromCharCode(parseInt(escape.slice(2), 16));
    return CONTROL_ESCAPES[escape[1]!.toLowerCase()] ?? escape[1]!;
  },
};

/** The escapes of HTML and XML. */
export const entityEscapes: Escaping = {
  pattern: /&(?:#\d{1,7}|#x[\da-f]{1,6}|amp|apos|gt|lt|quot);/gi,
  decode(escape) {
    const name = escape.slice(1, -1).toLowerCase();
    return NAMED_ENTITIES[name] ?? String.fromCodePoint(Math.min(Number(name.replace("#", "0")), MAX_CODE_POINT));
  },
};

/** Line breaks are put into long base64, and UTF-16 that is read as UTF-8 has a NUL after each letter. */
export const fillers: Escaping = { pattern: /[\r\n\0]+/g, decode: () => "" };

export function unescape(text: string, { pattern, decode }: Escaping): string {
  return text.replace(pattern, decode);
}

export function escapeJson(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

export function escapeXml(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function escapePercent(text: string): string {
  return encodeURIComponent(text.toWellFormed());
}
