// The providers as plain settings. `upstream.ts` speaks to them, and is loaded when somebody signs in.
import { scopesRule } from "../../core/access.ts";
import { checkFields, is, type FieldRule } from "../../core/fields.ts";
import { accountsExtension, providerSettings, type Provider } from "../../core/provider.ts";
import { secureUrl } from "../../core/public-url.ts";
import { createAccountsExtension } from "../accounts/extension.ts";
import type { ProviderSettings } from "./provider-settings.ts";

/** The options that every provider takes. */
export interface ProviderOptions {
  /** The id of the OAuth client that you have registered with the provider. */
  clientId: string;
  /** That client's secret. */
  clientSecret: string;
  /** The provider's own scopes to ask for. Signing in adds those that it needs. */
  scopes?: readonly string[];
}

/** The options that `oidc()` takes. */
export interface OidcOptions extends Omit<ProviderOptions, "clientSecret"> {
  /** The provider's URL, exactly as its `/.well-known/openid-configuration` gives it. */
  issuer: string;
  /** The client's secret. Leave it out for a public client. */
  clientSecret?: string;
  /** The name that pages show. The default is the issuer's host name. */
  title?: string;
}

/** The options that `github()` takes. */
export interface GitHubOptions extends ProviderOptions {
  /** The address of a GitHub Enterprise Server. */
  baseUrl?: string;
}

/** The options that `entra()` takes. */
export interface EntraOptions extends ProviderOptions {
  /** The id of the tenant whose users may sign in, a list of such ids, or "organizations" for every tenant. */
  tenant: string | readonly string[];
  /** The address of a national cloud's sign-in service. The default is `https://login.microsoftonline.com`. */
  baseUrl?: string;
}

const TENANT_ID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;
/** The tenant of all personal Microsoft accounts. */
const PERSONAL_TENANT = "9188040d-6c67-4c5b-b112-36a304b66dad";

function check(what: string, options: object, rules: Record<string, FieldRule>, required: readonly string[]): void {
  checkFields(what, options, { clientId: is.name, clientSecret: is.name, scopes: scopesRule, ...rules }, required);
}

function toProvider(title: string, settings: ProviderSettings): Provider {
  // The settings hold a secret, so they are not enumerable, and do not show when a provider is logged.
  return Object.defineProperties(
    { title },
    { [providerSettings]: { value: settings }, [accountsExtension]: { value: createAccountsExtension } },
  );
}

/**
 * Any OpenID Connect provider, such as Okta, Auth0 or Keycloak.
 *
 * @example
 * ```ts
 * const provider = oidc({ issuer: "https://login.example.com", clientId: "mcp", clientSecret: process.env.SECRET! });
 * ```
 */
export function oidc(options: OidcOptions): Provider {
  check("oidc()", options, { issuer: secureUrl, title: is.name }, ["issuer", "clientId"]);
  return toProvider(options.title ?? new URL(options.issuer).hostname, { ...options, kind: "oidc" });
}

/**
 * GitHub, through an OAuth app or a GitHub App.
 *
 * @example
 * ```ts
 * const provider = github({ clientId: process.env.GITHUB_ID!, clientSecret: process.env.GITHUB_SECRET! });
 * ```
 */
export function github(options: GitHubOptions): Provider {
  check("github()", options, { baseUrl: secureUrl }, ["clientId", "clientSecret"]);
  const { origin } = new URL(options.baseUrl ?? "https://github.com");
  const issuer = `${origin}/login/oauth`;
  return toProvider("GitHub", {
    ...options,
    kind: "github",
    issuer,
    endpoints: { authorization_endpoint: `${issuer}/authorize`, token_endpoint: `${issuer}/access_token` },
    apiUrl: origin === "https://github.com" ? "https://api.github.com" : `${origin}/api/v3`,
  });
}

/**
 * Google accounts, including those of Google Workspace.
 *
 * @example
 * ```ts
 * const provider = google({ clientId: process.env.GOOGLE_ID!, clientSecret: process.env.GOOGLE_SECRET! });
 * ```
 */
export function google(options: ProviderOptions): Provider {
  check("google()", options, {}, ["clientId", "clientSecret"]);
  return toProvider("Google", { ...options, kind: "google", issuer: "https://accounts.google.com" });
}

/**
 * Microsoft Entra ID.
 *
 * @example
 * ```ts
 * const { ENTRA_TENANT, ENTRA_ID, ENTRA_SECRET } = process.env;
 * const provider = entra({ tenant: ENTRA_TENANT!, clientId: ENTRA_ID!, clientSecret: ENTRA_SECRET! });
 * ```
 */
export function entra(options: EntraOptions): Provider {
  const tenant: FieldRule = ['a tenant\'s id (a GUID), a list of those, or "organizations"', isTenants];
  check("entra()", options, { tenant, baseUrl: secureUrl }, ["tenant", "clientId", "clientSecret"]);
  const { origin } = new URL(options.baseUrl ?? "https://login.microsoftonline.com");
  const tenants =
    options.tenant === "organizations" ? undefined : [options.tenant].flat().map((id) => id.toLowerCase());
  const shared = tenants?.includes(PERSONAL_TENANT) ? "common" : "organizations";
  const root = `${origin}/${tenants?.length === 1 ? tenants[0] : shared}/oauth2/v2.0`;
  return toProvider("Microsoft", {
    ...options,
    kind: "entra",
    issuer: `${origin}/{tenantid}/v2.0`,
    endpoints: { authorization_endpoint: `${root}/authorize`, token_endpoint: `${root}/token` },
    tenants,
  });
}

function isTenants(value: unknown): boolean {
  const ids = [value].flat();
  return value === "organizations" || (ids.length > 0 && ids.every((id) => TENANT_ID.test(String(id))));
}
