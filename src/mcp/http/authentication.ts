import type { User } from "../../core/access.ts";
import type { Users } from "../../runtime/users.ts";
import { RpcError } from "../jsonrpc.ts";
import type { HttpRequest, HttpResponse } from "./message.ts";

/** Outside the range that JSON-RPC and MCP reserve. Clients go by the HTTP status. */
const NOT_ADMITTED = -31_001;

/** Who sent a request. Throws the 401 or 403 that turns it away, with its challenge set. */
export async function admit(users: Users, request: HttpRequest, response: HttpResponse): Promise<User | undefined> {
  const admission = await users.admit(request);
  if (!admission.refusal) return admission.user;
  const { status, message, challenge } = admission.refusal;
  if (challenge !== undefined) response.setHeader("www-authenticate", challenge);
  throw new RpcError(NOT_ADMITTED, message, { status });
}

/** Serves OAuth's protected-resource metadata, which is public. False if the request is for something else. */
export function serveMetadata({ authenticator }: Users, pathname: string, response: HttpResponse): boolean {
  const resource = authenticator?.resource;
  if (!resource || !/^\/\.well-known\/oauth-protected-resource(\/|$)/.test(pathname)) return false;
  response.setHeader("access-control-allow-origin", "*");
  response.send(200, JSON.stringify(resource.metadata));
  return true;
}
