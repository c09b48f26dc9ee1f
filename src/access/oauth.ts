import { scopesRule, type Authenticator, type User } from "../core/access.ts";
import { SetupError } from "../core/errors.ts";
import { checkFields, is, type FieldRule } from "../core/fields.ts";
import type { MaybePromise } from "../core/infer.ts";
import { copyJson } from "../core/json.ts";
import { secureUrl } from "../core/public-url.ts";
import { readDuration, type Duration } from "../core/units.ts";
import { AuthError, MissingScope } from "./authenticate.ts";
import { bearerToken, toAuthenticator, type ReadHeader } from "./credentials.ts";
import { listScopes, missingScopes } from "./scopes.ts";
import { checkClaims, scopesIn, type Claims } from "./tokens/claims.ts";
import { introspector, type IntrospectionOptions } from "./tokens/introspection.ts";
import { acceptedIssuers, protectedResource } from "./tokens/issuer.ts";
import { jwtVerifier } from "./tokens/jwt.ts";
import { RememberedTokens, type VerifiedToken } from "./tokens/remembered.ts";

/** The user of a valid access token. */
export interface TokenUser extends User {
  /** The token's subject. */
  readonly id: string;
  /** The scopes that the token grants. */
  readonly scopes: readonly string[];
  /** All of the token's claims. */
  readonly claims: Readonly<Record<string, unknown>>;
}

/** The options that `oauth()` takes. */
export interface OAuthOptions<Services = unknown, AppUser = TokenUser> {
  /** The authorization server's URL, exactly as it appears in the `iss` claim of its tokens. */
  issuer: string;
  /** This server's public URL, such as `https://mcp.example.com/mcp`. The default is the app's `url`. */
  resource?: string;
  /** The audience that tokens must have, or a list of which they need one. The default is `resource`. */
  audience?: string | readonly string[];
  /** The scopes that every token must have. */
  scopes?: readonly string[];
  /** The scopes that clients are told to ask for when they sign in, beside `scopes`. A token need not have them. */
  requestScopes?: readonly string[];
  /** The ids of the Entra tenants whose users may call, for an issuer that ends in `/organizations/v2.0`. */
  tenants?: readonly string[];
  /** The URL of the issuer's keys. By default it is read from the issuer's metadata. */
  jwksUri?: string;
  /** Asks the issuer about each token, instead of checking a signature. Opaque tokens need this. */
  introspection?: IntrospectionOptions;
  /** How long a verified token is trusted without another check. The default is "1m", or "5s" with `introspection`. */
  remember?: Duration;
  /** Turns the token's user into your own. Returning nothing refuses the token, as does throwing an `AuthError`. */
  user?: (token: TokenUser, services: Services) => MaybePromise<AppUser | undefined>;
}

const rules: Record<keyof OAuthOptions, FieldRule> = {
  issuer: secureUrl,
  resource: secureUrl,
  audience: ["a string or a list of strings", (value) => [value].flat().length > 0 && [value].flat().every(is.name[1])],
  scopes: scopesRule,
  requestScopes: scopesRule,
  tenants: is.strings,
  jwksUri: secureUrl,
  introspection: is.object,
  remember: is.duration,
  user: is.function,
};

/**
 * Authenticates users by the access tokens of an authorization server, which makes this an OAuth 2.1 resource server.
 *
 * @example
 * ```ts
 * export default defineApp({
 *   url: "https://mcp.example.com/mcp",
 *   authenticate: oauth({ issuer: "https://login.example.com" }),
 * });
 * ```
 */
export function oauth<Services = unknown, AppUser extends User = TokenUser>(
  options: OAuthOptions<Services, AppUser>,
): Authenticator<Services, NoInfer<AppUser>> {
  checkFields("oauth()", options, rules, ["issuer"]);
  const { issuer, resource, introspection, jwksUri } = options;
  if (introspection) {
    checkFields("introspection", introspection, { clientId: is.string, clientSecret: is.string, url: secureUrl });
    if (jwksUri) throw new SetupError('oauth() takes "jwksUri" or "introspection", not both.');
  }
  const issuers = acceptedIssuers(issuer, options.tenants);
  const verify = introspection ? introspector(issuer, issuers, introspection) : jwtVerifier(issuer, issuers, jwksUri);
  if (resource !== undefined) return resourceServer(options, resource, verify);

  const missingUrl = 'oauth() needs this server\'s public URL. Give the app a "url", or oauth() a "resource".';
  // A handler binds its authenticator for each request, and the remembered tokens have to outlive that.
  const byUrl = new Map<string, Authenticator<Services, AppUser>>();
  return toAuthenticator({
    identify: () => Promise.reject(new SetupError(missingUrl)),
    setupProblem: setupProblemOf(options),
    idSource: idSourceOf(options),
    bind({ config: { url } }) {
      if (url === undefined) throw new SetupError(missingUrl);
      if (!byUrl.has(url)) byUrl.set(url, resourceServer(options, url, verify));
      return byUrl.get(url)!;
    },
  });
}

function resourceServer<Services, AppUser extends User>(
  options: OAuthOptions<Services, AppUser>,
  resource: string,
  verify: (token: string) => Promise<Claims>,
): Authenticator<Services, AppUser> {
  const { issuer, audience = resource, scopes = [], requestScopes = [], introspection } = options;
  const advertised = [...new Set([...scopes, ...requestScopes])];
  const remembered = new RememberedTokens(readDuration(options.remember ?? (introspection ? "5s" : "1m"))!);
  const setupProblem = setupProblemOf(options);

  async function verifyAndRemember(header: ReadHeader): Promise<VerifiedToken | undefined> {
    const token = bearerToken(header);
    if (token === undefined) return undefined;
    const askedAt = Date.now();
    const claims = await verify(token);
    checkClaims(claims, [audience].flat());
    const verified = { claims, scopes: { ...scopesIn(claims), common: advertised } };
    remembered.add(header, verified, askedAt);
    return verified;
  }

  const authenticator = toAuthenticator<Services, AppUser>({
    setupProblem,
    idSource: idSourceOf(options),
    // The app's `user` may have to wait for its database.
    remembers: options.user ? undefined : (header) => remembered.get(header) !== undefined,
    async identify(header, services, checked) {
      if (setupProblem) throw new SetupError(setupProblem);
      const token = remembered.get(header) ?? (await verifyAndRemember(header));
      if (!token) return undefined;
      const { granted, isShort } = token.scopes;
      const missing = missingScopes(scopes, { granted, isShort });
      if (missing.length > 0) throw new MissingScope(missing);

      const claims = copyJson(token.claims) as Claims;
      const tokenUser: TokenUser = { id: subjectOf(claims), scopes: listScopes(token.scopes), claims };
      const user = options.user ? await options.user(tokenUser, services) : (tokenUser as User as AppUser);
      if (!user) throw new AuthError(401, undefined, { cause: "oauth()'s user() gave no user for the token" });
      checked.token = token.scopes;
      return user;
    },
  });
  return Object.assign(authenticator, { resource: protectedResource(resource, issuer, advertised) });
}

function idSourceOf({ issuer, user }: { issuer: string; user?: unknown }): string | undefined {
  return user ? undefined : issuer;
}

function setupProblemOf({ introspection }: Pick<OAuthOptions, "introspection">): string | undefined {
  const unset = introspection && (["clientId", "clientSecret"] as const).find((name) => !introspection[name]);
  return unset && `oauth(): introspection.${unset} is not set. Set it to serve HTTP.`;
}

/** A token that a program got for itself may have no subject. The prefix keeps a client's id from being a person's. */
function subjectOf({ sub, client_id: client, username }: Claims): string {
  if (typeof sub === "string" || typeof sub === "number") return String(sub);
  if (typeof client === "string" && username === undefined) return `client:${client}`;
  throw new AuthError(401, "The token's sub claim is not accepted.", { cause: "it has none" });
}
