import { isUser, type Authenticator, type User } from "../core/access.ts";
import type { AppDefinition } from "../core/app-config.ts";
import { messageOf } from "../core/errors.ts";
import { getOwn } from "../core/json.ts";
import {
  builtInCheck,
  identifyWith,
  type CheckedRequest,
  type CredentialHeaders,
  type RequestHead,
} from "./credentials.ts";
import type { Principal, TokenScopes } from "./principal.ts";
import { missingScopes, scopesOf, type ScopeRequired } from "./scopes.ts";

const BAD_CREDENTIALS = "The credentials are not valid.";

/**
 * An error that refuses a caller. Throw it from `authenticate`, or from the `user` option of `oauth`. Any other error
 * means that the check itself failed, and gets the response 503.
 *
 * @example
 * ```ts
 * if (!account) throw new AuthError(401, "The key is not known.");
 * if (account.suspended) throw new AuthError(403, "The account is suspended.");
 * ```
 */
export class AuthError extends Error {
  // The error is recognised by its name, since the config may have imported another copy of the package.
  override name = "ToolwrightAuthError";
  /** 401 tells a client to sign in again, and 403 that doing so would not help. */
  readonly status: 401 | 403;

  /** The caller is told `message`. A `cause` goes only to the server's log. */
  constructor(status: 401 | 403, message?: string, options?: { cause?: unknown }) {
    if (status !== 401 && status !== 403) throw new TypeError("AuthError takes 401 or 403, and then a message.");
    super(message ?? (status === 401 ? BAD_CREDENTIALS : "Access is denied."), options);
    this.status = status;
  }
}

/** A valid OAuth token lacks a scope. Unlike any other 403, this one tells a client to ask for another token. */
export class MissingScope extends AuthError {
  readonly isMissingScope = true;

  constructor(scopes: readonly string[]) {
    super(403, `The token lacks the scope ${scopes.join(" ")}.`);
  }
}

/** Why a request is not served. */
export interface Refusal {
  /** The name of the refusal in the audit log. */
  readonly outcome: "unauthenticated" | "invalid-token" | "insufficient-scope" | "forbidden" | "unavailable";
  readonly status: 401 | 403 | 503;
  /** What the caller is told. */
  readonly message: string;
  /** What the operator is told. It may quote a credential, so it has to be masked. */
  readonly reason: string;
}

/** Who sent a request, and what their token allows. */
export type Caller = Pick<Principal, "user" | "token">;

export type Admission = (Caller & { readonly refusal?: undefined }) | { readonly refusal: Refusal };

/** Returns the user who sent an HTTP request, or the reason why the request is refused. */
export async function authenticate(
  { authenticate: authenticator, auth = authenticator !== undefined }: AppDefinition,
  request: RequestHead,
  services: unknown,
  credentials: CredentialHeaders,
): Promise<Admission> {
  const checked = authenticator && toChecked(authenticator, request, credentials);
  try {
    const user = checked && (await identifyWith(authenticator, (name) => request.header(name), services, checked));
    if (isUser(user)) return { user, token: tokenOf(user, authenticator!, checked!) };
    if (user) throw new TypeError("it must return an object with an id, or nothing.");
  } catch (error) {
    return { refusal: toRefusal(error) };
  }
  // A caller with a mistyped key is refused. As an anonymous caller, it would lose its tools without knowing why.
  if (checked && credentials.read(request) !== "") {
    const reason = "authenticate() gave no user for the credentials that were sent.";
    return { refusal: { outcome: "invalid-token", status: 401, message: BAD_CREDENTIALS, reason } };
  }
  if (!auth) return { user: undefined };
  const reason = authenticator?.resource
    ? "It sent no token, and is asked to sign in. Every OAuth client starts this way."
    : 'It sent no credentials that the app knows. To serve anonymous callers, set "auth: false" on the app.';
  return { refusal: { outcome: "unauthenticated", status: 401, message: "This server needs credentials.", reason } };
}

/** Throws if the authenticator needs a web-standard request, and none can be made of this one. */
function toChecked(authenticator: Authenticator, head: RequestHead, credentials: CredentialHeaders): CheckedRequest {
  const web = (): Request => {
    const request = head.withoutBody();
    credentials.watch(request);
    return request;
  };
  if (builtInCheck(authenticator)) return { web };
  const request = web();
  return { web: () => request };
}

/** Returns a user's scopes, if they can be the result of a sign-in. */
function tokenOf(user: User, { resource }: Authenticator, { token }: CheckedRequest): TokenScopes | undefined {
  return token ?? (resource && { common: resource.scopes, ...scopesOf({ user }) });
}

export function isAuthError(error: unknown): error is AuthError {
  return getOwn(error, "name") === "ToolwrightAuthError";
}

function toRefusal(error: unknown): Refusal {
  const cause = getOwn(error, "cause");
  const reason = cause === undefined ? messageOf(error) : `${messageOf(error)} (${messageOf(cause)})`;
  if (!isAuthError(error)) {
    // A client that is told 401 throws its token away, and this token may be good.
    const message = "The server cannot check credentials at the moment. Try again.";
    return { outcome: "unavailable", status: 503, message, reason: `authenticate() failed: ${reason}` };
  }
  const { status, message } = error;
  if (status === 401) return { outcome: "invalid-token", status, message, reason };
  return { outcome: getOwn(error, "isMissingScope") ? "insufficient-scope" : "forbidden", status, message, reason };
}

/** Returns the `WWW-Authenticate` header for a refusal, or undefined if other credentials would not help. */
export function challengeFor(
  { outcome, message }: Pick<Refusal, "outcome" | "message">,
  resource: Authenticator["resource"],
): string | undefined {
  if (outcome === "forbidden" || outcome === "unavailable") return undefined;
  // The error codes are those of RFC 6750, which has none for a request without credentials.
  const code = outcome === "unauthenticated" ? undefined : outcome.replace("-", "_");
  const params = {
    error: code,
    error_description: code && message,
    scope: resource?.scopes.join(" "),
    ...(resource ? { resource_metadata: resource.metadataUrl } : { realm: "mcp" }),
  };
  const written = Object.entries(params)
    .filter(([, value]) => value)
    .map(([name, value]) => `${name}="${value!.replace(/[^ -~]|["\\]/g, "")}"`);
  return `Bearer ${written.join(", ")}`;
}

/**
 * Returns the status and the challenge that make a client sign in for the scopes of one call. Some clients ask for just
 * what a challenge names, so it also has the scopes in `inUse` that the caller holds already. `resultMeta` has the
 * challenge in the form that ChatGPT reads from a failed result, which needs an error code even without a token.
 */
export function stepUp(
  { scopes, message }: ScopeRequired,
  caller: Caller,
  resource: NonNullable<Authenticator["resource"]>,
  inUse: readonly string[],
): { status: 401 | 403; challenge: string | undefined; resultMeta: Record<string, unknown> } {
  const missing = missingScopes(inUse, scopesOf(caller));
  // Entra takes a scope with no URI in front for one of Microsoft Graph's.
  const [api = ""] = resource.scopes.flatMap((scope) => /^api:\/\/.*\//.exec(scope) ?? []);
  const wanted = [...scopes, ...inUse.filter((scope) => !missing.includes(scope))];
  const named = wanted.map((scope) => (scope.includes("://") ? scope : api + scope));
  const widened = { ...resource, scopes: [...new Set([...resource.scopes, ...named])] };
  const challenge = challengeFor({ outcome: "insufficient-scope", message }, widened);
  const resultMeta = { "mcp/www_authenticate": [challenge] };
  if (caller.user) return { status: 403, challenge, resultMeta };
  return { status: 401, challenge: challengeFor({ outcome: "unauthenticated", message }, widened), resultMeta };
}
