// Decides whether a request for a download or an upload page comes from the link's owner.
import { decode, isValid } from "js-base64";
import { challengeFor, type Refusal } from "../../access/authenticate.ts";
import type { RequestHead } from "../../access/credentials.ts";
import { ANONYMOUS, userKey } from "../../access/principal.ts";
import { keyTest, type User } from "../../core/access.ts";
import { html, notice, page } from "../../pages/page.ts";
import type { Catalog } from "../../runtime/catalog/catalog.ts";
import type { Runtime } from "../../runtime/runtime.ts";

/** The owner of a link, at a browser or as a program. */
export interface Owner {
  /** The name under which the browser is signed in, if it is. */
  readonly label?: string;
}

const NO_CREDENTIALS: Refusal = { outcome: "unauthenticated", status: 401, message: "", reason: "" };

/** Returns the response to send instead, unless the request comes from `owner`, which is a person's key. */
export async function admitOwner(runtime: Runtime, request: RequestHead, owner: string): Promise<Owner | Response> {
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

  const admission = await users.admit(withKeyAsToken(runtime, request));
  if (!admission.refusal && admission.user) return checkUser(runtime, admission.user, owner);
  return refuse(runtime, admission.refusal ?? NO_CREDENTIALS, isBrowser);
}

function checkUser({ catalog, deps }: Runtime, user: User, owner: string, label?: string): Owner | Response {
  if (userKey(user.id) === owner) return label === undefined ? {} : { label };
  deps.audit?.({ event: "refusal", kind: "file", outcome: "forbidden" }, { principal: { remote: true, user } });
  const body = html`<p>Only the person who asked their assistant for this link can use it.</p>
    ${label !== undefined && html`<p class="muted">You are signed in as ${label}. <a href="?switch-account">Use another account</a></p>`}`;
  return page({ title: "This link is for someone else", body, site: siteOf(catalog), status: 403 });
}

function hasApiKeys({ catalog }: Runtime): boolean {
  return keyTest in Object(catalog.app.config.authenticate);
}

/** A browser can send an API key only through its own prompt for a password, so that is read as a bearer token. */
function withKeyAsToken(runtime: Runtime, request: RequestHead): RequestHead {
  const encoded = /^Basic +(\S+)$/i.exec(request.header("authorization") ?? "")?.[1];
  if (encoded === undefined || !isValid(encoded) || !hasApiKeys(runtime)) return request;
  const [name, ...password] = decode(encoded).split(":");
  const token = `Bearer ${password.join(":") || name}`;
  return {
    address: request.address,
    header: (header) => (header === "authorization" ? token : request.header(header)),
    withoutBody: () => request.withoutBody(),
  };
}

function refuse(runtime: Runtime, refusal: Refusal, isBrowser: boolean): Response {
  const { status, message } = refusal;
  const site = siteOf(runtime.catalog);
  const asksForKey = status === 401 && isBrowser && hasApiKeys(runtime);
  const challenge = asksForKey
    ? 'Basic realm="Your API key, as the password"'
    : challengeFor(refusal, runtime.users.authenticator?.resource);
  const headers = challenge === undefined ? undefined : { "www-authenticate": challenge };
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
  return notice({ title: "This link has expired", text, site: siteOf(catalog), status: 404 });
}

/** Returns the name that the pages show for the server. */
export function siteOf({ app, name }: Catalog): string {
  return app.config.title ?? name;
}
