import { defineApp } from "toolwright";
import { oidc, signIn } from "toolwright/server";

const provider = { issuer: process.env.ISSUER!, clientId: "mcp", clientSecret: "only for the benchmark" };

export default defineApp({
  url: "https://mcp.example.com/mcp",
  authenticate: signIn({ provider: oidc(provider), allow: () => true }),
  accounts: { docs: oidc(provider) },
});
