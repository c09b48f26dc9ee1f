import { decode, isValid } from "js-base64";
import type { Authenticator } from "../core/access.ts";
import type { TokenScopes } from "./principal.ts";
import type { AuthHost, SignInServer } from "./sign-in.ts";

/** Reads a header by its name in lower case. */
export type ReadHeader = (name: string) => string | undefined;

/** What is known of an HTTP request before its body is read. */
export interface RequestHead {
  /** The sender's network address, where the host app tells it. */
  readonly address: string | undefined;
  header: ReadHeader;
  /** Returns a web-standard request without the body. That costs half as much as the rest of a call, so it is made lazily. */
  withoutBody(): Request;
}

/** The request that an authenticator is checking. */
export interface CheckedRequest {
  /** Returns it in the web's standard form, without its body. */
  readonly web: () => Request;
  /** An authenticator that accepts an access token puts that token's scopes here. */
  token?: TokenScopes;
}

/** What the server knows about `apiKeys()` and `oauth()`, which need only a request's headers. */
interface BuiltInCheck<Services = unknown, AppUser = unknown> {
  readonly identify: (
    header: ReadHeader,
    services: Services,
    checked: CheckedRequest,
  ) => ReturnType<Authenticator<Services, AppUser>>;
  /** Whether it answers from memory, so that requests never wait for it. */
  readonly isImmediate?: boolean;
  /** Whether it can answer this one request from memory. */
  readonly remembers?: ((header: ReadHeader) => boolean) | undefined;
  /** Why it cannot check any request, such as a key that is not set. */
  readonly setupProblem?: string | undefined;
  /** The issuer or the app's function whose ids it takes as they are, with nothing to tell them from another's. */
  readonly idSource?: string | Authenticator | undefined;
  /** The ids of its users, if the app has listed them all. */
  readonly listedIds?: readonly string[];
  /** Whether it keeps its state in the store. */
  readonly needsStore?: boolean;
  /** Returns the authenticator to use on a server, if this one needs that server's store or address. */
  readonly bind?: (host: AuthHost) => Authenticator<Services, AppUser>;
  /** The authorization server and its pages, if users sign in here. */
  readonly signIn?: SignInServer | undefined;
}

/** Why a person is refused whose id from an `idSource` is among the `listedIds`. */
export const ID_IS_TAKEN = "a user in apiKeys() has the same id. Give the key's user another id.";

/** This is a registry symbol, since the config may have imported another copy of the package. */
const BUILT_IN = Symbol.for("toolwright.builtInCheck");

export function toAuthenticator<Services, AppUser>(
  check: BuiltInCheck<Services, AppUser>,
): Authenticator<Services, AppUser> {
  const authenticator: Authenticator<Services, AppUser> = (request, services) =>
    check.identify((name) => request.headers.get(name) ?? undefined, services, { web: () => request });
  return Object.assign(authenticator, { [BUILT_IN]: check });
}

/** Returns the check behind `apiKeys()` or `oauth()`, or undefined for an app's own function. */
export function builtInCheck(authenticator: Authenticator | undefined): BuiltInCheck | undefined {
  return (authenticator as { [BUILT_IN]?: BuiltInCheck } | undefined)?.[BUILT_IN];
}

/** Runs an authenticator of either kind. */
export function identifyWith(
  authenticator: Authenticator,
  header: ReadHeader,
  services: unknown,
  checked: CheckedRequest,
): unknown {
  const builtIn = builtInCheck(authenticator);
  return builtIn ? builtIn.identify(header, services, checked) : authenticator(checked.web(), services);
}

export function bindAuthenticator(authenticator: Authenticator, host: AuthHost): Authenticator {
  return (builtInCheck(authenticator)?.bind?.(host) as Authenticator | undefined) ?? authenticator;
}

export function bearerToken(header: ReadHeader): string | undefined {
  return /^Bearer +(\S+)$/i.exec(header("authorization") ?? "")?.[1];
}

/** Reads the `Authorization` header of HTTP Basic authentication. Returns undefined for any other. */
export function basicCredentials(header: string | null | undefined): { name: string; password: string } | undefined {
  const encoded = /^Basic\s+(\S+)$/i.exec(header ?? "")?.[1];
  if (encoded === undefined || !isValid(encoded)) return undefined;
  const [name = "", ...rest] = decode(encoded).split(":");
  return { name, password: rest.join(":") };
}

const CREDENTIAL_NAME = /auth|key|token|secret|pass|credential|signature|session|jwt/i;
const MAX_CREDENTIAL_HEADERS = 16;

/** A key of this many characters is taken to be too long to guess. */
export const MIN_KEY_LENGTH = 16;

/**
 * The headers in which one app's callers send credentials: the two usual ones, and those with a name like a
 * credential's that its `authenticate` reads. A name alone is not enough, because proxies add tokens of their own.
 */
export class CredentialHeaders {
  readonly #names = new Set(["authorization", "x-api-key"]);

  /** Notes the headers that are read from `request` from now on. */
  watch({ headers }: Request): void {
    const get = (name: string): string | null => {
      const value = Headers.prototype.get.call(headers, name);
      if (value !== null) this.#note(name.toLowerCase());
      return value;
    };
    Object.defineProperty(headers, "get", { value: get });
  }

  /** Returns the credentials that a request carries as one text, which is empty if there are none. */
  read(request: RequestHead): string {
    let credentials = "";
    for (const name of this.#names) {
      const value = request.header(name);
      if (value !== undefined) credentials += `${name}: ${value}\n`;
    }
    return credentials;
  }

  /** Whether a request carries a password or a short key. The name of a scheme is skipped, but for `Basic`. */
  isGuessable(request: RequestHead): boolean {
    return [...this.#names].some((name) => {
      const secret = request.header(name)?.replace(/^(?!basic )[a-z]+ +/i, "");
      return secret?.split(" ").some((word) => word.length < MIN_KEY_LENGTH);
    });
  }

  #note(name: string): void {
    if (this.#names.size >= MAX_CREDENTIAL_HEADERS || name.startsWith("mcp-")) return;
    if (CREDENTIAL_NAME.test(name)) this.#names.add(name);
  }
}

/** The headers that never hold a credential. */
const PUBLIC_HEADER =
  /^(host|origin|connection|user-agent|(accept|content|sec-fetch)(-.*)?|x-forwarded-(for|host|port|proto)|mcp-(protocol-version|method|name))$/;
const MIN_SECRET_LENGTH = 3;

/** Masks whatever `text` quotes from the request's headers or query, as a library's error about a bad token may. */
export function withoutCredentials(text: string, request: Request): string {
  const values = [...request.headers].filter(([name]) => !PUBLIC_HEADER.test(name)).map(([, value]) => value);
  const basic = basicCredentials(request.headers.get("authorization"));
  if (basic) values.push(basic.name, basic.password, ...basic.password.split(":"));
  const { search, searchParams } = new URL(request.url);
  values.push(search, ...searchParams.values());

  const secrets = values
    .flatMap((value) => value.split(/[\s;,=&"]+/))
    .filter((part) => part.length >= MIN_SECRET_LENGTH && !/^(bearer|basic)$/i.test(part))
    .toSorted((a, b) => b.length - a.length);
  const masked = secrets.reduce((rest, secret) => rest.replaceAll(secret, "…"), text);
  // Some errors quote only a piece, such as one segment of a JWT.
  const all = secrets.join(" ");
  return masked.replace(/[\w+/-]{8,}/g, (word) => (all.includes(word) ? "…" : word));
}
