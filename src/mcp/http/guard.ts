import { SetupError } from "../../core/errors.ts";
import { preview } from "../../core/json.ts";
import type { HttpRequest, HttpResponse } from "./message.ts";

export interface GuardOptions {
  readonly allowedOrigins?: readonly string[];
  readonly allowedHosts?: readonly string[];
}

export function isLoopback(hostname: string): boolean {
  return /^(localhost|(::ffff:)?127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(hostname);
}

/** Whether an entry of `allowedHosts`, which may have a port, names more than this machine. */
export function isPublicHost(host: string): boolean {
  return !isLoopback(host) && !isLoopback(hostnameOf(host));
}

/** Keeps web pages from using the server, whether directly or by pointing their own host name at it. */
export class Guard {
  readonly #origins: ReadonlySet<string>;
  readonly #hosts: ReadonlySet<string>;
  /** Nearly every request has the same Host. */
  #lastGoodHost: string | undefined;

  constructor({ allowedOrigins = [], allowedHosts = [] }: GuardOptions) {
    this.#origins = new Set(allowedOrigins.map(toOrigin));
    this.#hosts = new Set(allowedHosts.map(toHostname));
  }

  /** Says what is wrong with a foreign `Origin` or `Host`. For an origin that the app lists, sets the CORS headers. */
  check(request: HttpRequest, response: HttpResponse): string | undefined {
    const host = request.header("host") ?? "";
    if (host !== this.#lastGoodHost && (this.#hosts.size > 0 || request.loopbackOnly)) {
      const hostname = hostnameOf(host);
      if (!isLoopback(hostname) && !this.#hosts.has(hostname)) {
        return `The Host ${preview(host)} is not allowed. Add it to the app's allowedHosts.`;
      }
      this.#lastGoodHost = host;
    }

    const origin = request.header("origin");
    if (origin === undefined) return undefined;
    if (this.#origins.has(origin) || this.#origins.has("*")) {
      response.setHeader("access-control-allow-origin", origin);
      response.setHeader("access-control-allow-methods", "GET, POST, DELETE");
      response.setHeader("access-control-allow-headers", request.header("access-control-request-headers") ?? "*");
      response.setHeader("access-control-expose-headers", "mcp-session-id, www-authenticate, retry-after");
      response.setHeader("vary", "origin");
    } else if (!(URL.canParse(origin) && isLoopback(new URL(origin).hostname))) {
      // A loopback origin passes, but without CORS headers, so a page on another port still cannot call.
      return `The Origin ${preview(origin)} is not allowed. Add it to the app's allowedOrigins.`;
    }
    return undefined;
  }
}

function hostnameOf(host: string): string {
  return host.replace(/:\d*$/, "").toLowerCase();
}

function toHostname(host: string): string {
  if (/^[\w.:[\]-]+$/.test(host)) return hostnameOf(host);
  throw new SetupError(`allowedHosts takes host names, such as "mcp.example.com", not "${host}".`);
}

function toOrigin(origin: string): string {
  if (origin === "*") return origin;
  const url = URL.canParse(origin) ? new URL(origin) : undefined;
  if (url?.host) return `${url.protocol}//${url.host}`;
  throw new SetupError(`allowedOrigins takes origins, such as "https://app.example.com", not "${origin}".`);
}
