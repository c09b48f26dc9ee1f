import { defineApp } from "toolwright";
import { oidc, signIn } from "toolwright/server";

export default defineApp({
  url: "https://mcp.example.com/mcp",
  authenticate: signIn({
    provider: oidc({ issuer: process.env.ISSUER!, clientId: "mcp", clientSecret: "only for the benchmark" }),
    allow: () => true,
  }),
  sources: ["../project"],
});
