import { oidc, signIn } from "../../src/features/sign-in/index.ts";
import { tool, z } from "../../src/index.ts";
import { anyOf, apiKeys } from "../../src/server/index.ts";
import { OAuthClient } from "../sign-in/support/client.ts";
import { startProvider } from "../sign-in/support/provider.ts";
import { stubEnv } from "../support/server.ts";
import { bearer, hosted } from "./support.ts";

export const KEY = "a-key-of-16-characters";

const tools = {
  refund: tool({
    args: { order: z.string(), note: z.string().optional(), items: z.array(z.string()).optional() },
    consent: { message: ({ order }) => `Refund ${order}?` },
    execute: () => "Refunded.",
  }),
  export: tool({ scopes: ["orders:export"], execute: () => "Exported." }),
};

/** A server with sign-in for people and a key for a machine, at which Ada has signed in. */
export async function signedInShop(host) {
  stubEnv({ TOOLWRIGHT_SECRET: "0123456789abcdef0123456789abcdef0123456789abcdef" });
  const provider = await startProvider();
  const people = signIn({
    provider: oidc({ issuer: provider.issuer, clientId: "mcp", clientSecret: "secret" }),
    allow: () => true,
    scopes: ["orders:read"],
    user: ({ email }) => ({ id: email }),
  });
  const authenticate = anyOf(people, apiKeys([{ key: KEY, user: { id: "key:ci", scopes: ["orders:export"] } }]));
  const shop = await hosted(host, { title: "Acme Shop", authenticate }, tools);
  const client = await new OAuthClient(shop.url, provider.origin).register();
  const token = (await client.signIn()).access_token;
  const call = async (args) => (await shop.post("refund", bearer(token), args)).text;
  const linkFor = async (args) => (await call(args)).split("\n").at(-1);
  return { ...shop, provider, client, token, call, linkFor, browser: client.browser };
}
