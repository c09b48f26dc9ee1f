import { onTestFinished, vi } from "vitest";
import { oidc, signIn } from "../../../src/features/sign-in/index.ts";
import { defineApp, tool } from "../../../src/index.ts";
import { createRuntime } from "../../../src/server/runtime.ts";
import { startServer } from "../../../src/server/server.ts";
import { emptyStore, listenFor } from "../../support/stores.ts";
import { OAuthClient } from "./client.ts";
import { startProvider } from "./provider.ts";

export const credentials = { clientId: "mcp", clientSecret: "the provider's secret" };
export const whoami = tool({ readOnly: true, execute: (_, { user }) => JSON.stringify(user) });

/**
 * Starts a provider, and two replicas behind one address that sends each request to the next. `provider` is a function
 * of the stand-in, and the other options are those of `signIn()`. `/mcp/page` is a page that shows its visitor.
 */
export async function startSite({
  kind = "sqlite",
  provider: choose,
  tools,
  wrap = (own) => own,
  ...options
}: any = {}) {
  const provider = await startProvider();
  const store = await emptyStore(kind);
  const replicas = [];
  let requests = 0;
  const origin = await listenFor(async (request, response) => {
    const { server, runtime } = replicas[requests++ % replicas.length];
    if (!request.url.startsWith("/mcp/page")) return server.handler(request, response);
    const visitor = await runtime.users.signIn.visitor(
      new Request(`http://inner${request.url}`, { headers: request.headers }),
    );
    const answer = visitor instanceof Response ? visitor : Response.json(visitor);
    response.writeHead(answer.status, [...answer.headers].flat()).end(await answer.text());
  });
  const url = `${origin}/mcp`;
  const logged = [];
  const log = (level, message) => level === "debug" || logged.push(`${level}: ${message}`);

  const stop = () => Promise.all(replicas.splice(0).map(({ server }) => server.close()));
  async function restart(changes = {}) {
    await stop();
    for (const _ of [1, 2]) {
      const upstream = choose?.(provider) ?? oidc({ issuer: provider.issuer, ...credentials });
      const authenticate = wrap(signIn({ provider: upstream, allow: () => true, ...options, ...changes }));
      const app = defineApp({ name: "shop", url, authenticate });
      const runtime = await createRuntime({ app, tools: { whoami, ...tools }, store, log });
      await runtime.store.open();
      replicas.push({ runtime, server: await startServer(runtime, {}) });
    }
  }
  onTestFinished(async () => {
    await stop();
  });
  await restart();

  const newClient = () => new OAuthClient(url, provider.origin);
  return {
    url,
    origin,
    store,
    provider,
    logged,
    restart,
    newClient,
    register: (metadata?) => newClient().register(metadata),
    replica: () => replicas[0].runtime,
  };
}

/** Moves the clock forward for the rest of the test. Time goes on passing. */
export function skip(milliseconds) {
  const now = vi.isMockFunction(Date.now) ? (Date.now as any).getMockImplementation() : Date.now;
  const clock = vi.spyOn(Date, "now").mockImplementation(() => now() + milliseconds);
  onTestFinished(() => clock.mockRestore());
}
