// A hosted server that keeps the expenses of several companies. README.md says how to run it.
import { defineApp } from "toolwright";
import { anyOf, apiKeys, oidc, signIn } from "toolwright/server";
import { openExpenses } from "./expenses.ts";
import { setting } from "./settings.ts";

/** A company is known by the domain of its people's addresses. The provider has verified each address. */
const companies = setting("COMPANIES").split(",");
const companyOf = (email = ""): string | undefined => companies.find((domain) => email.endsWith(`@${domain}`));

const people = signIn({
  provider: oidc({
    issuer: setting("LOGIN_ISSUER"),
    clientId: setting("LOGIN_CLIENT_ID"),
    clientSecret: setting("LOGIN_CLIENT_SECRET"),
  }),
  allow: ({ email }) => companyOf(email) !== undefined,
  user: ({ id, email, scopes }) => ({ id, scopes, company: companyOf(email)! }),
});

/** The bank's key has no scopes, so it can call no tool. */
const BANK = { id: "key:bank", scopes: [], company: "" };
const peopleAndBank = anyOf(people, apiKeys([{ key: process.env.BANK_WEBHOOK_KEY, user: BANK }]));

export default defineApp({
  name: "expenses",
  title: "Expenses",
  version: "1.0.0",
  url: setting("PUBLIC_URL"),
  store: setting("DATABASE_URL"),
  trustProxy: true,
  services: async () => ({ expenses: await openExpenses(setting("DATABASE_URL")) }),
  shutdown: ({ expenses }) => expenses.close(),
  authenticate: peopleAndBank,
  accounts: {
    bank: oidc({
      title: "Example Bank",
      issuer: setting("BANK_ISSUER"),
      clientId: setting("BANK_CLIENT_ID"),
      clientSecret: setting("BANK_CLIENT_SECRET"),
    }),
  },
  routes: {
    "POST /hooks/settled/:id": async (_request, { authenticate, params, services }) => {
      if ((await authenticate()).id !== BANK.id) return new Response(null, { status: 403 });
      return new Response(null, { status: (await services.expenses.settle(params.id!)) ? 204 : 404 });
    },
  },
});
