import { defineApp } from "toolwright";
import { oidc, signIn } from "toolwright/server";

export default defineApp({
  name: "shop",
  title: "Example Shop",
  url: process.env.PUBLIC_URL,
  authenticate: signIn({
    provider: oidc({ issuer: process.env.ISSUER, clientId: "mcp", clientSecret: "secret", title: "Example ID" }),
    allow: (user) => user.email?.endsWith("@example.com"),
  }),
});
