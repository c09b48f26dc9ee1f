import { providerSettings, type Provider } from "../../core/provider.ts";

export interface ProviderSettings {
  readonly kind: "oidc" | "github" | "google" | "entra";
  readonly clientId: string;
  readonly clientSecret?: string | undefined;
  readonly scopes?: readonly string[] | undefined;
  /** Entra's holds `{tenantid}`, which stands for each user's own tenant. */
  readonly issuer: string;
  /** The endpoints of a provider whose metadata is not fetched. */
  readonly endpoints?: { readonly authorization_endpoint: string; readonly token_endpoint: string };
  /** The root of GitHub's API. */
  readonly apiUrl?: string;
  /** The Entra tenants that are accepted. Without a list, all are. */
  readonly tenants?: readonly string[] | undefined;
}

export function settingsOf(provider: Provider): ProviderSettings {
  return (provider as Provider & { [providerSettings]: ProviderSettings })[providerSettings];
}
