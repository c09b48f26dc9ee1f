// The authorization server: it routes each request to its part, and turns what they throw into answers.
import { AuthorizationError, CimdFetchError } from "@cloudflare/workers-oauth-provider";
import { networkOf } from "../../access/addresses.ts";
import { isAuthError } from "../../access/authenticate.ts";
import type { HoldBack, Visitor } from "../../access/sign-in.ts";
import { wellKnown } from "../../access/tokens/issuer.ts";
import { digest } from "../../core/crypto.ts";
import { messageOf } from "../../core/errors.ts";
import { linkTo } from "../../core/public-url.ts";
import { shorten } from "../../core/text.ts";
import { redirect, SWITCH_ACCOUNT } from "../../pages/page.ts";
import { StoreOutage } from "../../store/database.ts";
import { BrowserFlow } from "./browser-flow.ts";
import { readSession } from "./browser-session.ts";
import { oauthError, register } from "./clients.ts";
import { createLibrary, type Library } from "./library.ts";
import type { SignInContext } from "./options.ts";
import { problemPage } from "./pages.ts";
import { isAllowed, labelOf, toAppUser } from "./profile.ts";
import { createTokenCache, TokenCheck, type TokenCache } from "./token-check.ts";
import { serveToken } from "./token-endpoint.ts";
import { UpstreamError } from "./upstream.ts";

export type { TokenCache };

export class AuthorizationServer {
  readonly tokens: TokenCheck;
  readonly #context: SignInContext;
  #library: ((sender?: string) => Library) | undefined;

  /** `caches` outlives a handler's request. It has a cache for each store, under the store's location. */
  constructor(context: SignInContext, caches: WeakMap<object, TokenCache>) {
    const { location } = context.host.store;
    if (!caches.has(location)) caches.set(location, createTokenCache());
    this.#context = context;
    this.tokens = new TokenCheck(context, () => this.#libraryFor(undefined), caches.get(location)!);
  }

  async serve(sent: Request, address: string | undefined, holdBack: HoldBack): Promise<Response> {
    const context = this.#context;
    const library = this.#libraryFor(address);
    const { pathname, search } = new URL(sent.url);
    const name = /\/oauth\/(\w+)\/?$/.exec(pathname)?.[1];
    // Behind a proxy a request has another address, and the library answers only at the public one.
    const url =
      name === undefined
        ? wellKnown(context.issuer, "oauth-authorization-server")
        : linkTo(context.url, `oauth/${name}${search}`);
    const { method, headers } = sent;
    const body = sent.body && (await sent.text());
    const request = new Request(url, { method, headers, body });

    if (name === "authorize" || name === "callback") {
      const flow = new BrowserFlow(context, library, address);
      if (method === "GET") return this.#showErrors(name === "callback" ? flow.finish(request) : flow.ask(request));
      if (method === "POST" && name === "authorize") return this.#showErrors(flow.answer(request));
      return new Response(null, { status: 405, headers: { allow: name === "callback" ? "GET" : "GET, POST" } });
    }
    if (name !== "token")
      return this.#sendErrors(name === "register" ? register(context, library, request) : library.fetch(request));
    const response = await this.#sendErrors(serveToken(context, library, request));
    if (response.status === 400 || response.status === 401)
      await holdBack(digest([headers.get("authorization"), body]));
    return response;
  }

  visitor(request: Request, address: string | undefined): Promise<Visitor | Response> {
    return this.#showErrors(this.#findVisitor(request, address));
  }

  async #findVisitor(request: Request, address: string | undefined): Promise<Visitor | Response> {
    const context = this.#context;
    const page = this.#publicUrlOf(request);
    const flow = new BrowserFlow(context, this.#libraryFor(address), address);
    const session = page.searchParams.has(SWITCH_ACCOUNT) ? undefined : await readSession(context, request);
    if (!session) return flow.signInFor(page);
    const { identity, formToken } = session;
    if (!(await isAllowed(context, identity))) return flow.notAllowed(identity, page.href);
    try {
      const user = await toAppUser(context.settings, { ...identity.user, scopes: [] }, await context.host.services());
      return { user, label: labelOf(identity.user), formToken };
    } catch (error) {
      if (isAuthError(error)) return flow.notAllowed(identity, page.href);
      throw error;
    }
  }

  /** Returns the address of a page as its visitor sees it. A proxy may have changed the host, and the path's start. */
  #publicUrlOf(request: Request): URL {
    const { url, issuer } = this.#context;
    const { pathname, search } = new URL(request.url);
    const start = pathname.indexOf(`${url.slice(issuer.length)}/`);
    return new URL(start < 0 ? new URL(url).origin + pathname + search : issuer + pathname.slice(start) + search);
  }

  #libraryFor(address: string | undefined): Library {
    this.#library ??= createLibrary(this.#context);
    return this.#library(networkOf(address));
  }

  /** A client that is told `invalid_grant` signs its user out, so no failure of ours may look like that. */
  #sendErrors(work: Promise<Response>): Promise<Response> {
    return work.catch((error: unknown) => {
      this.#logFailure(error);
      return oauthError("temporarily_unavailable", "The server cannot answer at the moment. Try again.", 503);
    });
  }

  async #showErrors<Result>(work: Promise<Result>): Promise<Result | Response> {
    const context = this.#context;
    try {
      return await work;
    } catch (error) {
      if (error instanceof AuthorizationError) {
        // The library gives an address only once it has checked the client and its redirect_uri.
        if (error.redirectTo !== undefined) return redirect(error.redirectTo);
        const isUnknown = error.description === "Invalid client_id";
        const text = isUnknown
          ? "The app's registration has expired or is not known. Remove this server from the app, and add it again."
          : `${error.description}.`;
        return problemPage(context, 400, "This sign-in cannot go on", text);
      }
      if (error instanceof CimdFetchError) {
        // The reason is not shown, since it would tell a stranger which names are on the server's own network.
        context.host.log("debug", shorten(error.message, 500));
        const text = "Its client_id is not the public address of a valid metadata document.";
        return problemPage(context, 400, "This app could not be verified", text);
      }
      if (error instanceof UpstreamError && error.kind !== "unavailable")
        return problemPage(context, 403, "You are not signed in", "To try again, open the link once more.");
      this.#logFailure(error);
      return problemPage(context, 503, "Sign-in is not available", "Something is not working. Try again in a moment.");
    }
  }

  #logFailure(error: unknown): void {
    const isExpected = error instanceof UpstreamError || error instanceof StoreOutage;
    this.#context.host.log("error", `A sign-in request failed. ${messageOf(error)}`, isExpected ? undefined : error);
  }
}
