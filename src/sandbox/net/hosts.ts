import { isIPv6 } from "node:net";
import { SetupError } from "../../core/errors.ts";

/** Tests whether a URL's host is one of `hosts`, each written HOST or HOST:PORT. Names are not resolved for this. */
export function hostMatcher(hosts: readonly string[]): (url: URL) => boolean {
  const allowed = hosts.map(parseHost);
  return (url) => allowed.some(({ name, port }) => name === url.hostname && (port ?? portOf(url)) === portOf(url));
}

export function portOf({ port, protocol }: URL): number {
  return Number(port || (protocol === "https:" ? 443 : 80));
}

function parseHost(given: string): { name: string; port: number | undefined } {
  const [, host, port] = /^(\[[^\]]+\]|[^\s:/\\@?#*,]+)(?::(\d+))?$/.exec(isIPv6(given) ? `[${given}]` : given) ?? [];
  if (host === undefined || !URL.canParse(`http://${host}:${port ?? 80}`)) {
    throw new SetupError(`"${given}" is not a host to allow. Write HOST or HOST:PORT, as in localhost:8080.`);
  }
  return { name: new URL(`http://${host}`).hostname, port: port === undefined ? undefined : Number(port) };
}
