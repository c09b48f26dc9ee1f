// The server as an OAuth client of a provider: the authorization code flow with PKCE, and refreshing its tokens.
import { decode } from "js-base64";
import * as oauth from "oauth4webapi";
import type { Claims } from "../../access/tokens/claims.ts";
import { messageOf } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import type { Provider } from "../../core/provider.ts";
import { isSecureUrl } from "../../core/public-url.ts";
import { shorten } from "../../core/text.ts";
import { settingsOf, type ProviderSettings } from "./provider-settings.ts";

/** A provider did not give what was asked. The message is for the log, and holds no token. */
export class UpstreamError extends Error {
  override name = "UpstreamError";
  /** The user or the provider said no; the callback, code or grant is not valid; or the provider failed, and may recover. */
  readonly kind: "denied" | "invalid" | "unavailable";

  constructor(kind: UpstreamError["kind"], message: string) {
    super(message);
    this.kind = kind;
  }
}

export interface UpstreamTokens {
  readonly accessToken: string;
  readonly refreshToken?: string | undefined;
  /** When the access token expires, in milliseconds since 1970. Some never do. */
  readonly expiresAt?: number | undefined;
  readonly scope?: string | undefined;
  /** The claims of the ID token, if one came with these tokens. */
  readonly claims?: Claims | undefined;
}

/** What has to be kept on the server while the user is at the provider. */
export interface PendingFlow {
  readonly redirectUri: string;
  readonly state: string;
  readonly verifier: string;
  readonly nonce?: string | undefined;
}

interface FlowOptions {
  readonly redirectUri: string;
  readonly state: string;
  /** A client's sign-in needs the user's identity and lasting access, a page only the first, and an account only the second. */
  readonly purpose: "sign-in" | "page" | "account";
}

const TIMEOUT_MS = 8000;
const METADATA_TTL_MS = 3_600_000;
/** The errors by which a provider says that a code or a refresh token will never work again. */
const INVALID_GRANT = /^(invalid_grant|bad_refresh_token|bad_verification_code|interaction_required)$/;

/** Returns the address to send the browser to. It names none of our own scopes, and no `resource`, which Entra refuses. */
export async function beginFlow(
  provider: Provider,
  { redirectUri, state, purpose }: FlowOptions,
): Promise<{ url: string; pending: PendingFlow }> {
  const settings = settingsOf(provider);
  const server = await metadataOf(provider);
  const { scopes, params } = requestFor(settings, server, purpose);
  const verifier = oauth.generateRandomCodeVerifier();
  const nonce = scopes.includes("openid") ? oauth.generateRandomNonce() : undefined;
  const url = new URL(server.authorization_endpoint!);
  const query = {
    ...params,
    client_id: settings.clientId,
    response_type: "code",
    redirect_uri: redirectUri,
    scope: scopes.join(" "),
    state,
    nonce,
    code_challenge: await oauth.calculatePKCECodeChallenge(verifier),
    code_challenge_method: "S256",
  };
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  return { url: url.href, pending: { redirectUri, state, verifier, nonce } };
}

/** Returns the scopes and parameters with which each kind of provider gives what the purpose needs. */
function requestFor(
  { kind, scopes: own = [] }: ProviderSettings,
  server: oauth.AuthorizationServer,
  purpose: FlowOptions["purpose"],
): { scopes: string[]; params: Record<string, string> } {
  const identity = kind === "github" ? ["user:email"] : ["openid", "email", "profile"];
  const isOffered = (scope: string): boolean =>
    scope === "openid" || (server.scopes_supported?.includes(scope) ?? true);
  const forAccount = kind === "github" || own.length > 0 ? own : ["openid"];
  const scopes = [...new Set(purpose === "account" ? forAccount : [...identity.filter(isOffered), ...own])];
  if (purpose === "page" || kind === "github") return { scopes, params: {} };
  if (kind === "google") return { scopes, params: { access_type: "offline", prompt: "consent" } };
  if (kind === "oidc" && !server.scopes_supported?.includes("offline_access")) return { scopes, params: {} };
  // OpenID Connect grants offline access only with this prompt. At Entra, the prompt would override an admin's consent.
  return { scopes: [...new Set([...scopes, "offline_access"])], params: kind === "oidc" ? { prompt: "consent" } : {} };
}

/** Checks the address that the provider sent the browser back to, and exchanges its code. */
export function finishFlow(provider: Provider, callback: URL | string, pending: PendingFlow): Promise<UpstreamTokens> {
  return attempt(provider, async () => {
    const settings = settingsOf(provider);
    const server = await metadataOf(provider);
    const client = { client_id: settings.clientId };
    const params = readCallback(settings, server, callback, pending.state);
    const { redirectUri, verifier, nonce } = pending;
    const auth = clientAuthOf(settings, server);
    const response = await oauth.authorizationCodeGrantRequest(
      server,
      client,
      auth,
      params,
      redirectUri,
      verifier,
      HTTP,
    );
    const issuer = await checkTokenResponse(response, settings, server);
    const expected = nonce === undefined ? {} : { expectedNonce: nonce };
    return toTokens(await oauth.processAuthorizationCodeResponse({ ...server, issuer }, client, response, expected));
  });
}

/** Returns a callback's checked parameters. They came through a browser, so a fault in them is no outage of the provider. */
function readCallback(
  { kind, clientId }: ProviderSettings,
  server: oauth.AuthorizationServer,
  callback: URL | string,
  state: string,
): URLSearchParams {
  const query = new URL(callback).searchParams;
  // Entra's issuer depends on the user's tenant, which only the ID token tells.
  if (kind === "entra") query.delete("iss");
  try {
    const params = oauth.validateAuthResponse(server, { client_id: clientId }, query, state);
    if (params.getAll("code").length !== 1 || !params.get("code")) throw new Error("it needs exactly one code");
    return params;
  } catch (error) {
    if (error instanceof oauth.AuthorizationResponseError) throw error;
    throw new UpstreamError("invalid", `The callback is not valid: ${messageOf(error)}.`);
  }
}

/** Gets new tokens. The old refresh token is kept if the provider sends no other. */
export function refreshTokens(provider: Provider, { refreshToken, scope }: UpstreamTokens): Promise<UpstreamTokens> {
  return attempt(provider, async () => {
    if (refreshToken === undefined) throw new UpstreamError("invalid", "It gave no refresh token.");
    const settings = settingsOf(provider);
    const server = await metadataOf(provider);
    const client = { client_id: settings.clientId };
    const options = { ...HTTP, ...(settings.kind === "entra" && scope && { additionalParameters: { scope } }) };
    const auth = clientAuthOf(settings, server);
    const response = await oauth.refreshTokenGrantRequest(server, client, auth, refreshToken, options);
    const issuer = await checkTokenResponse(response, settings, server);
    const tokens = toTokens(await oauth.processRefreshTokenResponse({ ...server, issuer }, client, response));
    return { ...tokens, refreshToken: tokens.refreshToken ?? refreshToken, scope: tokens.scope ?? scope };
  });
}

/** Every address has been checked to be https, or else on this machine. */
export const HTTP = { signal: (): AbortSignal => AbortSignal.timeout(TIMEOUT_MS), [oauth.allowInsecureRequests]: true };

/** Throws the error that a response holds, which GitHub sends with status 200. Otherwise returns the issuer to expect. */
async function checkTokenResponse(
  response: Response,
  settings: ProviderSettings,
  { issuer }: oauth.AuthorizationServer,
): Promise<string> {
  const body: unknown = await response
    .clone()
    .json()
    .catch(() => undefined);
  const error = getOwn(body, "error");
  if (typeof error === "string") {
    const kind = response.status < 500 && INVALID_GRANT.test(error) ? "invalid" : "unavailable";
    throw new UpstreamError(kind, `Its token endpoint answered ${shorten(error, 100)}.`);
  }
  const idToken = getOwn(body, "id_token");
  if (settings.kind !== "entra" || typeof idToken !== "string") return issuer;
  const tenant = String(getOwn(JSON.parse(decode(idToken.split(".")[1] ?? "")), "tid"));
  if (settings.tenants && !settings.tenants.includes(tenant))
    throw new UpstreamError("denied", `The user's tenant ${shorten(tenant, 100)} is not among those of entra().`);
  return issuer.replace("{tenantid}", () => tenant);
}

function toTokens(response: oauth.TokenEndpointResponse): UpstreamTokens {
  const { access_token: accessToken, refresh_token: refreshToken, expires_in: seconds, scope } = response;
  const expiresAt = seconds === undefined ? undefined : Date.now() + seconds * 1000;
  return { accessToken, refreshToken, expiresAt, scope, claims: oauth.getValidatedIdTokenClaims(response) };
}

function clientAuthOf({ kind, clientSecret }: ProviderSettings, server: oauth.AuthorizationServer): oauth.ClientAuth {
  if (clientSecret === undefined) return oauth.None();
  const methods = server.token_endpoint_auth_methods_supported;
  const isBasic = kind === "oidc" && (methods?.includes("client_secret_basic") ?? true);
  return isBasic ? oauth.ClientSecretBasic(clientSecret) : oauth.ClientSecretPost(clientSecret);
}

/** Values are cached and not promises, since a Worker's request may not wait for another's. */
const discovered = new WeakMap<Provider, { server: oauth.AuthorizationServer; expiresAt: number }>();

export function metadataOf(provider: Provider): Promise<oauth.AuthorizationServer> {
  return attempt(provider, async () => {
    const { issuer, endpoints } = settingsOf(provider);
    if (endpoints) return { issuer, ...endpoints };
    const cached = discovered.get(provider);
    if (cached && cached.expiresAt > Date.now()) return cached.server;
    const url = new URL(issuer);
    const server = await oauth.processDiscoveryResponse(url, await oauth.discoveryRequest(url, HTTP));
    const used = [server.authorization_endpoint, server.token_endpoint, server.userinfo_endpoint ?? issuer];
    if (!used.every(isSecureUrl)) throw new Error("Its metadata lacks an endpoint, or has one that is not https.");
    discovered.set(provider, { server, expiresAt: Date.now() + METADATA_TTL_MS });
    return server;
  });
}

/** Turns every failure into an `UpstreamError`. The library's error is dropped, because its `cause` can hold tokens. */
export async function attempt<Result>(provider: Provider, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof UpstreamError) throw error;
    if (error instanceof oauth.AuthorizationResponseError) {
      const kind = error.error === "access_denied" ? "denied" : "unavailable";
      throw new UpstreamError(
        kind,
        `It answered ${shorten(`${error.error} ${error.error_description ?? ""}`.trim(), 300)}.`,
      );
    }
    const code = getOwn(getOwn(error, "cause"), "code");
    const detail = typeof code === "string" ? ` (${code})` : "";
    throw new UpstreamError("unavailable", `The request to ${provider.title} failed: ${messageOf(error)}${detail}`);
  }
}
