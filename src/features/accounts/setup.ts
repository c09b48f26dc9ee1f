import { builtInCheck } from "../../access/credentials.ts";
import type { Catalog } from "../../runtime/catalog/catalog.ts";

/** Returns why a server's `accounts` cannot work, if they cannot. */
export function accountsProblem({ app, apps }: Catalog): string | undefined {
  if ([...apps].some((other) => other !== app && other.config.accounts))
    return 'Only the first app of a server can have "accounts". Serve that one first, or alone.';
  // Of the authenticators, only signIn() needs a store.
  if (app.config.accounts && !builtInCheck(app.config.authenticate)?.needsStore)
    return '"accounts" needs signIn() as the app\'s "authenticate", to know who connects one.';
  return undefined;
}
