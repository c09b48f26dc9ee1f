// The pages that a server shows to people: small, with no scripts, and with all outside text escaped.
import { sha256 } from "@noble/hashes/sha2.js";
import { fromUint8Array } from "js-base64";
import type { AppDefinition } from "../core/app-config.ts";
import { encodeText } from "../core/text.ts";
import { STYLE } from "./style.ts";

/** Markup that is safe to put in a page. Only `html` makes it. */
class Html {
  readonly markup: string;

  constructor(markup: string) {
    this.markup = markup;
  }
}

export type { Html };

/** What a template can hold. `false` and `undefined` give nothing, so that a part can be conditional. */
type Part = Html | string | number | false | undefined | readonly Part[];

/** Control characters, and those that reverse the direction of the text after them, which could disguise an address. */
const HIDDEN_CHARACTERS = /[^\P{Cc}\r\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Builds markup from a template, and escapes each part that is not markup itself. Put attribute values in quotes. */
export function html(strings: TemplateStringsArray, ...parts: readonly Part[]): Html {
  return new Html(strings.reduce((markup, text, index) => markup + toMarkup(parts[index - 1]) + text));
}

function toMarkup(part: Part): string {
  if (part instanceof Html) return part.markup;
  if (Array.isArray(part)) return part.map(toMarkup).join("");
  if (part === false || part === undefined) return "";
  return String(part as string | number)
    .replace(HIDDEN_CHARACTERS, "\ufffd")
    .replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** A page's URL with this parameter signs the browser in anew, and lets the person pick an account. */
export const SWITCH_ACCOUNT = "switch-account";

/** Says who is signed in, and offers to open the same page as someone else. `query` is the part of its URL to keep. */
export function signedInAs(label: string, query: Record<string, string> = {}): Html {
  const search = new URLSearchParams({ ...query, [SWITCH_ACCOUNT]: "" }).toString();
  return html`<p class="muted">You are signed in as ${label}. <a href="?${search}">Use another account</a></p>`;
}

/** Returns the name that the pages show for an app. */
export function siteOf({ title, name, url }: Pick<AppDefinition, "title" | "name" | "url">): string | undefined {
  return title ?? name ?? (url && new URL(url).host);
}

interface PageOptions {
  /** The page's title and heading. */
  readonly title: string;
  readonly body: Html;
  /** The server's name, which is shown above the page. */
  readonly site?: string | undefined;
  readonly status?: number;
  /** Further headers, such as cookies. */
  readonly headers?: Headers | Record<string, string> | undefined;
}

export function page({ title, body, site, status = 200, headers: given }: PageOptions): Response {
  const headers = privateHeaders(given);
  const styleHash = fromUint8Array(sha256(encodeText(STYLE)));
  headers.set("content-type", "text/html; charset=utf-8");
  // There is no form-action, because Chrome applies that to every redirect after a post, wherever it leads.
  headers.set(
    "content-security-policy",
    `default-src 'none'; style-src 'sha256-${styleHash}'; base-uri 'none'; frame-ancestors 'none'`,
  );
  headers.set("x-frame-options", "DENY");
  headers.set("x-content-type-options", "nosniff");
  const head = html`<meta charset="utf-8" /><meta name="viewport" content="width=device-width, initial-scale=1" />
    <meta name="robots" content="noindex" /><title>${title}</title>`;
  const content = html`${site !== undefined && html`<header>${site}</header>`}
    <main>
      <h1>${title}</h1>
      ${body}
    </main>`;
  const text = `<!doctype html><html lang="en"><head>${head.markup}<style>${STYLE}</style></head><body>${content.markup}</body></html>`;
  return new Response(text, { status, headers });
}

/** Returns a page with one paragraph, such as the outcome of a form. */
export function notice({ text, ...options }: Omit<PageOptions, "body"> & { readonly text: string }): Response {
  return page({ ...options, body: html`<p>${text}</p>` });
}

/** Sends the browser on with a GET, also after a post. */
export function redirect(url: string, given?: PageOptions["headers"]): Response {
  const headers = privateHeaders(given);
  headers.set("location", url);
  return new Response(null, { status: 303, headers });
}

function privateHeaders(given: PageOptions["headers"]): Headers {
  const headers = new Headers(given);
  headers.set("cache-control", "no-store");
  // With no-referrer, a browser would send "Origin: null" with the page's own posts.
  headers.set("referrer-policy", "same-origin");
  return headers;
}
