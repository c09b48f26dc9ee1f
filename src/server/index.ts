export { createServer, type ListenOptions, type Server, type ServerOptions } from "./server.ts";
export { anyOf } from "../access/any-of.ts";
export { apiKeys } from "../access/api-keys.ts";
export type { ApprovalApi, ConsentApi, PendingApproval } from "../core/consent-api.ts";
export { AuthError } from "../access/authenticate.ts";
export { oauth, type OAuthOptions, type TokenUser } from "../access/oauth.ts";
export * from "../features/sign-in/index.ts";
