// `signIn()` itself. It is small, and loads the rest of the folder when a token or a sign-in arrives.
import { bearerToken, toAuthenticator, type CheckedRequest, type ReadHeader } from "../../access/credentials.ts";
import type { AuthHost, SignInServer } from "../../access/sign-in.ts";
import { protectedResource } from "../../access/tokens/issuer.ts";
import type { Authenticator, User } from "../../core/access.ts";
import { SetupError } from "../../core/errors.ts";
import { toContext, toSettings, type Settings, type SignedInUser, type SignInOptions } from "./options.ts";
import { settingsOf } from "./provider-settings.ts";
import type { AuthorizationServer, TokenCache } from "./server.ts";

/** The form of the library's tokens: a user's key, a grant's id and a secret. Any other is left to other authenticators. */
const OWN_TOKEN = /^[\w-]{22}:[\w-]{16}:[\w-]{32}$/;

/**
 * Lets people sign in through a provider, which makes the server an OAuth 2.1 authorization server. The app needs a `url`.
 *
 * @example
 * ```ts
 * export default defineApp({
 *   url: "https://mcp.example.com/mcp",
 *   authenticate: signIn({
 *     provider: google({ clientId: process.env.GOOGLE_ID!, clientSecret: process.env.GOOGLE_SECRET! }),
 *     allow: (user) => user.email?.endsWith("@example.com"),
 *   }),
 * });
 * ```
 */
export function signIn<Services = unknown, AppUser extends User = SignedInUser>(
  options: SignInOptions<Services, AppUser>,
): Authenticator<Services, NoInfer<AppUser>> {
  const settings = toSettings(options);
  const caches = new WeakMap<object, TokenCache>();
  return toAuthenticator<Services, AppUser>({
    identify() {
      throw new SetupError('signIn() cannot be called from a function of your own. Give it to "authenticate" itself.');
    },
    needsStore: true,
    idSource: idSourceOf(settings),
    bind: (host) => bind(settings, host, caches) as Authenticator<Services, AppUser>,
  });
}

function bind(settings: Settings, host: AuthHost, caches: WeakMap<object, TokenCache>): Authenticator {
  const context = toContext(settings, host);
  const { url, issuer, usualScopes } = context;

  let server: AuthorizationServer | undefined;
  const load = async (): Promise<AuthorizationServer> => {
    const { AuthorizationServer } = await import("./server.ts");
    server ??= new AuthorizationServer(context, caches);
    return server;
  };

  const identify = (header: ReadHeader, services: unknown, request: CheckedRequest): Promise<User> | undefined => {
    const token = bearerToken(header);
    if (token === undefined || !OWN_TOKEN.test(token)) return undefined;
    return server
      ? server.tokens.check(token, services, request)
      : load().then(({ tokens }) => tokens.check(token, services, request));
  };
  // The app's `user` may have to wait for its database.
  const remembers = (header: ReadHeader): boolean =>
    !settings.user && server !== undefined && server.tokens.isLeased(bearerToken(header) ?? "");
  const pages: SignInServer = {
    path: routesOf(url),
    async serve(request, address, holdBack) {
      const id = /\/approve\/([\w.-]+)\/?$/.exec(new URL(request.url).pathname)?.[1];
      if (id === undefined) return (await load()).serve(request, address, holdBack);
      const visitor = await pages.visitor(request, address);
      if (visitor instanceof Response) return visitor;
      return (await import("../approval/page.ts")).serveApproval(request, { id, visitor, address }, host);
    },
    visitor: async (request, address) => (await load()).visitor(request, address),
  };
  const check = { identify, remembers, signIn: pages, idSource: idSourceOf(settings) };
  return Object.assign(toAuthenticator<unknown, User>(check), {
    resource: protectedResource(url, issuer, usualScopes),
  });
}

function idSourceOf({ user, provider }: Settings): string | undefined {
  return user ? undefined : settingsOf(provider).issuer;
}

/** Matches the server's paths by their end, since a proxy may have taken a prefix off. */
function routesOf(url: string): RegExp {
  const last = /\/[^/]+$/.exec(new URL(url).pathname)?.[0].replace(/\W/g, "\\$&") ?? "";
  return new RegExp(
    `${last}/(oauth/(authorize|callback|token|register)|approve/[\\w.-]+)$|^/\\.well-known/oauth-authorization-server(/|$)`,
  );
}
