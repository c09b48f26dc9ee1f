// stored.json has the records of an invented user's sign-in, as store format 3 and version 1.3.0 of the OAuth library
// wrote them. It stands for grants that users have, so it is never made again.
import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { listGrants } from "../../src/features/sign-in/grants.ts";
import { oidc, signIn } from "../../src/features/sign-in/index.ts";
import { defineApp } from "../../src/index.ts";
import { createRuntime } from "../../src/server/runtime.ts";
import { startServer } from "../../src/server/server.ts";
import { Records } from "../../src/store/records.ts";
import { listenFor } from "../support/stores.ts";
import { OAuthClient } from "./support/client.ts";
import { skip, whoami } from "./support/site.ts";

const stored = JSON.parse(readFileSync(new URL("stored.json", import.meta.url), "utf8"));

test("a stored grant goes on: it is listed, its tokens work, and its used token still revokes it", async () => {
  skip(stored.madeAt + 600_000 - Date.now());
  const authenticate = signIn({
    provider: oidc({ issuer: "https://login.invalid", clientId: "mcp" }),
    allow: () => true,
  });
  const app = defineApp({ url: "https://shop.invalid/mcp", authenticate });
  const runtime = await createRuntime({ app, tools: { whoami }, store: ":memory:", log() {} });
  const server = await startServer(runtime, {});
  onTestFinished(server.close);
  for (const { kind, ...record } of stored.rows) await new Records(runtime.store, kind).put(record);
  const origin = await listenFor(server.handler);
  const client = Object.assign(new OAuthClient(`${origin}/mcp`, origin), { id: stored.client });

  expect(await listGrants(runtime.store)).toMatchObject([{ user: "ada", client: "Notes", scopes: ["orders:read"] }]);
  expect((await client.call({ access_token: stored.access })).user.email).toBe("ada@example.com");
  const next = await client.refresh({ refresh_token: stored.refresh });
  expect((await client.call(next)).status).toBe(200);
  expect((await client.refresh({ refresh_token: stored.used })).error).toBe("invalid_grant");
  expect((await client.call(next)).status).toBe(401);
});
