// The library's token endpoint, made safe for requests that come at once. Each waits for its grant's lock in the store.
// A refresh token that has just been used gets the new tokens again, and one that was used earlier revokes its grant.
import { decode } from "js-base64";
import { basicCredentials } from "../../access/credentials.ts";
import { sleep } from "../../core/async.ts";
import { digest } from "../../core/crypto.ts";
import { getOwn } from "../../core/json.ts";
import { decrypt, encrypt } from "../../store/encryption.ts";
import { normalize, oauthError, oauthJson, withBody } from "./clients.ts";
import { deleteGrant, grantOf, isGranted, withGrant } from "./grants.ts";
import type { Library } from "./library.ts";
import type { SignInContext } from "./options.ts";
import { putBounded, recordsOf, TOKEN_LEASE_MS } from "./storage.ts";

interface TokenResponse {
  readonly refresh_token: string;
  readonly expires_in: number;
}

/** The answer to a refresh. It is stored encrypted under the token that was used, which the store has only as a hash. */
interface NewTokens {
  readonly response: TokenResponse;
  readonly issuedAt: number;
}

const CONTEXT = "sign-in new tokens";

export async function serveToken(context: SignInContext, library: Library, request: Request): Promise<Response> {
  const isForm = /^application\/x-www-form-urlencoded/i.test(request.headers.get("content-type") ?? "");
  if (request.method !== "POST" || !isForm) return library.fetch(request);
  const form = new URLSearchParams(await request.text());
  normalize(context, form);
  const basic = basicCredentials(request.headers.get("authorization"));
  const clientId = clientIdOf(basic?.name, form);
  // Some clients repeat their id beside Basic credentials, which the library takes for a second way to authenticate.
  if (basic && form.get("client_id") === clientId) form.delete("client_id");

  const send = (fields: URLSearchParams): Promise<Response> => library.fetch(withBody(request, fields.toString()));
  const grantType = form.get("grant_type");
  const secret = form.get(grantType === "refresh_token" ? grantType : grantType ? "code" : "token");
  const { store } = context.host;
  // The library refuses a request for no grant, so a stranger's takes no lock.
  if (!secret || !(await isGranted(store, grantOf(secret)))) return send(form);
  return withGrant(store, grantOf(secret), () =>
    grantType === "refresh_token" ? refresh(context, { token: secret, clientId, form, send }) : send(form),
  );
}

interface Refresh {
  readonly token: string;
  /** The client that the request names. Only the library checks its credentials. */
  readonly clientId: string;
  readonly form: URLSearchParams;
  readonly send: (form: URLSearchParams) => Promise<Response>;
}

async function refresh(context: SignInContext, request: Refresh): Promise<Response> {
  const { store } = context.host;
  const { refreshWindow, refreshTokenTtl, registrations } = context.settings.limits;
  const { token, clientId, form, send } = request;
  const key = digest(token);
  const usedTokens = recordsOf(store, "used-token");
  const used = await usedTokens.get(key);
  if (used) return repeat(context, request, used.value);

  const response = await send(form);
  if (!response.ok) return response;
  const issuedAt = Date.now();
  const newTokens: NewTokens = { response: (await response.clone().json()) as TokenResponse, issuedAt };
  const value = await encrypt(JSON.stringify(newTokens), token, CONTEXT);
  // If the process dies before both are stored, the library still takes the previous token, and the client can try again.
  await recordsOf(store, "new-tokens").put({ key, value, expiresAt: issuedAt + refreshWindow });
  const { userKey, id } = grantOf(token);
  const mark = { key, owner: `${userKey}:${id}`, value: digest(clientId), expiresAt: issuedAt + refreshTokenTtl };
  await putBounded(usedTokens, mark, registrations, "per owner");
  return response;
}

/** Answers a refresh with a token that has been used. `client` is the digest of the client that used it. */
async function repeat(
  context: SignInContext,
  { token, clientId, form, send }: Refresh,
  client: string,
): Promise<Response> {
  const { store, log, audit } = context.host;
  // The library authenticates the client before it looks at the token, so `invalid_grant` means that the client is genuine.
  const probe = new URLSearchParams(form);
  for (const given of form.getAll("refresh_token")) {
    probe.delete("refresh_token", given);
    probe.append("refresh_token", "used");
  }
  const refusal = await send(probe);
  const isGenuine = getOwn(await refusal.clone().json(), "error") === "invalid_grant";
  if (!isGenuine) return refusal;
  const grant = grantOf(token);
  if (client !== digest(clientId) || !(await isGranted(store, grant)))
    return oauthError("invalid_grant", "The refresh token is not valid.");
  if (form.has("resource")) return oauthError("invalid_target", "The grant is for another resource.");

  const latest = await latestTokens(context, token);
  if (latest) {
    const age = Math.floor((Date.now() - latest.issuedAt) / 1000);
    return oauthJson({ ...latest.response, expires_in: Math.max(1, latest.response.expires_in - age) });
  }
  await deleteGrant(store, grant);
  log("warn", `A refresh token of the grant ${grant.id} was used a second time, so the grant was revoked.`);
  audit?.(
    { event: "refusal", kind: "sign-in", name: grant.id, outcome: "token-reused" },
    { principal: { remote: true } },
  );
  await sleep(TOKEN_LEASE_MS);
  return oauthError("invalid_grant", "The refresh token has been used already. The user has to sign in again.");
}

/** Follows the refreshes since `token` was used. A late caller who got a used token would lose the grant with it later. */
async function latestTokens({ host }: SignInContext, token: string): Promise<NewTokens | undefined> {
  let latest: NewTokens | undefined;
  for (let used = token; ; used = latest.response.refresh_token) {
    const record = await recordsOf(host.store, "new-tokens").get(digest(used));
    const text = record && (await decrypt(record.value, [used], CONTEXT));
    if (text === undefined) return latest;
    latest = JSON.parse(text) as NewTokens;
  }
}

/** Finds the client's id where the library does: in Basic credentials, in the form, or in a client assertion. */
function clientIdOf(basicName: string | undefined, form: URLSearchParams): string {
  const field = (name: string): string | undefined => form.getAll(name).find((value) => value !== "");
  try {
    if (basicName !== undefined) return decodeURIComponent(basicName.replaceAll("+", " "));
    return field("client_id") ?? String(getOwn(JSON.parse(decode(field("client_assertion")!.split(".")[1]!)), "iss"));
  } catch {
    // The library refuses the request.
    return "";
  }
}
