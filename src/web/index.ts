export { createHandler, type Handler, type HandlerOptions } from "./handler.ts";
export { files } from "./files.ts";
export { views } from "./views.ts";
export type { ExecutionContext } from "./host.ts";
export { anyOf } from "../access/any-of.ts";
export { apiKeys } from "../access/api-keys.ts";
export { AuthError } from "../access/authenticate.ts";
export { oauth, type OAuthOptions, type TokenUser } from "../access/oauth.ts";
export * from "../features/sign-in/index.ts";
