import { unescape as decodePercent } from "node:querystring";
import { escapePercent } from "../core/encodings.ts";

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
