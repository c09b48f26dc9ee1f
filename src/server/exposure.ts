import type { AppDefinition } from "../core/app.ts";
import { SetupError } from "../core/errors.ts";
import { isLoopback } from "../mcp/http/guard.ts";

interface Address {
  readonly host?: string | undefined;
  readonly allowAnonymous?: boolean | undefined;
}

/** Throws if an app with these settings must not be served over HTTP at that address. */
export function checkExposure({ authenticate, auth }: AppDefinition, { host, allowAnonymous }: Address): void {
  if (authenticate) return;
  if (host !== undefined && !isLoopback(host) && !allowAnonymous) {
    const fix = 'Give the app an "authenticate", or pass --allow-anonymous (allowAnonymous in code).';
    throw new SetupError(`On ${host || "every address"} anyone on the network could call every tool. ${fix}`);
  }
  if (auth)
    throw new SetupError('The app needs a user for everything, but has no "authenticate" to know one over HTTP.');
}

/** A warning, if strangers are likely to reach it and nothing says that they are welcome. `names` are its allowed hosts. */
export function exposureWarning(
  { authenticate, auth }: AppDefinition,
  { host, allowAnonymous }: Address,
  names: readonly string[],
): string | undefined {
  if (allowAnonymous || (auth ?? authenticate?.required) !== undefined) return undefined;
  const isPublic = [host ?? [], names].flat().some((name) => !isLoopback(name));
  if (!isPublic) return undefined;
  const fix = authenticate ? 'Set "auth" on the app: true' : 'Give the app an "authenticate" and set "auth": true';
  return `Callers without credentials can use everything that has no "auth" or "allow". ${fix} refuses them, and false keeps them.`;
}
