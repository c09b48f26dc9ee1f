import { defineApp, z } from "toolwright";
import { anyOf, apiKeys, oauth } from "toolwright/server";

const issuer = "https://login.example.com";
const services = () => ({ teams: new Map<string, string>() });
const keys = apiKeys([{ key: "", user: { id: "ci", admin: true } }]);

const app = defineApp({
  services,
  authenticate: anyOf(oauth({ issuer }), keys),
  routes: {
    "GET /me": async (_, context) => {
      const user = await context.authenticate();
      return Response.json(context.services.teams.get(String(user.id)));
    },
  },
});

app.tool({
  args: { order: z.string() },
  scopes: ["orders"],
  consent: { message: ({ order }, context) => `${context.services.teams.get(context.user.id)}: ${order.trim()}?` },
  execute: (_, { user }) => ("admin" in user ? user.admin : user.claims["iss"]),
});

// An authenticator that needs services fits only an app that has them.
const byTeam = (_: Request, { teams }: ReturnType<typeof services>) => ({ id: "team", team: teams.get("a") });
defineApp({ services, authenticate: anyOf(keys, byTeam) });
// @ts-expect-error: the services are other ones
defineApp({ services: () => ({ other: 1 }), authenticate: anyOf(keys, byTeam) });
// @ts-expect-error: a string is no authenticator
anyOf(keys, "a key");
