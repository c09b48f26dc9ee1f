import type { Authenticator } from "../core/access.ts";

/** Reads a header by its name in lower case. */
export type ReadHeader = (name: string) => string | undefined;

/** What is known of an HTTP request before its body is read. */
export interface RequestHead {
  /** The sender's network address, where the host app tells it. */
  readonly address: string | undefined;
  header: ReadHeader;
  /** As a web-standard request. Making one costs half as much as the rest of a call. */
  withoutBody(): Request;
}

type ByHeaders<Services, Who> = (header: ReadHeader, services: Services) => ReturnType<Authenticator<Services, Who>>;

/** A registry symbol, since the config may have imported another copy of the package. */
const BY_HEADERS = Symbol.for("toolwright.byHeaders");

/** An authenticator that needs only headers, and that turns anonymous callers away. */
export function byHeaders<Services, Who>(identify: ByHeaders<Services, Who>): Authenticator<Services, Who> {
  const authenticator: Authenticator<Services, Who> = (request, services) =>
    identify((name) => request.headers.get(name) ?? undefined, services);
  return Object.assign(authenticator, { required: true, [BY_HEADERS]: identify });
}

/** Gives the function that asks `authenticator` who sent a request. Throws if that needs a `Request`, and none can be made. */
export function prepareCheck(authenticator: Authenticator, head: RequestHead): (services: unknown) => unknown {
  const identify = (authenticator as { [BY_HEADERS]?: ByHeaders<unknown, unknown> })[BY_HEADERS];
  if (identify) return (services) => identify((name) => head.header(name), services);
  const request = head.withoutBody();
  return (services) => authenticator(request, services);
}

export function bearerToken(header: ReadHeader): string | undefined {
  return /^Bearer +(\S+)$/i.exec(header("authorization") ?? "")?.[1];
}
