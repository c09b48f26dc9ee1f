export type { Provider } from "../../core/provider.ts";
export type { ProviderUser, SignedInUser, SignInLimits, SignInOptions } from "./options.ts";
export { entra, github, google, oidc } from "./providers.ts";
export type { EntraOptions, GitHubOptions, OidcOptions, ProviderOptions } from "./providers.ts";
export { signIn } from "./sign-in.ts";
