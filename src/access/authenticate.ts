import { isUser, type Authenticator, type User } from "../core/access.ts";
import type { AppDefinition } from "../core/app.ts";
import { messageOf } from "../core/errors.ts";
import { member } from "../core/json.ts";
import type { Logger } from "../core/log.ts";
import { prepareCheck, type RequestHead } from "./credentials.ts";

/** A request that is turned away at the door. Its message is for the caller. */
export class AuthError extends Error {
  // Recognised by its name, since the config may have imported another copy of the package.
  override name = "ToolwrightAuthError";
  readonly status: 401 | 403 | 503;
  /** The error code of RFC 6750, if credentials were sent. */
  readonly code: "invalid_token" | "insufficient_scope" | undefined;

  constructor(status: AuthError["status"], message: string, code?: AuthError["code"], cause?: unknown) {
    super(message, { cause });
    this.status = status;
    this.code = code;
  }
}

export function isAuthError(error: unknown): error is AuthError {
  return member(error, "name") === "ToolwrightAuthError";
}

export function badCredentials(): AuthError {
  return new AuthError(401, "The credentials are not valid.", "invalid_token");
}

/** Who sent an HTTP request. Throws an `AuthError` unless it is a user, or a caller who may be anonymous. */
export async function authenticate(
  config: AppDefinition,
  request: RequestHead,
  services: unknown,
  log: Logger,
): Promise<User | undefined> {
  const check = config.authenticate && prepareCheck(config.authenticate, request);
  let user: unknown;
  try {
    user = await check?.(services);
  } catch (error) {
    if (isAuthError(error) && error.status === 503) log("error", `${error.message} ${messageOf(error.cause)}`);
    if (isAuthError(error)) throw error;
    // Most libraries throw for a bad token, and some quote it.
    log("warn", `authenticate() threw: ${withoutCredentials(messageOf(error), request.withoutBody().headers)}`);
    throw badCredentials();
  }
  if (isUser(user)) return user;
  if (user) throw new TypeError("authenticate() must return an object with an id, or nothing.");
  // Serving a mistyped key as anonymous would only make its owner's tools vanish.
  if (check && request.header("authorization") !== undefined) throw badCredentials();
  if (config.auth ?? config.authenticate?.required) throw new AuthError(401, "This server needs credentials.");
  return undefined;
}

/** The `WWW-Authenticate` header that goes with a refusal. */
export function challengeFor({ code, message }: AuthError, resource: Authenticator["resource"]): string {
  const params = {
    error: code,
    error_description: code && message,
    scope: resource?.scopes.join(" "),
    ...(resource ? { resource_metadata: resource.metadataUrl } : { realm: "mcp" }),
  };
  const written = Object.entries(params).flatMap(([name, value]) =>
    value ? `${name}="${value.replace(/[^ -~]|["\\]/g, "")}"` : [],
  );
  return `Bearer ${written.join(", ")}`;
}

function withoutCredentials(text: string, headers: Request["headers"]): string {
  const values = [...headers].flatMap(([name, value]) => (/auth|key|token|secret|cookie|pass/.test(name) ? value : []));
  const secrets = values
    .flatMap((value) => value.split(/[\s;,=]+/))
    .filter((part) => part.length > 2 && !/^(bearer|basic)$/i.test(part));
  return secrets.reduce((masked, secret) => masked.replaceAll(secret, "…"), text);
}
