// Keeps a browser signed in to the server's own pages. The store has only a hash of its cookie, which also encrypts the record.
import { digest, randomId, sign } from "../../core/crypto.ts";
import { decrypt, encrypt } from "../../store/encryption.ts";
import { userKeyOf } from "./grants.ts";
import type { SignInContext } from "./options.ts";
import type { Identity } from "./profile.ts";
import { putBounded, recordsOf } from "./storage.ts";

/** Cookies do not tell ports or paths apart, so each server on a host has a name of its own. */
function cookieName({ url }: SignInContext): string {
  return `__Host-toolwright-${digest(url).slice(0, 8)}`;
}

/** Starts a session, and returns its `Set-Cookie` header. */
export async function startSession(context: SignInContext, identity: Identity): Promise<string> {
  const { browserTtl, registrations } = context.settings.limits;
  const secret = randomId(32);
  const record = {
    key: digest(secret),
    owner: userKeyOf(identity.issuer, identity.user.id),
    value: await encrypt(JSON.stringify(identity), secret, context.url),
    expiresAt: Date.now() + browserTtl,
  };
  await putBounded(recordsOf(context.host.store, "browser"), record, registrations, "per owner");
  const maxAge = Math.round(browserTtl / 1000);
  return `${cookieName(context)}=${secret}; Path=/; Secure; HttpOnly; SameSite=Lax; Max-Age=${maxAge}`;
}

export async function readSession(
  context: SignInContext,
  { headers }: Request,
): Promise<{ identity: Identity; formToken: string } | undefined> {
  const secret = new RegExp(`(?:^|[;,] *)${cookieName(context)}=(\\w+)`).exec(headers.get("cookie") ?? "")?.[1];
  if (secret === undefined) return undefined;
  const record = await recordsOf(context.host.store, "browser").get(digest(secret));
  const text = record && (await decrypt(record.value, [secret], context.url));
  return text === undefined ? undefined : { identity: JSON.parse(text) as Identity, formToken: sign("form", secret) };
}
