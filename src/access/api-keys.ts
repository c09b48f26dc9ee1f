import { isUser, keyTest, type Authenticator, type User } from "../core/access.ts";
import { digest } from "../core/crypto.ts";
import { SetupError } from "../core/errors.ts";
import { AuthError } from "./authenticate.ts";
import { bearerToken, MIN_KEY_LENGTH, toAuthenticator } from "./credentials.ts";

/**
 * Authenticates users by static keys, sent as `Authorization: Bearer KEY` or as `X-API-Key: KEY`. A key needs at least
 * 16 characters. If a key is not set, the app cannot serve HTTP, but it still works on stdio.
 *
 * @example
 * ```ts
 * export default defineApp({
 *   authenticate: apiKeys([{ key: process.env.CI_KEY, user: { id: "ci", admin: false } }]),
 * });
 * ```
 */
export function apiKeys<AppUser extends User>(
  keys: readonly { key: string | undefined; user: AppUser }[],
): Authenticator<unknown, AppUser> {
  if (!Array.isArray(keys as unknown)) throw new SetupError("apiKeys() takes a list of { key, user }.");
  // Keys are looked up by digest, so that the time that a guess takes reveals nothing about a key.
  const users = new Map<string, AppUser>();
  let setupProblem: string | undefined;
  for (const { key, user } of keys) {
    if (!isUser(user)) throw new SetupError("apiKeys(): each entry is { key, user }, and each user needs an id.");
    const subject = `apiKeys(): the key of the user "${user.id}"`;
    if (!key) {
      setupProblem ??= `${subject} is not set. Set it, or take the entry out, to serve HTTP.`;
      continue;
    }
    if (typeof key !== "string" || !new RegExp(`^[!-~]{${MIN_KEY_LENGTH},}$`).test(key))
      throw new SetupError(`${subject} must be ${MIN_KEY_LENGTH} or more ASCII characters, without spaces.`);
    if (users.has(digest(key))) throw new SetupError(`${subject} is given twice.`);
    users.set(digest(key), user);
  }

  const authenticator = toAuthenticator<unknown, AppUser>({
    isImmediate: true,
    setupProblem,
    listedIds: keys.map(({ user }) => String(user.id)),
    identify(header) {
      if (setupProblem) throw new SetupError(setupProblem);
      const key = header("x-api-key") ?? bearerToken(header);
      if (key === undefined) return undefined;
      const user = users.get(digest(key));
      if (!user) throw new AuthError(401, undefined, { cause: "the key is not one of those in apiKeys()" });
      return user;
    },
  });
  return Object.assign(authenticator, { [keyTest]: (text: string) => users.has(digest(text)) });
}
