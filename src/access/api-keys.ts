import { isUser, type Authenticator, type User } from "../core/access.ts";
import { SetupError } from "../core/errors.ts";
import { digest } from "../store/digest.ts";
import { badCredentials } from "./authenticate.ts";
import { bearerToken, byHeaders } from "./credentials.ts";

const MIN_LENGTH = 16;

/** Knows users by static keys, sent as `Authorization: Bearer KEY` or as `X-API-Key: KEY`. */
export function apiKeys<Who extends User>(
  keys: readonly { key: string | undefined; user: Who }[],
): Authenticator<unknown, Who> {
  if (!Array.isArray(keys as unknown)) throw new SetupError("apiKeys() takes a list of { key, user }.");
  // Looked up by digest, so that the time a guess takes says nothing about a key.
  const users = new Map<string, Who>();
  for (const { key, user } of keys) {
    if (!isUser(user)) throw new SetupError("apiKeys(): each entry is { key, user }, and each user needs an id.");
    if (typeof key !== "string" || !new RegExp(`^[!-~]{${MIN_LENGTH},}$`).test(key)) {
      const problem = key ? `must be ${MIN_LENGTH} or more ASCII characters, without spaces` : "is not set";
      throw new SetupError(`apiKeys(): the key of the user "${user.id}" ${problem}.`);
    }
    if (users.has(digest(key))) throw new SetupError(`apiKeys(): the key of the user "${user.id}" is given twice.`);
    users.set(digest(key), user);
  }

  return byHeaders((header) => {
    const key = header("x-api-key") ?? bearerToken(header);
    if (key === undefined) return undefined;
    const user = users.get(digest(key));
    if (!user) throw badCredentials();
    return user;
  });
}
