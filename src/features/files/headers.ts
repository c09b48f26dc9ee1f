import { essenceOf, UNKNOWN_TYPE } from "./names.ts";

/** The types that a browser could run or render, as a page or as another page's script or style. */
const ACTIVE_TYPE = /html|[/+]xml$|xsl|script|css|wasm|^multipart\//;

/** Returns the headers that make a browser save a file, and never treat it as a part of this origin. */
export function downloadHeaders({ name, mimeType }: { name: string; mimeType: string }): Record<string, string> {
  const plain = name.replace(/[^ -~]|["\\%;]/g, "_");
  return {
    "content-type": ACTIVE_TYPE.test(essenceOf(mimeType)) ? UNKNOWN_TYPE : mimeType.replaceAll(",", ""),
    "content-disposition": `attachment; filename="${plain}"; filename*=UTF-8''${encodeName(name)}`,
    "content-security-policy": "default-src 'none'; sandbox",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "private, no-store, no-transform",
  };
}

/** Encodes a name for a header or a URL. It escapes what would end a link in Markdown too. */
export function encodeName(name: string): string {
  return encodeURIComponent(name).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}
