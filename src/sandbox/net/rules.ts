// The guard's rules, as pure functions.
import { isIP } from "node:net";
import { isPublicAddress } from "./addresses.ts";
import { portOf } from "./hosts.ts";

/** A rule forbids the request. Trying again would not help. */
export class BlockedError extends Error {
  override name = "Refused";
}

/** One request of a chain of redirects. */
export interface Hop {
  readonly url: URL;
  readonly method: string;
  /** By lower-case name. */
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string | undefined;
}

const redirects = new Set([301, 302, 303, 307, 308]);
/** Any other header may be a credential. */
const harmless = new Set(["accept", "accept-language", "cache-control", "content-type", "range", "user-agent"]);

/** Throws if the URL may not be asked for. The addresses of a name are judged later, by `checkAddresses`. */
export function checkUrl(url: URL, { isAllowedHost = false, allowHttp = false } = {}): void {
  if (!/^https?:$/.test(url.protocol))
    throw new BlockedError(`Blocked: only https URLs are fetched, not ${url.protocol}`);
  if (url.username || url.password) throw new BlockedError("Blocked: a URL may not hold credentials. Use a header.");
  if (isAllowedHost) return;
  const host = url.hostname.replace(/^\[|\]$/g, "");
  if (isIP(host) && !isPublicAddress(host)) throw needsOptIn(`${url.hostname} is a private or reserved address`, url);
  if (url.protocol === "http:" && !allowHttp) throw needsOptIn(`${url.origin} is plain http, not https`, url);
}

/** One private address is enough to refuse a name. The address is not told, as a script would learn it. */
export function checkAddresses(name: string, addresses: readonly string[]): void {
  if (addresses.every(isPublicAddress)) return;
  throw new BlockedError(`Blocked: ${name} has a private or reserved address. To allow it, pass --allow-host ${name}`);
}

/** The request that a reply redirects to, if it does. */
export function nextHop(hop: Hop, status: number, location: string | null): Hop | undefined {
  if (!redirects.has(status) || location === null) return undefined;
  if (!URL.canParse(location, hop.url.href)) throw new BlockedError(`${hop.url.origin} redirects to an invalid URL.`);
  const url = new URL(location, hop.url);
  if (hop.url.protocol === "https:" && url.protocol === "http:")
    throw new BlockedError(`Blocked: ${hop.url.origin} redirects from https to plain http.`);

  const becomesGet = status === 303 ? hop.method !== "HEAD" : status < 303 && hop.method === "POST";
  const isKept = (name: string): boolean =>
    (url.origin === hop.url.origin || harmless.has(name)) && !(becomesGet && name.startsWith("content-"));
  const headers = Object.fromEntries(Object.entries(hop.headers).filter(([name]) => isKept(name)));
  return becomesGet ? { url, method: "GET", headers } : { ...hop, url, headers };
}

function needsOptIn(reason: string, url: URL): BlockedError {
  return new BlockedError(`Blocked: ${reason}. To allow it, pass --allow-host ${url.hostname}:${portOf(url)}`);
}
