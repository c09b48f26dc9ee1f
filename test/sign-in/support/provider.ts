import { createHash, randomUUID } from "node:crypto";
import { text } from "node:stream/consumers";
import { listenFor } from "../../support/stores.ts";

export const ADA = { sub: "ada|1:2", email: "Ada@example.com", email_verified: true, name: "Ada" };

const segment = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");

/**
 * A stand-in for an OpenID provider, which answers at GitHub's and Entra's paths too. It signs `person` in with no
 * page, and rotates its refresh tokens. Its people are invented.
 */
export async function startProvider() {
  const codes = new Map();
  const accessTokens = new Set();
  const refreshTokens = new Set();
  const provider: any = {
    person: ADA,
    /** The query of each authorization request, and the form of each token request. */
    authorizations: [],
    tokenRequests: [],
    /** Every token that it has given out. */
    issued: [],
    isDown: false,
    revoke: () => [accessTokens, refreshTokens].forEach((tokens) => tokens.clear()),
  };
  const issue = (tokens) => {
    const token = `upstream-${randomUUID()}`;
    tokens.add(token);
    provider.issued.push(token);
    return token;
  };

  function exchange(form, isGitHub) {
    provider.tokenRequests.push(Object.fromEntries(form));
    const asked = codes.get(form.get("code"));
    codes.delete(form.get("code"));
    const challenge = createHash("sha256")
      .update(form.get("code_verifier") ?? "")
      .digest("base64url");
    const isValid = form.has("code")
      ? asked?.code_challenge === challenge
      : refreshTokens.delete(form.get("refresh_token"));
    if (!isValid) return isGitHub ? [200, { error: "bad_refresh_token" }] : [400, { error: "invalid_grant" }];
    const tokens = { token_type: "bearer", access_token: issue(accessTokens) };
    if (isGitHub && !provider.isGitHubApp) return [200, tokens];
    const now = Math.floor(Date.now() / 1000);
    const claims = {
      iss: provider.issuer,
      aud: "mcp",
      iat: now,
      exp: now + 600,
      nonce: asked?.nonce,
      ...provider.person,
    };
    const id_token = isGitHub ? undefined : `${segment({ alg: "RS256" })}.${segment(claims)}.signature`;
    return [200, { ...tokens, expires_in: 3600, refresh_token: issue(refreshTokens), id_token }];
  }

  async function answer(request, { pathname, searchParams }) {
    if (provider.isDown) return [503, {}];
    if (pathname.endsWith("/openid-configuration")) {
      const endpoints = {
        authorization_endpoint: `${provider.origin}/authorize`,
        token_endpoint: `${provider.origin}/token`,
      };
      const scopes_supported = ["openid", "email", "profile", "offline_access"];
      return [200, { issuer: provider.issuer, ...endpoints, scopes_supported }];
    }
    if (pathname.endsWith("token"))
      return exchange(new URLSearchParams(await text(request)), pathname.startsWith("/login"));
    if (pathname.startsWith("/api/v3")) {
      if (!accessTokens.has(request.headers.authorization.slice("Bearer ".length))) return [401, {}];
      return [200, pathname.endsWith("/emails") ? provider.person.emails : provider.person];
    }
    const asked = Object.fromEntries<string>(searchParams);
    provider.authorizations.push({ path: pathname, ...asked });
    const code = randomUUID();
    codes.set(code, asked);
    const outcome = provider.person ? { code } : { error: "access_denied" };
    return [
      302,
      {},
      { location: `${asked.redirect_uri}?${new URLSearchParams({ ...outcome, state: asked.state } as any)}` },
    ];
  }

  provider.origin = await listenFor(async (request, response) => {
    const [status, body, headers] = await answer(request, new URL(request.url, provider.origin));
    response
      .writeHead(status, { "content-type": "application/json", ...(headers as object) })
      .end(JSON.stringify(body));
  });
  provider.issuer = provider.origin;
  return provider;
}
