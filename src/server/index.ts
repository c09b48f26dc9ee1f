export { createServer, type ListenOptions, type Server, type ServerOptions } from "./server.ts";
export { apiKeys } from "../access/api-keys.ts";
export type { ConsentApi } from "../access/approvals.ts";
export { AuthError } from "../access/authenticate.ts";
export { oauth, type OAuthOptions, type TokenUser } from "../access/oauth.ts";
