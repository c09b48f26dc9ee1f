// Decides whether a request for a download or an upload page comes from the link's owner.
import { basicCredentials, type RequestHead } from "../../access/credentials.ts";
import { ANONYMOUS, userKey } from "../../access/principal.ts";
import { keyTest, type User } from "../../core/access.ts";
import type { Authenticate } from "../../mcp/http/authentication.ts";
import { RpcError } from "../../mcp/jsonrpc.ts";
import { html, notice, page, signedInAs, siteOf } from "../../pages/page.ts";
import type { Runtime } from "../../runtime/runtime.ts";

/** The owner of a link, at a browser or as a program. */
export interface Owner {
  /** The name under which the browser is signed in, if it is. */
  readonly label?: string;
}

/** Returns the response to send instead, unless the request comes from `owner`, which is a person's key. */
export async function admitOwner(
  runtime: Runtime,
  request: RequestHead,
  authenticate: Authenticate,
  owner: string,
): Promise<Owner | Response> {
  const { users, catalog } = runtime;
  // An anonymous caller can prove nothing but that it has the link.
  if (owner === ANONYMOUS || catalog.app.config.fileAccess === "link") return {};

  const isBrowser = /text\/html/i.test(request.header("accept") ?? "");
  const hasCredentials = (request.header("authorization") ?? request.header("x-api-key")) !== undefined;
  if (users.signIn && !hasCredentials && (isBrowser || request.header("cookie") !== undefined)) {
    const visitor = await users.signIn.visitor(request.withoutBody(), request.address);
    if (!(visitor instanceof Response)) return checkUser(runtime, visitor.user, owner, visitor.label);
    if (isBrowser) return visitor;
  }

  const headers = new Headers();
  const response = { setHeader: (name: string, value: string): void => headers.set(name, value) };
  try {
    const { user } = await authenticate(withKeyAsToken(runtime, request), response, { needsUser: true });
    return checkUser(runtime, user!, owner);
  } catch (error) {
    if (!(error instanceof RpcError)) throw error;
    return refuse(runtime, error, headers, isBrowser);
  }
}

function checkUser({ catalog, deps }: Runtime, user: User, owner: string, label?: string): Owner | Response {
  if (userKey(user.id) === owner) return label === undefined ? {} : { label };
  deps.audit?.({ event: "refusal", kind: "file", outcome: "forbidden" }, { principal: { remote: true, user } });
  const body = html`<p>Only the person who asked their assistant for this link can use it.</p>
    ${label !== undefined && signedInAs(label)}`;
  return page({ title: "This link is for someone else", body, site: siteOf(catalog.app.config), status: 403 });
}

function hasApiKeys({ catalog }: Runtime): boolean {
  return keyTest in Object(catalog.app.config.authenticate);
}

/** A browser can send an API key only through its own prompt for a password, so that is read as a bearer token. */
function withKeyAsToken(runtime: Runtime, request: RequestHead): RequestHead {
  const basic = basicCredentials(request.header("authorization"));
  if (!basic || !hasApiKeys(runtime)) return request;
  const token = `Bearer ${basic.password || basic.name}`;
  return {
    address: request.address,
    header: (header) => (header === "authorization" ? token : request.header(header)),
    withoutBody: () => request.withoutBody(),
  };
}

function refuse(runtime: Runtime, { message, details }: RpcError, headers: Headers, isBrowser: boolean): Response {
  const { status } = details;
  const site = siteOf(runtime.catalog.app.config);
  const asksForKey = status === 401 && isBrowser && hasApiKeys(runtime);
  if (asksForKey) headers.set("www-authenticate", 'Basic realm="Your API key, as the password"');
  if (status !== 401) return notice({ title: "This link cannot be used", text: message, site, status, headers });
  const text = asksForKey
    ? "Reload this page, and give your API key as the password. Leave the user name empty."
    : "It works only with the credentials that your assistant uses for this server, and they were not sent.";
  return notice({ title: "This link needs your credentials", text, site, status, headers });
}

/** Returns the page for a link that leads to nothing. */
export function linkExpired({ catalog }: Runtime): Response {
  const text =
    "It may also have been used already, or copied in part. If you still need it, ask your assistant for a new one.";
  return notice({ title: "This link has expired", text, site: siteOf(catalog.app.config), status: 404 });
}
