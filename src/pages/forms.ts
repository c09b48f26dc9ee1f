// Protection against forged posts. A post has to come from our own origin, and to hold a token that only our page shows.
import { digest } from "../core/crypto.ts";
import { html, notice, type Html } from "./page.ts";

export const TOKEN_FIELD = "token";

/** Returns the hidden field that `readForm` looks for. */
export function tokenField(token: string): Html {
  return html`<input type="hidden" name="${TOKEN_FIELD}" value="${token}" />`;
}

/** Whether a browser says that one of the app's own pages sent a request. Other programs say nothing, and pass. */
export function isSameOrigin({ headers }: Pick<Request, "headers">, appUrl: string): boolean {
  const site = headers.get("sec-fetch-site");
  if (site !== null) return site === "same-origin";
  const origin = headers.get("origin");
  return origin === null || origin === new URL(appUrl).origin;
}

/** Returns the fields of a posted form, or undefined if it was not sent from a page that holds `token`. */
export async function readForm(request: Request, appUrl: string, token: string): Promise<URLSearchParams | undefined> {
  if (!isSameOrigin(request, appUrl)) return undefined;
  const form = new URLSearchParams(await request.text());
  // Digests are compared, so that the time a guess takes says nothing about the token.
  return digest(form.get(TOKEN_FIELD)) === digest(token) ? form : undefined;
}

export function forgedPost(): Response {
  const text = "It was not sent from this server's own page, so nothing was done. Open the link again.";
  return notice({ title: "This form was not accepted", text, status: 403 });
}
