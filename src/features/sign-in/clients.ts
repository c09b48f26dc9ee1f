// What real clients send that the library would refuse, and what it would accept that must be refused.
import { getOwn, isRecord } from "../../core/json.ts";
import { isSecureUrl } from "../../core/public-url.ts";
import { byteLength } from "../../core/text.ts";
import type { Library } from "./library.ts";
import type { SignInContext } from "./options.ts";

/** Any app on a machine can claim such a scheme, so each address is allowed by name. */
const CURSOR = "cursor://anysphere.cursor-mcp/oauth/callback";

/** The fields of a registration that are kept. The others are never shown, so an odd one cannot fail the registration. */
const KEPT_FIELDS = [
  "client_name",
  "grant_types",
  "response_types",
  "token_endpoint_auth_method",
  "token_endpoint_auth_methods_supported",
];
const MAX_REGISTRATION_BYTES = 4096;

export function isUsableRedirect({ settings }: SignInContext, uri: unknown): boolean {
  if (uri === CURSOR || settings.redirectUris?.includes(uri as string)) return true;
  if (!isSecureUrl(uri) || /[#\s\p{Cc}]/u.test(uri)) return false;
  const { username, password } = new URL(uri);
  return username === "" && password === "";
}

/** Registers a client with those of its redirect addresses that can be used. */
export async function register(context: SignInContext, library: Library, request: Request): Promise<Response> {
  if (request.method !== "POST") return library.fetch(request);
  const given: unknown = await request.json().catch(() => undefined);
  if (!isRecord(given)) return oauthError("invalid_client_metadata", "The body has to be a JSON object.");
  const usable = [given["redirect_uris"]].flat().filter((uri) => isUsableRedirect(context, uri));
  if (usable.length === 0)
    return oauthError("invalid_redirect_uri", "redirect_uris needs an https address, or an http one on localhost.");
  const kept = Object.fromEntries(KEPT_FIELDS.map((name) => [name, getOwn(given, name) ?? undefined]));
  const body = JSON.stringify({ ...kept, redirect_uris: usable });
  if (byteLength(body) > MAX_REGISTRATION_BYTES)
    return oauthError("invalid_client_metadata", `A registration may have ${MAX_REGISTRATION_BYTES} bytes at most.`);
  return library.fetch(withBody(request, body));
}

/** Rewrites `resource` and `scope` as the library knows them. Scopes that mean nothing here, such as `openid`, are dropped. */
export function normalize({ url, scopes }: SignInContext, params: URLSearchParams): void {
  const resources = params.getAll("resource");
  if (resources.every((resource) => isSameResource(resource, url))) params.delete("resource");
  const known = (params.get("scope") ?? "").split(" ").filter((scope) => scopes.includes(scope));
  if (known.length > 0) params.set("scope", [...new Set(known)].join(" "));
  else params.delete("scope");
}

/** Clients add a final slash, keep the query of the URL that they were given, or send only the origin. */
function isSameResource(resource: string, url: string): boolean {
  if (!URL.canParse(resource)) return false;
  const { origin, pathname } = new URL(resource);
  return [url, new URL(url).origin].includes(origin + pathname.replace(/\/$/, ""));
}

export function withBody({ url, method, headers }: Request, body: string): Request {
  const copy = new Headers(headers);
  copy.delete("content-length");
  return new Request(url, { method, headers: copy, body });
}

export function oauthError(error: string, description: string, status = 400): Response {
  return oauthJson({ error, error_description: description }, status);
}

/** Clients in a browser may read these answers, since the endpoints take no cookies. */
export function oauthJson(body: object, status = 200): Response {
  const headers = { "cache-control": "no-store", "access-control-allow-origin": "*" };
  return Response.json(body, { status, headers });
}
