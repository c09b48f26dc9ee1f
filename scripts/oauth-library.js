// Cloudflare's OAuth library is written for workerd, and has no option for the functions that it takes from its host.
// The builds and the tests compile it with this plugin, which gives it those of library-host.ts instead.
import { join } from "node:path";

const HOST = join(import.meta.dirname, "../src/features/sign-in/library-host.ts");
const IMPORT = 'import { WorkerEntrypoint } from "cloudflare:workers";';

export const oauthLibraryHost = {
  name: "oauth-library-host",
  transform: {
    filter: { id: /node_modules[\\/]@cloudflare[\\/]workers-oauth-provider[\\/]/ },
    handler(code) {
      // Without the replacement, the library would fetch a client's URL with no guard.
      if (!code.includes(IMPORT)) throw new Error("The OAuth library has changed. Check what it takes from its host.");
      const names = "WorkerEntrypoint, Cloudflare, caches, console, fetch";
      return { code: code.replace(IMPORT, () => `import { ${names} } from ${JSON.stringify(HOST)};`), map: null };
    },
  },
};
