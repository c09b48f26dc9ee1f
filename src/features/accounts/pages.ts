// The page on which a user connects or disconnects an account, and the provider's way back to it.
import type { Visitor } from "../../access/sign-in.ts";
import { digest, randomId } from "../../core/crypto.ts";
import { expiryAfter } from "../../core/limits.ts";
import { linkTo } from "../../core/public-url.ts";
import { forgedPost, readForm, tokenField } from "../../pages/forms.ts";
import { html, notice, page, redirect, signedInAs, siteOf } from "../../pages/page.ts";
import { finishInBrowser } from "../../runtime/call/links.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { EncryptedRecords } from "../../store/encryption.ts";
import { settingsOf } from "../sign-in/provider-settings.ts";
import { beginFlow, finishFlow, UpstreamError, type PendingFlow } from "../sign-in/upstream.ts";
import { Connections, type Account } from "./connections.ts";

/** How many visits to a provider one user can have under way. A further one ends the oldest. */
const MAX_FLOWS = 10;

/** A visit to a provider, which is stored under its `state`. */
interface Flow {
  readonly name: string;
  /** A digest that only the browser which began the visit can produce. */
  readonly browser: string;
  readonly pending: PendingFlow;
}

export async function servePage(runtime: Runtime, request: Request, address: string | undefined): Promise<Response> {
  const { accounts } = runtime.catalog.app.config;
  const name = new URL(request.url).pathname.split("/").findLast((segment) => segment !== "")!;
  if (!accounts || (name !== "callback" && !Object.hasOwn(accounts, name)))
    return notice({ title: "There is no such account", text: "Ask your assistant for a new link.", status: 404 });
  const visitor = await runtime.users.signIn!.visitor(request, address);
  if (visitor instanceof Response) return visitor;
  const pages = new AccountPages(runtime, visitor, address);
  return name === "callback" ? pages.finish(request) : pages.serve(name, request);
}

/** The pages as one signed-in person gets them. */
class AccountPages {
  readonly #runtime: Runtime;
  readonly #visitor: Visitor;
  readonly #address: string | undefined;
  readonly #connections: Connections;
  readonly #flows: EncryptedRecords;
  readonly #appUrl: string;
  readonly #site: string;

  constructor(runtime: Runtime, visitor: Visitor, address: string | undefined) {
    const { config } = runtime.catalog.app;
    this.#runtime = runtime;
    this.#visitor = visitor;
    this.#address = address;
    this.#connections = new Connections(runtime);
    this.#flows = new EncryptedRecords(runtime.store, "account-flow");
    this.#appUrl = config.url!;
    this.#site = siteOf(config)!;
  }

  async serve(name: string, request: Request): Promise<Response> {
    const account = this.#connections.accountOf(this.#visitor.user, name)!;
    const tag = new URL(request.url).searchParams.get("for");
    if (tag !== null && !(await this.#connections.tagsOf(account)).includes(tag)) return this.#notYours(tag);
    if (request.method !== "POST") return this.#show(account);

    const form = await readForm(request, this.#appUrl, this.#visitor.formToken);
    const action = form?.get("action");
    if (action === "connect") return this.#attempt(account, () => this.#begin(account));
    if (action !== "disconnect") return forgedPost();
    await this.#connections.disconnect(account);
    this.#audit(account, "disconnected");
    return redirect(this.#pageOf(account));
  }

  /** Takes the provider's answer. It counts only in the browser that began the visit, so a forwarded address is of no use. */
  async finish(request: Request): Promise<Response> {
    const record = await this.#flows.take(digest(new URL(request.url).searchParams.get("state")));
    const flow = record && (JSON.parse(record.value) as Flow);
    const account = flow && this.#connections.accountOf(this.#visitor.user, flow.name);
    if (!account) {
      const text = "It has expired, or has been used already. Open the link from your assistant again.";
      return notice({ title: "This step cannot be finished", text, site: this.#site, status: 400 });
    }
    if (record.owner !== account.owner || flow.browser !== digest(this.#visitor.formToken)) return this.#notYours();
    return this.#attempt(account, async () => {
      await this.#connections.connect(account, await finishFlow(account.provider, request.url, flow.pending));
      this.#audit(account, "connected");
      await finishInBrowser(this.#runtime, account.id);
      return redirect(this.#pageOf(account));
    });
  }

  async #begin({ name, provider, owner }: Account): Promise<Response> {
    const state = randomId();
    const redirectUri = linkTo(this.#appUrl, "accounts/callback");
    const { url, pending } = await beginFlow(provider, { redirectUri, state, purpose: "account" });
    const flow: Flow = { name, browser: digest(this.#visitor.formToken), pending };
    const expiresAt = expiryAfter(this.#runtime.limits.approvalTtl);
    await this.#flows.put({ key: digest(state), owner, value: JSON.stringify(flow), expiresAt });
    await this.#flows.stored.trim(MAX_FLOWS, { owner });
    return redirect(url);
  }

  /** Shows the account's page with the reason, if the provider refuses or fails. */
  async #attempt(account: Account, work: () => Promise<Response>): Promise<Response> {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof UpstreamError)) throw error;
      const { name, provider } = account;
      if (error.kind === "denied") return this.#show(account, `Access was not granted at ${provider.title}.`, 403);
      this.#runtime.log("warn", `Cannot connect an account "${name}". ${error.message}`);
      if (error.kind === "invalid")
        return this.#show(account, "The address that brought you back is damaged or has expired. Try again.", 400);
      return this.#show(account, `${provider.title} did not answer as expected. Try again.`, 503);
    }
  }

  async #show(account: Account, problem?: string, status = 200): Promise<Response> {
    const { title } = account.provider;
    const { scopes = [] } = settingsOf(account.provider);
    const isConnected = await this.#connections.isConnected(account);
    const summary = isConnected
      ? `The tools of ${this.#site} can now use your ${title} account. You can close this page, and go back to your assistant.`
      : `The tools of ${this.#site} need your ${title} account to act for you. Your assistant never sees its tokens.`;
    const button = isConnected
      ? html`<button name="action" value="disconnect">Disconnect</button>`
      : html`<button class="primary" name="action" value="connect">Continue to ${title}</button>`;
    const body = html`${problem !== undefined && html`<p class="warning">${problem}</p>`}
      <p>${summary}</p>
      <dl class="facts">
        <dt>Signed in as</dt>
        <dd>${this.#visitor.label}</dd>
        ${
          scopes.length > 0 &&
          html`<dt>Access</dt>
            <dd>${scopes.join(", ")}</dd>`
        }
      </dl>
      <form method="post" action="${this.#pageOf(account)}" class="actions">
        ${tokenField(this.#visitor.formToken)} ${button}
      </form>`;
    return page({ title: isConnected ? `${title} is connected` : `Connect ${title}`, body, site: this.#site, status });
  }

  /** A link with a `tag` can be opened again after a new sign-in. The provider's answer cannot. */
  #notYours(tag?: string): Response {
    const body = html`<p>It was made for another user or browser, so nothing was connected.</p>
      ${tag !== undefined && signedInAs(this.#visitor.label, { for: tag })}`;
    return page({ title: "This link is for someone else", body, site: this.#site, status: 403 });
  }

  #pageOf({ name }: Account): string {
    return linkTo(this.#appUrl, `accounts/${name}`);
  }

  #audit({ name }: Account, outcome: "connected" | "disconnected"): void {
    const principal = { remote: true, user: this.#visitor.user, address: this.#address };
    this.#runtime.deps.audit?.({ event: "account", name, outcome }, { principal });
  }
}
