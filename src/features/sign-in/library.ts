// Sets up Cloudflare's OAuth library, which implements the protocol: metadata, clients, codes, tokens and their storage.
import {
  OAuthAuthorizationServer,
  OAuthError,
  type OAuthHelpers,
  type TokenExchangeCallbackOptions,
  type TokenExchangeCallbackResult,
} from "@cloudflare/workers-oauth-provider";
import { messageOf } from "../../core/errors.ts";
import { linkTo } from "../../core/public-url.ts";
import type { SignInContext } from "./options.ts";
import { isAllowed, readIdentity, type Identity } from "./profile.ts";
import { settingsOf } from "./provider-settings.ts";
import { canFetchSafely } from "./public-fetch.ts";
import { Storage } from "./storage.ts";
import { refreshTokens, UpstreamError, type UpstreamTokens } from "./upstream.ts";

/** What is kept with a grant. The library encrypts it under a key that only the client's own tokens unwrap. */
export interface GrantProps {
  readonly identity: Identity;
  /** The provider's tokens, with which each refresh checks that the user still exists. An access token's props lack them. */
  readonly upstream?: UpstreamTokens;
}

/** The library, as one request uses it. */
export interface Library {
  readonly api: OAuthHelpers;
  readonly storage: Storage;
  /** Answers a request for the metadata, or to the token or registration endpoint. */
  fetch(request: Request): Promise<Response>;
}

/** Returns a function that gives the library to a request, given the address of its sender. */
export function createLibrary(context: SignInContext): (sender?: string) => Library {
  const { settings, host, url, issuer, scopes } = context;
  const { limits } = settings;
  const seconds = (milliseconds: number): number => Math.round(milliseconds / 1000);
  const server = new OAuthAuthorizationServer<object>({
    issuer,
    resources: [url],
    authorizeEndpoint: linkTo(url, "oauth/authorize"),
    tokenEndpoint: linkTo(url, "oauth/token"),
    clientRegistrationEndpoint: linkTo(url, "oauth/register"),
    scopesSupported: scopes.length > 0 ? [...scopes] : undefined,
    accessTokenTTL: seconds(Math.min(limits.accessTokenTtl, limits.refreshTokenTtl)),
    refreshTokenTTL: seconds(limits.refreshTokenTtl),
    refreshTokenIdleTTL: seconds(limits.refreshTokenTtl),
    clientRegistrationTTL: seconds(limits.registrationTtl),
    clientIdMetadataDocumentEnabled: canFetchSafely,
    // This admits every scheme, so `isUsableRedirect` narrows it to a list.
    allowPrivateUseRedirectUris: true,
    tokenExchangeCallback: (exchange) => onExchange(context, exchange),
    onError({ code, description }) {
      host.log("debug", `A sign-in request was refused: ${code}. ${description}`);
    },
  });
  return (sender) => {
    const storage = new Storage(host.store, limits.registrations, sender);
    const env = { OAUTH_KV: storage };
    return { storage, api: server.getOAuthApi(env), fetch: (request) => server.fetch(request, env, {} as never) };
  };
}

/** Runs before tokens are issued. An `invalid_grant` from here makes the library revoke the grant, and no other error does. */
async function onExchange(
  context: SignInContext,
  { grantType, props }: TokenExchangeCallbackOptions<object>,
): Promise<TokenExchangeCallbackResult> {
  const stored = props as Required<GrantProps>;
  if (String(grantType) !== "refresh_token") return { accessTokenProps: { identity: stored.identity } };
  try {
    // This comes first, since a failure after the provider has rotated its refresh token would lose the new one.
    if (!(await isAllowed(context, stored.identity))) throw new UpstreamError("denied", "allow() refused the user.");
    const newProps = await renew(context, stored);
    return { newProps, accessTokenProps: { identity: newProps.identity } };
  } catch (error) {
    const isOver = error instanceof UpstreamError && error.kind !== "unavailable";
    const outcome = isOver ? "was revoked" : "cannot be refreshed for now";
    context.host.log(
      isOver ? "info" : "error",
      `A grant of ${stored.identity.user.id} ${outcome}. ${messageOf(error)}`,
    );
    if (isOver) throw new OAuthError("invalid_grant", { description: "The user has to sign in again." });
    const description = "The sign-in cannot be checked at the moment. Try again.";
    throw new OAuthError("temporarily_unavailable", { description, statusCode: 503, headers: { "retry-after": "10" } });
  }
}

/** Asks the provider whether the user's access still stands, and what has changed about them. */
async function renew({ settings }: SignInContext, stored: Required<GrantProps>): Promise<GrantProps> {
  const { provider } = settings;
  const isGitHub = settingsOf(provider).kind === "github";
  if (stored.upstream.refreshToken === undefined) {
    // A GitHub OAuth app's token lasts until it is revoked. Any other provider cannot be asked without a refresh token.
    const isLasting = isGitHub && stored.upstream.expiresAt === undefined;
    return isLasting ? { ...stored, identity: await readIdentity(provider, stored.upstream) } : stored;
  }
  const tokens = await refreshTokens(provider, stored.upstream);
  // From here on nothing may fail. The first check of the new access token applies `allow` to what has changed.
  const read = isGitHub || tokens.claims ? await readIdentity(provider, tokens).catch(() => undefined) : undefined;
  const identity = read?.user.id === stored.identity.user.id ? read : stored.identity;
  return { identity, upstream: { ...tokens, claims: undefined } };
}
