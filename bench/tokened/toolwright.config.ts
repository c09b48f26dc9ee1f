import { defineApp } from "toolwright";
import { oauth } from "toolwright/server";

export default defineApp({
  url: "https://mcp.example.com/mcp",
  authenticate: oauth({
    issuer: "https://login.example.com",
    jwksUri: process.env.JWKS_URI,
    remember: process.env.VERIFY_EACH ? 0 : undefined,
  }),
  sources: ["../project"],
});
