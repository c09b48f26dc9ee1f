import type { ConsentDescription } from "@cloudflare/workers-oauth-provider";
import { shorten } from "../../core/text.ts";
import { tokenField } from "../../pages/forms.ts";
import { html, notice, page, siteOf } from "../../pages/page.ts";
import type { SignInContext } from "./options.ts";

const MAX_NAME_LENGTH = 60;

/** The name that a client gives itself, cut so that it cannot push the rest of a page out of sight. */
export function clientNameOf({ clientName, clientId }: ConsentDescription): string {
  return clientName === clientId ? "An unnamed app" : shorten(clientName.replace(/\s+/g, " ").trim(), MAX_NAME_LENGTH);
}

/** Asks whether a client may act as the user. It comes before the provider, whose own consent covers all clients at once. */
export function consentPage(
  context: SignInContext,
  client: ConsentDescription,
  { handle, headers }: { handle: string; headers: Headers },
): Response {
  const site = siteOf(context.host.config);
  const name = clientNameOf(client);
  // This is the address as a browser reads it, so a look-alike host name shows in its ASCII form.
  const { protocol, host, pathname, search } = new URL(client.redirectUri);
  const isLocal = client.redirectIsLoopback || protocol !== "https:";
  const body = html`<p>
      <strong>${name}</strong> asks to use <strong>${site}</strong> as you. Allow it only if you have just asked it to
      connect.
    </p>
    <dl class="facts">
      <dt>Published by</dt>
      <dd>${client.clientDomain ?? "Not verified. The app chose its own name."}</dd>
      <dt>Access is sent to</dt>
      <dd><code>${protocol}//<strong>${host}</strong>${shorten(pathname + search, 100)}</code></dd>
      <dt>It may use</dt>
      <dd>
        ${
          client.scope.length > 0
            ? html`Your tools here, with
              ${client.scope.map((scope, index) => html`${index > 0 && ", "}<code>${scope}</code>`)}`
            : "Your tools here"
        }
      </dd>
    </dl>
    ${isLocal && html`<p class="warning">That address is an app on your own computer. Any app there can claim this name.</p>`}
    <form method="post">
      ${tokenField(handle)}
      <div class="actions">
        <button class="primary" name="decision" value="allow">Allow</button>
        <button name="decision" value="deny">Deny</button>
      </div>
    </form>
    <p class="muted">If you allow it, you sign in with ${context.settings.provider.title} next.</p>`;
  return page({ site, title: `Connect ${name}?`, body, headers });
}

export function problemPage(context: SignInContext, status: number, title: string, text: string): Response {
  return notice({ site: siteOf(context.host.config), title, text, status });
}

export function notAllowedPage(context: SignInContext, label: string, switchUrl: string, headers?: Headers): Response {
  const body = html`<p>You are signed in as <strong>${label}</strong>, and that account may not use this server.</p>
    <div class="actions"><a class="button" href="${switchUrl}">Use another account</a></div>`;
  return page({ site: siteOf(context.host.config), title: "No access", body, status: 403, headers });
}
