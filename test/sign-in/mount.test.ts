import express from "express";
import { expect, onTestFinished, test } from "vitest";
import { defineApp } from "../../src/index.ts";
import { createServer, oidc, signIn } from "../../src/server/index.ts";
import { listenFor } from "../support/stores.ts";
import { OAuthClient } from "./support/client.ts";
import { startProvider } from "./support/provider.ts";
import { credentials, whoami } from "./support/site.ts";

/** Each case has the public path, the issuer's path, and a way to put the server into an Express app. */
const mounts: [string, string, string, (site, handler) => void][] = [
  [
    "behind body parsers",
    "/mcp",
    "",
    (site, handler) => site.use(express.json(), express.urlencoded()).use(["/mcp", "/.well-known"], handler),
  ],
  ["at the root", "", "", (site, handler) => site.use(handler)],
  [
    "behind a proxy that takes a prefix off",
    "/billing/mcp",
    "/billing",
    (site, handler) =>
      site.use((request, response) => {
        request.originalUrl = request.url.replace(/^\/billing/, "");
        request.headers.host = "inner:8080";
        handler(request, response);
      }),
  ],
];

test.each(mounts)("a client signs in to a server that is mounted %s", async (_, path, issuerPath, mount) => {
  const site = express();
  const [origin, upstream] = [await listenFor(site), await startProvider()];
  const authenticate = signIn({ provider: oidc({ issuer: upstream.issuer, ...credentials }), allow: () => true });
  const app = defineApp({ url: `${origin}${path}/`, authenticate, allowedHosts: ["inner"] });
  const server = await createServer({ app, tools: { whoami }, store: ":memory:", log() {} });
  onTestFinished(server.close);
  mount(site, server.handler);

  const metadata: any = await (await fetch(`${origin}/.well-known/oauth-authorization-server${issuerPath}`)).json();
  expect(metadata).toMatchObject({ issuer: origin + issuerPath, token_endpoint: `${origin}${path}/oauth/token` });
  const client = await new OAuthClient(origin + path, upstream.origin).register();
  expect((await client.call(await client.refresh(await client.signIn()))).user.name).toBe("Ada");

  client.browser.cookies.clear();
  const page = `${origin}${path}/approve/unknown`;
  expect(await client.browser.open(page)).toMatchObject({ url: page, status: 404 });
  expect(upstream.authorizations).toHaveLength(2);
});
