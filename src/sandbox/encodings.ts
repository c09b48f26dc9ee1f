// The ways in which text is escaped or encoded in requests and replies.
import { unescape as decodePercent } from "node:querystring";

export interface Escaping {
  /** Matches one escape. It ignores case, since text is searched in lower case. */
  readonly pattern: RegExp;
  readonly decode: (escape: string) => string;
}

const CONTROL_ESCAPES: Readonly<Record<string, string>> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" };
const NAMED_ENTITIES: Readonly<Record<string, string>> = { amp: "&", apos: "'", gt: ">", lt: "<", quot: '"' };
const MAX_CODE_POINT = 0x10ffff;

export const percentEscapes: Escaping = {
  pattern: /%[0-7][\da-f]|%[cd][\da-f]%[89ab][\da-f]|%e[\da-f](?:%[89ab][\da-f]){2}|%f[0-4](?:%[89ab][\da-f]){3}/gi,
  decode: (escape) => decodePercent(escape),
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

/** The first two alternatives skip an escape, whose last characters would else be taken for the start of a run. */
const BASE64_RUN = /%(?!2[bf])[\da-f]{2}|\\[nrt]|((?:[\w+/-]|%2[bf])[\w+/-]*(?:%2[bf][\w+/-]*)*)((?:=|%3d){0,2})/gi;

/**
 * Decodes each run of base64 or base64url in `text`, and encodes what `rewrite` makes of its bytes in the same style.
 * A run stays as it is if `rewrite` gives undefined. `isInUrl` says that "+", "/" and "=" have to be percent-encoded.
 */
export function rewriteBase64(text: string, rewrite: (bytes: Buffer) => Buffer | undefined, isInUrl = false): string {
  return text.replace(BASE64_RUN, (whole, run: string | undefined, padding: string) => {
    if (run === undefined) return whole;
    const digits = decodePercent(run);
    const bytes = Buffer.from(digits, "base64");
    const isUnpadded = padding === "" && digits.length % 4 !== 0;
    const isUrlSafe = /[-_]/.test(digits) || (isUnpadded && !/[+/]/.test(digits));
    const encoding = isUrlSafe ? "base64url" : "base64";
    // Node skips what it cannot decode, and that would be lost.
    if (!bytes.toString(encoding).startsWith(digits)) return whole;
    const encoded = rewrite(bytes)?.toString(encoding);
    if (encoded === undefined) return whole;
    return isInUrl || whole.includes("%") ? escapePercent(encoded) : encoded;
  });
}
