// The OAuth login to a wrapped server. The official client does the protocol; this file keeps the tokens, and takes the
// person through the browser.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import {
  auth,
  extractWWWAuthenticateParams,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  type StoredOAuthClientInformation,
  type StoredOAuthTokens,
} from "@modelcontextprotocol/client";
import spawn from "cross-spawn";
import { withTimeout } from "../../core/async.ts";
import { digest, randomId } from "../../core/crypto.ts";
import type { Logger } from "../../core/log.ts";
import { userStateFolder } from "../../store/drivers/location.ts";
import { writeFileAtomically } from "../atomic-write.ts";

const LOGIN_TIMEOUT_MS = 5 * 60_000;
const REQUEST_TIMEOUT_MS = 30_000;

interface Saved {
  redirectUrl: string;
  client?: StoredOAuthClientInformation;
  tokens?: StoredOAuthTokens;
  discovery?: OAuthDiscoveryState;
}

/** One person's login to one server. It is kept in a file that only they can read. */
export class Login {
  readonly #serverUrl: URL;
  readonly #file: string;
  #saved: Saved | undefined;
  /** What the server's last refusal said about where to log in. It is undefined until there has been one. */
  #challenge: { resourceMetadataUrl?: URL; scope?: string } | undefined;
  #renewing: Promise<void> | undefined;

  constructor(url: string | URL) {
    this.#serverUrl = new URL(url);
    this.#file = join(userStateFolder(), "logins", `${digest(this.#serverUrl.href).slice(0, 32)}.json`);
    this.#saved = this.#read();
  }

  get token(): string | undefined {
    return this.#saved?.tokens?.access_token;
  }

  /** Tries to get another token without the person, after `refusal` answered `refused`. Returns whether there is one. */
  async renew(refused: string | undefined, refusal: Response): Promise<boolean> {
    const { resourceMetadataUrl, scope } = extractWWWAuthenticateParams(refusal);
    this.#challenge = { resourceMetadataUrl, scope };
    // A refresh token may be good for one use, so requests that are refused together share one refresh.
    this.#renewing ??= this.#refresh(refused).finally(() => {
      this.#renewing = undefined;
    });
    await this.#renewing;
    return this.token !== undefined && this.token !== refused;
  }

  /** Takes the person through the browser. Returns false if the server offers no login, and throws if the login fails. */
  async logIn(label: string, log: Logger): Promise<boolean> {
    const state = randomId();
    const listener = createServer().listen(0, "127.0.0.1").unref();
    try {
      await once(listener, "listening");
      const saved: Saved = { redirectUrl: `http://127.0.0.1:${(listener.address() as AddressInfo).port}/callback` };
      const redirect: { page?: URL } = {};
      const provider = createProvider(saved, state, redirect);
      await this.#authorize(provider).catch(() => {});
      const { page } = redirect;
      if (!page || !/^https?:$/.test(page.protocol)) return false;

      const returned = new Promise<URLSearchParams>((resolve) => {
        listener.on("request", (request, response) => answerBrowser(request, response, state, resolve));
      });
      log("warn", `The server ${label} needs a login. If no browser opens, go to ${page.href}`);
      openBrowser(page);
      const answer = await withTimeout(LOGIN_TIMEOUT_MS, returned);
      const authorizationCode = answer?.get("code");
      if (!answer || !authorizationCode) throw new Error(answer ? "it was refused." : "it was not finished in time.");
      await this.#authorize(provider, { authorizationCode, iss: answer.get("iss") ?? undefined });
      this.#save(saved);
      return true;
    } finally {
      listener.close();
    }
  }

  async #refresh(refused: string | undefined): Promise<void> {
    // Another process may have renewed the token, or logged in.
    this.#saved = this.#read();
    if (this.token !== refused || !this.#saved?.tokens?.refresh_token) return;
    const saved = { ...this.#saved };
    const outcome = await this.#authorize(createProvider(saved, randomId(), {})).catch(() => undefined);
    if (outcome === "AUTHORIZED") this.#save(saved);
  }

  #authorize(provider: OAuthClientProvider, answer?: { authorizationCode: string; iss?: string }): Promise<string> {
    return auth(provider, {
      serverUrl: this.#serverUrl,
      fetchFn: (url, init) => fetch(url, { ...init, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) }),
      ...this.#challenge,
      ...answer,
    });
  }

  #save(saved: Saved): void {
    this.#saved = saved;
    writeFileAtomically(this.#file, JSON.stringify(saved));
  }

  /** A missing or damaged file counts as no login, and the next login replaces it. */
  #read(): Saved | undefined {
    try {
      return JSON.parse(readFileSync(this.#file, "utf8")) as Saved;
    } catch {
      return undefined;
    }
  }
}

/** Creates the official client's view of a login. It writes to `saved`, and puts the page to open in `redirect`. */
function createProvider(saved: Saved, state: string, redirect: { page?: URL }): OAuthClientProvider {
  let verifier = "";
  return {
    redirectUrl: saved.redirectUrl,
    clientMetadata: {
      client_name: "Toolwright",
      redirect_uris: [saved.redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
      token_endpoint_auth_method: "none",
    },
    sdkLogger: {},
    state: () => state,
    clientInformation: () => saved.client,
    saveClientInformation(client) {
      saved.client = client;
    },
    tokens: () => saved.tokens,
    saveTokens(tokens) {
      saved.tokens = tokens;
    },
    discoveryState: () => saved.discovery,
    saveDiscoveryState(discovery) {
      saved.discovery = discovery;
    },
    codeVerifier: () => verifier,
    saveCodeVerifier(given) {
      verifier = given;
    },
    redirectToAuthorization(page) {
      redirect.page = page;
    },
  };
}

/** Takes the redirect that ends the login. Any page can make the browser call this port, so only `state` is believed. */
function answerBrowser(
  request: IncomingMessage,
  response: ServerResponse,
  state: string,
  resolve: (answer: URLSearchParams) => void,
): void {
  const answer = new URLSearchParams(request.url?.replace(/^[^?]*/, ""));
  const isOurs = answer.get("state") === state;
  response.writeHead(isOurs ? 200 : 400, { "content-type": "text/plain", connection: "close" });
  response.end(
    isOurs ? "You can close this page, and return to Toolwright." : "This is not the login that is awaited.",
  );
  if (isOurs) resolve(answer);
}

function openBrowser(page: URL): void {
  const usual: Partial<Record<string, string[]>> = {
    darwin: ["open"],
    win32: ["rundll32", "url.dll,FileProtocolHandler"],
  };
  const { BROWSER } = process.env;
  const [program, ...args] = BROWSER ? [BROWSER] : (usual[process.platform] ?? ["xdg-open"]);
  // If there is no browser, the person has the address in the log.
  spawn(program!, [...args, page.href], { stdio: "ignore", detached: true })
    .on("error", () => {})
    .unref();
}
