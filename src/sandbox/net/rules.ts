// The rules for which URLs, addresses and redirects a script or a download may reach.
import { isIP, isIPv6 } from "node:net";
import ipaddr from "ipaddr.js";
import { SetupError } from "../../core/errors.ts";

/** A rule forbids the request. Trying again would not help. */
export class BlockedError extends Error {
  override name = "Refused";
}

/** One request of a chain of redirects. */
export interface Hop {
  readonly url: URL;
  readonly method: string;
  /** The headers, by lower-case name. */
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string | Uint8Array | undefined;
}

const redirects = new Set([301, 302, 303, 307, 308]);
/** The headers that are kept on a redirect to another origin. Any other may be a credential. */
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

/** Throws if any address of a name is private. The error omits the address, since a script can read it. */
export function checkAddresses(name: string, addresses: readonly string[]): void {
  if (addresses.every(isPublicAddress)) return;
  throw new BlockedError(`Blocked: ${name} has a private or reserved address. To allow it, pass --allow-host ${name}`);
}

/** Returns the request that a reply redirects to, if it does. */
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
  return new BlockedError(`Blocked: ${reason}. To allow it, pass --allow-host ${hostOf(url)}`);
}

/** Returns a URL's host as HOST:PORT, which is how one is allowed. */
export function hostOf(url: URL): string {
  return `${url.hostname}:${portOf(url)}`;
}

/** Whether a path has a ".." segment, even an escaped one. Many servers decode a slash before they resolve the path. */
export function hasParentSegment(path: string): boolean {
  return path.split(/\/|%2f|%5c/i).some((segment) => /^(\.|%2e){2}$/i.test(segment));
}

/** Tests whether a URL's host is one of `hosts`, each written HOST or HOST:PORT. Names are not resolved for this. */
export function hostMatcher(hosts: readonly string[]): (url: URL) => boolean {
  const allowed = hosts.map(parseHost);
  return (url) => allowed.some(({ name, port }) => name === url.hostname && (port ?? portOf(url)) === portOf(url));
}

function portOf({ port, protocol }: URL): number {
  return Number(port || (protocol === "https:" ? 443 : 80));
}

function parseHost(given: string): { name: string; port: number | undefined } {
  const [, host, port] = /^(\[[^\]]+\]|[^\s:/\\@?#*,]+)(?::(\d+))?$/.exec(isIPv6(given) ? `[${given}]` : given) ?? [];
  if (host === undefined || !URL.canParse(`http://${host}:${port ?? 80}`)) {
    throw new SetupError(`"${given}" is not a host to allow. Write HOST or HOST:PORT, as in localhost:8080.`);
  }
  return { name: new URL(`http://${host}`).hostname, port: port === undefined ? undefined : Number(port) };
}

const globalUnicast = ipaddr.IPv6.parseCIDR("2000::/3");
const nat64 = ipaddr.IPv6.parseCIDR("64:ff9b::/96");
/** This address looks public, but on Azure it is the virtual machine's own host. */
const AZURE_HOST = "168.63.129.16";

/** Whether an IP address is one of the public internet. Anything unknown is not. */
export function isPublicAddress(text: string): boolean {
  if (!ipaddr.isValid(text)) return false;
  const address = ipaddr.process(text);
  if (address instanceof ipaddr.IPv4) return address.range() === "unicast" && address.toString() !== AZURE_HOST;
  // A network with only IPv6 reaches all of IPv4 through this prefix.
  if (address.match(nat64)) return isPublicAddress(address.toByteArray().slice(12).join("."));
  return address.range() === "unicast" && address.match(globalUnicast);
}
