import { keyTest, type Authenticator, type User } from "../core/access.ts";
import { SetupError } from "../core/errors.ts";
import { getOwn } from "../core/json.ts";
import { AuthError, isAuthError } from "./authenticate.ts";
import { bindAuthenticator, builtInCheck, ID_IS_TAKEN, identifyWith, toAuthenticator } from "./credentials.ts";

type AnyAuthenticator = Authenticator<never, User>;

type UserOf<One> = One extends Authenticator<never, infer AppUser> ? AppUser : never;

/** The services that suit all of the authenticators. */
type ServicesOf<One> = [One] extends [(request: Request, services: infer Services) => unknown] ? Services : unknown;

/**
 * Accepts the user of the first authenticator that knows the caller. OAuth's metadata and the sign-in pages are served
 * as they would be alone. Two users with the same id are one user. So at most one of them may be a function of your own,
 * or an issuer without a `user` option, and its user is refused if a key's user has the same id.
 *
 * @example
 * ```ts
 * export default defineApp({
 *   url: "https://mcp.example.com/mcp",
 *   authenticate: anyOf(
 *     oauth({ issuer: "https://login.example.com" }),
 *     apiKeys([{ key: process.env.CI_KEY, user: { id: "key:ci", scopes: ["tickets:read"] } }]),
 *   ),
 * });
 * ```
 */
export function anyOf<const List extends readonly AnyAuthenticator[]>(
  ...authenticators: List
): Authenticator<ServicesOf<List[number]>, UserOf<List[number]>> {
  if (authenticators.length === 0 || authenticators.some((one) => typeof one !== "function"))
    throw new SetupError("anyOf() takes authenticators, each as an argument of its own.");
  return combine(authenticators as readonly unknown[] as readonly Authenticator[]) as never;
}

function combine(list: readonly Authenticator[]): Authenticator {
  const checks = list.map(builtInCheck);
  const idSources = [...new Set(list.map(idSourceOf))].filter((source) => source !== undefined);
  if (idSources.length > 1) {
    throw new SetupError(
      'anyOf(): two of its authenticators could give different people the same id. Give an issuer a "user" option that puts a prefix on its ids, and join functions of your own into one.',
    );
  }
  const listedIds = new Set(checks.flatMap((check) => check?.listedIds ?? []));
  const signIns = checks.map((check) => check?.signIn).filter((signIn) => signIn !== undefined);
  if (signIns.length > 1) throw new SetupError("anyOf() takes only one signIn().");
  // Keys are looked at first, so that no issuer is ever asked about one.
  const isImmediate = (one: Authenticator): number => Number(builtInCheck(one)?.isImmediate ?? false);
  const ordered = list.toSorted((one, other) => isImmediate(other) - isImmediate(one));

  const combined = toAuthenticator<unknown, User>({
    isImmediate: list.every(isImmediate),
    remembers: builtInCheck(ordered.find((one) => !isImmediate(one)))?.remembers,
    setupProblem: checks.find((check) => check?.setupProblem)?.setupProblem,
    needsStore: checks.some((check) => check?.needsStore),
    idSource: idSources[0],
    listedIds: [...listedIds],
    signIn: signIns[0],
    bind(host) {
      const shared = { ...host, listedIds: host.listedIds ?? listedIds };
      return combine(list.map((one) => bindAuthenticator(one, shared)));
    },
    async identify(header, services, checked) {
      const errors: unknown[] = [];
      for (const one of ordered) {
        try {
          const user = (await identifyWith(one, header, services, checked)) as User | undefined;
          if (!user) continue;
          // An anyOf() within this one has listed ids of its own, which its keys do give.
          const isTaken = listedIds.has(String(user.id)) && !builtInCheck(one)?.listedIds?.includes(String(user.id));
          if (isTaken && idSourceOf(one)) throw new AuthError(403, undefined, { cause: ID_IS_TAKEN });
          return user;
        } catch (error) {
          // A 403 comes from an authenticator that knows the caller, so no other may admit them.
          if (isAuthError(error) && error.status === 403) throw error;
          errors.push(error);
        }
      }
      // If one check could not be made, the credentials may be good, and the client must not throw them away.
      if (errors.length > 0) throw errors.find((error) => !isAuthError(error)) ?? errors.at(-1);
      return undefined;
    },
  });
  const keyTests = list.flatMap((one) => (one as { [keyTest]?: (text: string) => boolean })[keyTest] ?? []);
  return Object.assign(combined, {
    resource: mergeResources(list),
    ...(keyTests.length > 0 && { [keyTest]: (text: string) => keyTests.some((isKey) => isKey(text)) }),
  });
}

function idSourceOf(authenticator: Authenticator): string | Authenticator | undefined {
  const check = builtInCheck(authenticator);
  return check ? check.idSource : authenticator;
}

/** Clients sign in at the first authorization server that is listed, so the scopes to ask for are the first one's. */
function mergeResources(list: readonly Authenticator[]): Authenticator["resource"] {
  const resources = list.map(({ resource }) => resource).filter((resource) => resource !== undefined);
  const [first] = resources;
  if (!first) return undefined;
  if (resources.some(({ metadataUrl }) => metadataUrl !== first.metadataUrl))
    throw new SetupError('anyOf(): its authenticators name different URLs for this server. Give the app one "url".');
  const servers = resources.flatMap(({ metadata }) => getOwn(metadata, "authorization_servers") ?? []);
  return { ...first, metadata: { ...first.metadata, authorization_servers: [...new Set(servers)] } };
}
