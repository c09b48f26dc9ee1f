import { builtInCheck } from "../access/credentials.ts";
import type { AppDefinition } from "../core/app.ts";
import { SetupError } from "../core/errors.ts";
import { isLoopback, isPublicHost } from "../mcp/http/guard.ts";

interface Exposure {
  readonly host?: string | undefined;
  /** The app's own, unless given. */
  readonly allowedHosts?: readonly string[] | undefined;
  readonly allowAnonymous?: boolean | undefined;
  /** The file and line of another framework's setting that demands a login. */
  readonly loginRequiredBy?: string | undefined;
}

/** Throws if an app with these settings must not listen for HTTP in that way. */
export function checkExposure(app: AppDefinition, exposure: Exposure): void {
  const { host, allowedHosts = app.allowedHosts, allowAnonymous } = exposure;
  const problem = builtInCheck(app.authenticate)?.setupProblem;
  if (problem) throw new SetupError(problem);
  if (app.authenticate) return;
  if (app.auth)
    throw new SetupError('The app needs a user for everything, but has no "authenticate" to know one over HTTP.');
  if (allowAnonymous) return;

  const fix = 'Give the app an "authenticate", or pass --allow-anonymous (allowAnonymous in code).';
  if (exposure.loginRequiredBy)
    throw new SetupError(
      `${exposure.loginRequiredBy}: "authentication" demands a login, but nothing checks one. ${fix}`,
    );
  if (host !== undefined && !isLoopback(host))
    throw new SetupError(`On ${host || "every address"} anyone on the network could call every tool. ${fix}`);
  const name = allowedHosts?.find(isPublicHost);
  if (name !== undefined && app.auth !== false)
    throw new SetupError(`allowedHosts has ${name}, so anyone who can reach that name could call every tool. ${fix}`);
}
