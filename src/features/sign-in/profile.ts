// Who a person is, as each kind of provider tells it, and whether the app lets them in.
import * as oauth from "oauth4webapi";
import { AuthError, isAuthError } from "../../access/authenticate.ts";
import { ID_IS_TAKEN } from "../../access/credentials.ts";
import type { Claims } from "../../access/tokens/claims.ts";
import { isUser, type User } from "../../core/access.ts";
import { getOwn } from "../../core/json.ts";
import type { Provider } from "../../core/provider.ts";
import type { ProviderUser, Settings, SignedInUser, SignInContext } from "./options.ts";
import { settingsOf } from "./provider-settings.ts";
import { attempt, HTTP, metadataOf, UpstreamError, type UpstreamTokens } from "./upstream.ts";

/** A person, with the provider that vouches for them. Another provider could give the same id to someone else. */
export interface Identity {
  readonly issuer: string;
  readonly user: ProviderUser;
}

/** These claims describe one ID token, and not the person. */
const OF_THE_TOKEN = /^(aud|azp|exp|iat|nbf|nonce|jti|sid|at_hash|c_hash|aio|rh|uti)$/;
const GITHUB_FIELDS = ["login", "company", "avatar_url", "html_url"];

/** Asks the provider whose tokens these are. */
export function readIdentity(provider: Provider, tokens: UpstreamTokens): Promise<Identity> {
  return attempt(provider, async () => {
    const { kind, issuer, apiUrl } = settingsOf(provider);
    const user =
      kind === "github"
        ? await readGitHubUser(apiUrl!, tokens.accessToken)
        : toUser(provider, { ...tokens.claims, ...(await readUserInfo(provider, tokens)) });
    return { issuer, user };
  });
}

/** Many providers keep the email address and the name out of the ID token. */
async function readUserInfo(provider: Provider, { accessToken, claims }: UpstreamTokens): Promise<Claims> {
  const { kind, clientId } = settingsOf(provider);
  const server = await metadataOf(provider);
  const isComplete = kind !== "oidc" || claims?.["email"] !== undefined;
  if (claims && (isComplete || !server.userinfo_endpoint)) return {};
  const client = { client_id: clientId };
  const response = await oauth.userInfoRequest(server, client, accessToken, HTTP);
  return oauth.processUserInfoResponse(server, client, textOf(claims?.["sub"]) ?? oauth.skipSubjectCheck, response);
}

function toUser(provider: Provider, all: Claims): ProviderUser {
  const { kind, tenants } = settingsOf(provider);
  const claims = Object.fromEntries(Object.entries(all).filter(([name]) => !OF_THE_TOKEN.test(name)));
  const tenant = textOf(claims["tid"]);
  const objectId = textOf(claims["oid"]);
  const id = kind === "entra" ? tenant && objectId && `${tenant}.${objectId}` : textOf(claims["sub"]);
  if (!id) throw new Error("It did not say who the user is.");
  // An Entra tenant's admin can give a user any address, so among several tenants only a verified domain counts.
  const isOfAnyTenant = kind === "entra" && tenants?.length !== 1;
  const verified = isOfAnyTenant ? claims["xms_edov"] : (claims["email_verified"] ?? true);
  const email = verified === true || verified === "true" ? lowerCase(textOf(claims["email"])) : undefined;
  return { id, email, name: textOf(claims["name"]), username: textOf(claims["preferred_username"]), claims };
}

async function readGitHubUser(apiUrl: string, accessToken: string): Promise<ProviderUser> {
  const headers = { authorization: `Bearer ${accessToken}`, accept: "application/json", "user-agent": "toolwright" };
  const get = (path: string): Promise<Response> => fetch(apiUrl + path, { headers, signal: HTTP.signal() });
  const [ofUser, ofEmails] = await Promise.all([get("/user"), get("/user/emails")]);
  const [user, emails] = await Promise.all([ofUser, ofEmails].map((response) => response.json().catch(() => null)));
  if (ofUser.status === 401) throw new UpstreamError("invalid", "GitHub no longer accepts the user's token.");
  // A GitHub App may lack the permission to read addresses. Any other failure must not pass for a user without one.
  const isLimited = ofEmails.headers.get("x-ratelimit-remaining") === "0" || ofEmails.headers.has("retry-after");
  const isWithheld = (ofEmails.status === 403 || ofEmails.status === 404) && !isLimited;
  const id = getOwn(user, "id");
  if (typeof id !== "number" || !(ofEmails.ok || isWithheld))
    throw new Error(`Its API answered ${ofUser.ok ? ofEmails.status : ofUser.status}.`);
  const primary: unknown = [emails].flat().find((entry) => getOwn(entry, "primary") && getOwn(entry, "verified"));
  return {
    id: String(id),
    email: lowerCase(textOf(getOwn(primary, "email"))),
    name: textOf(getOwn(user, "name")),
    username: textOf(getOwn(user, "login")),
    claims: Object.fromEntries(GITHUB_FIELDS.map((name) => [name, getOwn(user, name)])),
  };
}

function textOf(value: unknown): string | undefined {
  return typeof value === "string" && value !== "" ? value : undefined;
}

/** Only ASCII letters are changed. Unicode's rules would turn the Kelvin sign into a "k", and so one address into another. */
function lowerCase(email: string | undefined): string | undefined {
  return email?.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}

export function labelOf({ email, username, name, id }: ProviderUser): string {
  return email ?? username ?? name ?? id;
}

/** Whether the app's `allow` lets a person in. */
export async function isAllowed({ settings, host }: SignInContext, { issuer, user }: Identity): Promise<boolean> {
  if (issuer !== settingsOf(settings.provider).issuer) return false;
  if (!settings.user && host.listedIds?.has(user.id)) {
    host.log("warn", `The user ${user.id} was refused: ${ID_IS_TAKEN}`);
    return false;
  }
  try {
    return Boolean(await settings.allow(user, await host.services()));
  } catch (error) {
    if (isAuthError(error)) return false;
    throw error;
  }
}

/** Returns the user that the app's tools and pages see. */
export async function toAppUser(settings: Settings, user: SignedInUser, services: unknown): Promise<User> {
  const own = settings.user ? await settings.user(user, services) : user;
  if (isUser(own)) return own;
  if (own) throw new TypeError("signIn()'s user() must return an object with an id, or nothing.");
  throw new AuthError(403, undefined, { cause: "signIn()'s user() gave no user" });
}
