// The few string formats whose stock checks are wrong, or take more than linear time.
import type { Ajv } from "ajv";
import { matcherFor } from "./patterns/matcher.ts";

/** DNS allows 253 characters. This leaves room for a host that is percent-encoded. */
const MAX_HOST_LENGTH = 2048;

/** Replaces those of ajv-formats' checks in `ajv`. */
export function correctFormats(ajv: Ajv): void {
  const url = ajv.formats["url"] as RegExp;
  // The stock pattern takes quadratic time.
  ajv.addFormat("url", (text: string) => matcherFor(url).test(text));
  // The stock pattern accepts any text that has one valid line. MIME breaks base64 into lines, so they are joined.
  ajv.addFormat("byte", (text: string) => isBase64(text.replace(/\r?\n/g, "")));
}

function isBase64(text: string): boolean {
  return text.length % 4 === 0 && /^[A-Za-z\d+/]*={0,2}$/.test(text);
}

/** Whether a URL has a host that no server can have. `new URL()` takes quadratic time to encode a long one. */
export function hasOverlongHost(url: string): boolean {
  if (url.length <= MAX_HOST_LENGTH) return false;
  const joined = url.replace(/[\t\n\r]/g, "");
  const authority = /^[\0-\x20\s]*(?:https?|wss?|ftp|file):[/\\]*([^/\\?#]*)/i.exec(joined)?.[1] ?? "";
  return authority.length - authority.lastIndexOf("@") - 1 > MAX_HOST_LENGTH;
}
