import type { AuthHost } from "../../access/sign-in.ts";
import { scopesRule, type User } from "../../core/access.ts";
import { SetupError } from "../../core/errors.ts";
import { checkFields, is, type FieldRule } from "../../core/fields.ts";
import type { MaybePromise } from "../../core/infer.ts";
import { isProvider, type Provider } from "../../core/provider.ts";
import { readDuration, type Duration } from "../../core/units.ts";

/** A person, as their provider describes them. */
export interface ProviderUser extends User {
  /** The provider's id for them, which never changes. */
  readonly id: string;
  /** Their email address, in lower case. It is left out if the provider says that it is not verified. */
  readonly email?: string | undefined;
  readonly name?: string | undefined;
  /** Their login at GitHub, or their `preferred_username`. People can change it, so prefer `id` for a rule. */
  readonly username?: string | undefined;
  /** What else the provider says of them, such as `groups`, Google's `hd` or Entra's `tid`. */
  readonly claims: Readonly<Record<string, unknown>>;
}

/** The user of a server with `signIn()`. */
export interface SignedInUser extends ProviderUser {
  /** The scopes that the user has granted to the client. */
  readonly scopes: readonly string[];
}

/** The limits of `signIn()`. */
export interface SignInLimits {
  /** How long an access token is valid. */
  accessTokenTtl: Duration;
  /** How long a client stays signed in without refreshing its token. */
  refreshTokenTtl: Duration;
  /** How long a used refresh token still gets the new tokens. After that, using it revokes the grant. */
  refreshWindow: Duration;
  /** How long a client's registration is kept without being used. */
  registrationTtl: Duration;
  /** How long a browser stays signed in to the server's own pages. */
  browserTtl: Duration;
  /** How many registrations that nobody has used are kept. Sign-ins in progress, and each user's grants, have the same bound. */
  registrations: number;
}

/** The options that `signIn()` takes. */
export interface SignInOptions<Services = unknown, AppUser = SignedInUser> {
  /** Where users sign in: `oidc()`, `github()`, `google()` or `entra()`. */
  provider: Provider;
  /** Returns `true` for a person who may use the server. It runs when they sign in, and each minute while they call. */
  allow: (user: ProviderUser, services: Services) => MaybePromise<boolean | undefined>;
  /** Turns the user into your own, on each request. Returning nothing refuses the request. */
  user?: (user: SignedInUser, services: Services) => MaybePromise<AppUser | undefined>;
  /** The scopes that clients are told to ask for at first. The default is every scope that a tool needs. */
  scopes?: readonly string[];
  /** Further redirect addresses that are neither https nor loopback, such as `myapp://callback`. Cursor's is allowed already. */
  redirectUris?: readonly string[];
  limits?: Partial<SignInLimits>;
}

/** The options with their defaults. Times are in milliseconds. */
export interface Settings extends Omit<SignInOptions<unknown, unknown>, "limits"> {
  readonly limits: Readonly<Record<keyof SignInLimits, number>>;
}

/** What every part of the feature works with: the options, and the server that they are used on. */
export interface SignInContext {
  readonly settings: Settings;
  readonly host: AuthHost;
  /** The endpoint's public URL, with no slash at its end. */
  readonly url: string;
  readonly issuer: string;
  /** The scopes that a client gets unless it asks for others. */
  readonly usualScopes: readonly string[];
  /** Every scope that can be granted. */
  readonly scopes: readonly string[];
}

const defaultLimits: SignInLimits = {
  accessTokenTtl: "1h",
  refreshTokenTtl: "30d",
  refreshWindow: "2m",
  registrationTtl: "90d",
  browserTtl: "1h",
  registrations: 10_000,
};

/** The rules are made here, so that a bundler can drop them from a Worker that has no sign-in. */
function checkOptions(options: SignInOptions<never, unknown>): void {
  // The library refuses a shorter lifetime, and a cookie cannot have an endless one.
  const lifetime: FieldRule = [
    'a duration from "1m" to "3650d"',
    (value) => readDuration(value)! >= 60_000 && readDuration(value)! <= readDuration("3650d")!,
  ];
  const limitRules: Record<keyof SignInLimits, FieldRule> = {
    accessTokenTtl: lifetime,
    refreshTokenTtl: lifetime,
    refreshWindow: is.duration,
    registrationTtl: lifetime,
    browserTtl: lifetime,
    registrations: is.positive,
  };
  const rules: Record<keyof SignInOptions, FieldRule> = {
    provider: ["what oidc(), github(), google() or entra() returns", isProvider],
    allow: ["a function that says who may sign in, since anyone can get an account at most providers", is.function[1]],
    user: is.function,
    scopes: scopesRule,
    redirectUris: [
      "a list of whole addresses, such as myapp://callback",
      (value) => is.strings[1](value) && (value as string[]).every((uri) => URL.canParse(uri)),
    ],
    limits: is.object,
  };
  checkFields("signIn()", options, rules, ["provider", "allow"]);
  checkFields("signIn()'s limits", options.limits ?? {}, limitRules);
}

export function toSettings(options: SignInOptions<never, unknown>): Settings {
  checkOptions(options);
  const entries = (Object.keys(defaultLimits) as (keyof SignInLimits)[]).map((name) => {
    const value = options.limits?.[name] ?? defaultLimits[name];
    return [name, name === "registrations" ? value : readDuration(value)];
  });
  return { ...options, limits: Object.fromEntries(entries) } as Settings;
}

export function toContext(settings: Settings, host: AuthHost): SignInContext {
  if (host.config.url === undefined) {
    const example = '"https://mcp.example.com/mcp", or "http://127.0.0.1:62770/mcp" on your own machine';
    throw new SetupError(`signIn() needs the app's "url", the address that clients connect to: ${example}.`);
  }
  const { origin, pathname } = new URL(host.config.url);
  const path = pathname.replace(/\/+$/, "");
  // A client asks for offline access in order to get a refresh token, which it gets here anyway.
  const unique = (scopes: readonly string[]): string[] => [...new Set(scopes)].filter((s) => s !== "offline_access");
  const ofTools = host.scopes();
  return {
    settings,
    host,
    url: origin + path,
    // For /mcp this is the origin, where older clients look. Servers at /billing/mcp and /crm/mcp each get their own.
    issuer: origin + path.replace(/\/[^/]*$/, ""),
    usualScopes: unique(settings.scopes ?? ofTools),
    scopes: unique([...(settings.scopes ?? []), ...ofTools]),
  };
}
