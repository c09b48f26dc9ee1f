// Finds an authorization server's endpoints, and knows the names that its tokens give it.
import type { Authenticator } from "../../core/access.ts";
import { SetupError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import { isSecureUrl } from "../../core/public-url.ts";

export const FETCH_TIMEOUT_MS = 5000;

/** The part of an Entra issuer that stands for any tenant. */
const ANY_TENANT = /\/(common|organizations)(?=\/v2\.0$)/;
const ENTRA_V2 = /^https:\/\/login\.microsoftonline\.com\/([^/]+)\/v2\.0$/;

/** Returns the values that a token's `iss` may have. */
export function acceptedIssuers(issuer: string, tenants: readonly string[] | undefined): string[] {
  if (ANY_TENANT.test(issuer) !== Boolean(tenants?.length)) {
    throw new SetupError(
      'oauth(): an Entra issuer that ends in /organizations/v2.0 or /common/v2.0 needs "tenants", and no other takes it.',
    );
  }
  const issuers = tenants?.map((tenant) => issuer.replace(ANY_TENANT, `/${tenant.toLowerCase()}`)) ?? [issuer];
  // Unless an API's registration asks for version 2, Entra signs its tokens under its old name, with the same keys.
  return [...new Set(issuers.flatMap((name) => [name, name.replace(ENTRA_V2, "https://sts.windows.net/$1/")]))];
}

/** Reads an endpoint from the issuer's metadata. It tries the URLs of RFC 8414 and OpenID Connect, as MCP's clients do. */
export async function discoverEndpoint(issuer: string, field: string, option: string): Promise<string> {
  const appended = `${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`;
  const urls = [wellKnown(issuer, "oauth-authorization-server"), wellKnown(issuer, "openid-configuration"), appended];
  for (const url of new Set(urls)) {
    const response = await fetch(url, { signal: AbortSignal.timeout(FETCH_TIMEOUT_MS) });
    const metadata: unknown = await response.json().catch(() => undefined);
    const endpoint = getOwn(metadata, field);
    const isOwn = getOwn(metadata, "issuer") === issuer.replace(ANY_TENANT, "/{tenantid}");
    if (response.ok && isOwn && isSecureUrl(endpoint)) return endpoint;
  }
  throw new Error(
    `${issuer} publishes no metadata with that exact issuer and a ${field}. Check its final slash, or give oauth() ${option}.`,
  );
}

/** Describes the server at `url` as an OAuth protected resource (RFC 9728), whose clients ask `issuer` for `scopes`. */
export function protectedResource(url: string, issuer: string, scopes: readonly string[]): Authenticator["resource"] {
  const metadata = {
    resource: url,
    authorization_servers: [issuer],
    bearer_methods_supported: ["header"],
    ...(scopes.length > 0 && { scopes_supported: scopes }),
  };
  return { metadataUrl: wellKnown(url, "oauth-protected-resource"), metadata, scopes };
}

export function wellKnown(base: string, name: string): string {
  const { origin, pathname } = new URL(base);
  return `${origin}/.well-known/${name}${pathname.replace(/\/$/, "")}`;
}
