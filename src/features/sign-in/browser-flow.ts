// What happens in the browser: the consent page, the way to the provider, and the way back to a client or to a page.
import { authorizationErrorRedirect, type AuthRequest } from "@cloudflare/workers-oauth-provider";
import { missingScopes } from "../../access/scopes.ts";
import { messageOf } from "../../core/errors.ts";
import { linkTo } from "../../core/public-url.ts";
import { forgedPost, isSameOrigin, TOKEN_FIELD } from "../../pages/forms.ts";
import { redirect, SWITCH_ACCOUNT } from "../../pages/page.ts";
import { startSession } from "./browser-session.ts";
import { isUsableRedirect, normalize } from "./clients.ts";
import { userKeyOf, type GrantMetadata } from "./grants.ts";
import type { GrantProps, Library } from "./library.ts";
import type { SignInContext } from "./options.ts";
import { clientNameOf, consentPage, notAllowedPage, problemPage } from "./pages.ts";
import { isAllowed, labelOf, readIdentity, type Identity } from "./profile.ts";
import { settingsOf } from "./provider-settings.ts";
import { beginFlow, finishFlow, UpstreamError, type PendingFlow, type UpstreamTokens } from "./upstream.ts";

/** How a failed sign-in is logged. Only an outage of the provider is an error of the server's. */
const LOG_LEVELS = { denied: "info", invalid: "warn", unavailable: "error" } as const;

/** What is kept while the browser is at the provider. The library binds it to that browser, for one use. */
interface StoredFlow {
  readonly pending: PendingFlow;
  /** The page that asked for the sign-in. Without one, a client asked. */
  readonly page?: string | undefined;
}

/** One request from a browser. */
export class BrowserFlow {
  readonly #context: SignInContext;
  readonly #library: Library;
  readonly #address: string | undefined;

  constructor(context: SignInContext, library: Library, address: string | undefined) {
    this.#context = context;
    this.#library = library;
    this.#address = address;
  }

  /** Checks a client's authorization request, and shows the consent page. */
  async ask(request: Request): Promise<Response> {
    const context = this.#context;
    const { api } = this.#library;
    const url = new URL(request.url);
    if (!isUsableRedirect(context, url.searchParams.get("redirect_uri"))) {
      const text = "The app's redirect_uri is missing, or is not an address that this server sends access to.";
      return problemPage(context, 400, "This app cannot sign in", text);
    }
    normalize(context, url.searchParams);
    const parsed = await api.parseAuthRequest(new Request(url));
    // The library demands PKCE only of clients that have no secret.
    if (!parsed.codeChallenge)
      return redirect(authorizationErrorRedirect(parsed, "invalid_request", "PKCE is required."));
    // The page has to show all that the client will get, so the scopes that a broad one covers are listed too.
    const { scopes, usualScopes } = context;
    const granted = parsed.scope.length > 0 ? parsed.scope : usualScopes;
    const missing = missingScopes(scopes, { granted, common: usualScopes });
    const asked = { ...parsed, scope: scopes.filter((scope) => !missing.includes(scope)) };
    const client = await api.describeConsent(asked);
    return consentPage(context, client, await api.beginConsent(asked));
  }

  /** Takes the answer from the consent page. */
  async answer(request: Request): Promise<Response> {
    if (!isSameOrigin(request, this.#context.url)) return forgedPost();
    const { api } = this.#library;
    const form = new URLSearchParams(await request.text());
    const handle = form.get(TOKEN_FIELD) ?? "";
    if (form.get("decision") !== "allow") {
      const denied = await api.denyConsent(request, handle);
      return redirect(denied.redirectTo, denied.headers);
    }
    // The provider's metadata is fetched first, so that the form can be sent again if the provider is down.
    const flow = await this.#beginFlow("sign-in");
    const approved = await api.approveConsent(request, handle);
    return this.#toProvider(flow, approved.request, { headers: approved.headers });
  }

  /** Sends the browser to the provider, and from there back to one of the server's own pages. */
  async signInFor(page: URL): Promise<Response> {
    const flow = await this.#beginFlow("page");
    const target = new URL(page);
    if (page.searchParams.has(SWITCH_ACCOUNT)) {
      target.searchParams.delete(SWITCH_ACCOUNT);
      // Many OpenID providers refuse `select_account`.
      const { kind } = settingsOf(this.#context.settings.provider);
      flow.url.searchParams.set("prompt", kind === "oidc" ? "login" : "select_account");
    }
    return this.#toProvider(flow, {} as AuthRequest, { page: target.href });
  }

  /** Takes the provider's answer. */
  async finish(request: Request): Promise<Response> {
    const context = this.#context;
    const { provider } = context.settings;
    const { request: asked, data, headers } = await this.#library.api.finishUpstream<StoredFlow>(request);
    const state = new URL(request.url).searchParams.get("state")!;
    let tokens: UpstreamTokens;
    let identity: Identity;
    try {
      tokens = await finishFlow(provider, request.url, { ...data.pending, state });
      identity = await readIdentity(provider, tokens);
    } catch (error) {
      if (!(error instanceof UpstreamError) || data.page !== undefined) throw error;
      context.host.log(LOG_LEVELS[error.kind], `A sign-in failed. ${messageOf(error)}`);
      const code = error.kind === "unavailable" ? "temporarily_unavailable" : "access_denied";
      return redirect(authorizationErrorRedirect(asked, code, "The sign-in at the provider did not succeed."), headers);
    }

    if (!(await isAllowed(context, identity))) {
      context.host.log("info", `allow() refused the user ${identity.user.id}.`);
      this.#audit("refusal", "forbidden", identity);
      if (data.page !== undefined) return this.notAllowed(identity, data.page, headers);
      return redirect(
        authorizationErrorRedirect(asked, "access_denied", "That account may not use this server."),
        headers,
      );
    }
    headers.append("set-cookie", await startSession(context, identity));
    return redirect(data.page ?? (await this.#grant(asked, identity, tokens)), headers);
  }

  notAllowed({ user }: Identity, page: string, headers?: Headers): Response {
    const url = new URL(page);
    url.searchParams.set(SWITCH_ACCOUNT, "");
    return notAllowedPage(this.#context, labelOf(user), url.href, headers);
  }

  /** Makes the grant, and returns the client's address with its code. */
  async #grant(asked: AuthRequest, identity: Identity, tokens: UpstreamTokens): Promise<string> {
    const { api, storage } = this.#library;
    const { issuer, user } = identity;
    const userId = userKeyOf(issuer, user.id);
    const client = clientNameOf(await api.describeConsent(asked));
    await storage.keepClient(asked.clientId, userId);
    const { redirectTo } = await api.completeAuthorization({
      request: asked,
      userId,
      scope: asked.scope,
      metadata: { user: user.id, email: user.email, client } satisfies GrantMetadata,
      props: { identity, upstream: { ...tokens, claims: undefined } } satisfies GrantProps,
      // One client may run on several of a user's machines, and a sign-in on one must not end that on another.
      revokeExistingGrants: false,
    });
    this.#audit("consent", "granted", identity, client);
    return redirectTo;
  }

  /** The library makes the `state` once it has what this returns, so the flow begins without one. */
  async #beginFlow(purpose: "sign-in" | "page"): Promise<{ url: URL; pending: PendingFlow }> {
    const redirectUri = linkTo(this.#context.url, "oauth/callback");
    const { url, pending } = await beginFlow(this.#context.settings.provider, { redirectUri, state: "", purpose });
    return { url: new URL(url), pending };
  }

  async #toProvider(
    { url, pending }: { url: URL; pending: PendingFlow },
    asked: AuthRequest,
    { page, headers: given }: { page?: string; headers?: Headers },
  ): Promise<Response> {
    const data: StoredFlow = { pending, page };
    const { state, headers } = await this.#library.api.beginUpstream(asked, { data, headers: given });
    url.searchParams.set("state", state);
    return redirect(url.href, headers);
  }

  #audit(event: "consent" | "refusal", outcome: string, { user }: Identity, name?: string): void {
    const principal = { remote: true, user, address: this.#address };
    this.#context.host.audit?.({ event, kind: "sign-in", name, outcome }, { principal });
  }
}
