import type { Principal } from "../../access/principal.ts";
import { ToolError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import type { Runtime } from "../../runtime/runtime.ts";

/** The end of a file's address, whether that is a link or a path. It captures the id. */
export const DOWNLOAD_PATH: RegExp = /\/files\/([\da-f]{32}|[\da-f]{12})\/[^/]+$/;
/** The end of an upload page's address. It captures the id. */
export const UPLOAD_PATH: RegExp = /\/uploads\/([\da-f]{32})$/;

/** Returns the id in a request's URL, which has matched `pattern`. */
export function idIn(url: string, pattern: RegExp): string {
  return pattern.exec(url.replace(/\/?(\?.*)?$/s, ""))![1]!;
}

/** Returns the address at which a caller's browser reaches the endpoint, if that is known. */
export function endpointOf({ catalog, users }: Runtime, { loopbackUrl }: Principal): string | undefined {
  const resource = getOwn(users.authenticator?.resource?.metadata, "resource") as string | undefined;
  return catalog.app.config.url ?? resource ?? loopbackUrl;
}

/** A request's `Host` is no substitute for the setting, since a proxy may have changed the name, the path or the scheme. */
export function noEndpoint(): ToolError {
  return new ToolError(
    'This server cannot make links for files, because it does not know its public address. Its operator has to set "url" on the app.',
  );
}
