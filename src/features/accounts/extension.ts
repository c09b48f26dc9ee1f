// Users' accounts at third parties. The rest of this folder is loaded when an account is first needed.
import { SetupError } from "../../core/errors.ts";
import type { Extension } from "../../mcp/extension.ts";
import { webRoute } from "../../mcp/http/web-route.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { accountsProblem } from "./setup.ts";

export function createAccountsExtension(runtime: Runtime): Extension {
  return {
    account: async (run, name, options) =>
      (await import("./access-token.ts")).getAccessToken(runtime, run, name, options),
    routes: [
      webRoute({
        methods: ["GET", "POST"],
        path: /\/accounts\/[\w-]+$/,
        handle: async (request, { address }) => (await import("./pages.ts")).servePage(runtime, request, address),
      }),
    ],
    async start() {
      const problem = accountsProblem(runtime.catalog);
      if (problem !== undefined) throw new SetupError(problem);
      if (!runtime.catalog.app.config.accounts) return;
      const { Connections } = await import("./connections.ts");
      await new Connections(runtime).reencrypt();
    },
  };
}
