// Users' accounts at third parties. The rest of this folder is loaded when an account is first needed.
import { SetupError } from "../../core/errors.ts";
import type { Extension } from "../../mcp/extension.ts";
import { webRoute } from "../../mcp/http/web-route.ts";
import type { Runtime } from "../../runtime/runtime.ts";

export function createAccountsExtension(runtime: Runtime): Extension {
  return {
    account: async (run, name, options) =>
      (await import("./access-token.ts")).getAccessToken(runtime, run, name, options),
    routes: [
      webRoute({
        methods: ["GET", "POST"],
        path: /\/accounts\/[\w-]+$/,
        handle: async (request) => (await import("./pages.ts")).servePage(runtime, request),
      }),
    ],
    async start() {
      const { app, apps } = runtime.catalog;
      if ([...apps].some((other) => other !== app && other.config.accounts))
        throw new SetupError('Only the first app of a server can have "accounts". Serve that one first, or alone.');
      if (!app.config.accounts) return;
      if (!runtime.users.signIn)
        throw new SetupError('"accounts" needs signIn() as the app\'s "authenticate", to know who connects one.');
      const { Connections } = await import("./connections.ts");
      await new Connections(runtime).check();
    },
  };
}
