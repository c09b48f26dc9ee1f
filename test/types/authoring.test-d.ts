import { toStandardJsonSchema } from "@valibot/to-json-schema";
import { defineApp, prompt, resource, tool, z, type Middleware } from "toolwright";
import { apiKeys, createServer, oauth } from "toolwright/server";
import * as v from "valibot";
import { expectTypeOf } from "vitest";

tool({
  args: {
    a: z.number(),
    b: z.string().optional(),
    c: z.int().default(1),
    d: z.string().transform((text) => text.length),
  },
  execute: (args) => expectTypeOf(args).toEqualTypeOf<{ a: number; b?: string | undefined; c: number; d: number }>(),
});
tool({ args: z.object({ a: z.number() }), execute: ({ a }) => expectTypeOf(a).toEqualTypeOf<number>() });
tool({
  args: toStandardJsonSchema(v.object({ a: v.string() })),
  execute: ({ a }) => expectTypeOf(a).toEqualTypeOf<string>(),
});
tool({
  inputSchema: { type: "object" },
  execute: (args) => expectTypeOf(args).toEqualTypeOf<Record<string, unknown>>(),
});
// @ts-expect-error: there is no such argument
tool({ args: { a: z.number() }, execute: ({ b }) => b });
// @ts-expect-error: there are no arguments
tool({ execute: ({ a }) => a });
// @ts-expect-error: there is no such field
tool({ readonly: true, execute() {} });

tool({
  output: { n: z.int(), unit: z.enum(["m", "km"]), note: z.string().default("") },
  execute: async () => ({ n: 1, unit: "m" }),
});
tool({ output: z.array(z.string()), execute: () => ["a"] });
// @ts-expect-error: the output has the wrong type
tool({ output: { n: z.int() }, execute: () => ({ n: "1" }) });
// @ts-expect-error: the output is incomplete
tool({ output: { n: z.int() }, execute: async () => ({}) });
// @ts-expect-error: the output is text
tool({ output: { n: z.int() }, execute: () => "1" });

tool({
  async execute(_, { input }) {
    expectTypeOf(await input("k", "?", { ok: z.boolean() })).toEqualTypeOf<{ ok: boolean }>();
    expectTypeOf(await input("k", "?", { type: "object", properties: {} })).toEqualTypeOf<Record<string, unknown>>();
  },
});

const timing: Middleware = (_call, next) => next();
const shop = defineApp({
  services: async () => ({ db: { count: () => 1 } }),
  shutdown: ({ db }) => db.count(),
  use: [timing, ({ ctx }, next) => (ctx.services.db.count() > 0 ? next() : "empty")],
});
const mail = defineApp({ services: () => ({ smtp: "host" }) });

const count = shop.tool({
  args: { n: z.int() },
  use: [timing, ({ args }, next) => (args.n > 0 ? next() : "none")],
  execute: (_, { services }) => expectTypeOf(services.db.count()).toEqualTypeOf<number>(),
});
const send = mail.tool({ execute: (_, { services }) => expectTypeOf(services).toEqualTypeOf<{ smtp: string }>() });
// @ts-expect-error: that is the other app's service
mail.tool({ execute: (_, { services }) => services.db });
// @ts-expect-error: a plain tool knows of no services
tool({ execute: (_, { services }) => services.db });

shop.prompt({
  args: { n: z.int() },
  complete: { n: (_, { services }) => [`${services.db.count()}`] },
  execute: ({ n }) => n.toFixed(),
});
// @ts-expect-error: there is no such argument to complete
prompt({ args: { n: z.int() }, complete: { m: [] }, execute: () => "" });
// @ts-expect-error: a prompt is not data
prompt({ execute: () => ({ n: 1 }) });

resource({
  uri: "x://{id}/{+path}{?q,limit}",
  execute: ({ id, path, q, limit }) =>
    expectTypeOf([id, path, q, limit] as const).toEqualTypeOf<
      readonly [string, string, string | undefined, string | undefined]
    >(),
});
// @ts-expect-error: there is no such variable
resource({ uri: "x://{id}", execute: ({ name }) => name });

await createServer({ app: shop, tools: { count, send } });
// @ts-expect-error: a prompt is not a tool
await createServer({ tools: [prompt({ execute: () => "" })] });

const report = {
  rows: z.array(z.object({ state: z.enum(["on", "off"]), tags: z.array(z.string()) })),
  ok: z.literal(true),
};
tool({ output: report, execute: () => ({ rows: [{ state: "on", tags: [] }], ok: true }) });
tool({
  output: report,
  args: { tag: z.string() },
  execute: async ({ tag }) => ({ rows: [{ state: "on", tags: [tag] }], ok: true }),
});
// @ts-expect-error: the output has a value that the enum lacks
tool({ output: report, execute: () => ({ rows: [{ state: "dim", tags: [] }], ok: true }) });
tool({
  output: { at: z.date(), pair: z.tuple([z.string(), z.int()]), any: z.unknown() },
  execute: () => ({ at: new Date(), pair: ["a", 1], any: null }),
});
tool({ args: { n: z.int() }, execute: ({ n }) => (n > 0 ? "some" : n < 0 ? { n } : undefined) });
tool({
  output: report,
  async execute(_, { signal }) {
    if (signal.aborted) return { rows: [], ok: true };
    return { rows: [1, 2].map(() => ({ state: "on" as const, tags: ["a"] })), ok: true };
  },
});

type Member = { id: string; admin: boolean };
const club = defineApp({
  services: async () => ({ db: { userFor: async (_token: string | null): Promise<Member | undefined> => undefined } }),
  authenticate: (request, { db }) => db.userFor(request.headers.get("authorization")),
  profile: (user) => (user?.admin ? "all" : "few"),
  policies: { "*": { allow: (user) => user.admin } },
  use: ({ ctx }, next) => (ctx.user?.admin ? next() : "no"),
});
club.tool({ execute: (_, { user }) => expectTypeOf(user).toEqualTypeOf<Member | undefined>() });
club.tool({ auth: true, execute: (_, { user }) => expectTypeOf(user).toEqualTypeOf<Member>() });
club.tool({
  auth: Math.random() > 0.5,
  execute: (_, { user }) => expectTypeOf(user).toEqualTypeOf<Member | undefined>(),
});
club.tool({ args: { n: z.int() }, execute: ({ n }, { user }) => user.id + n.toFixed(), allow: (user) => user.admin });
club.prompt({ allow: (user) => user.admin, execute: (_, { user }) => user.id });
club.resource({ uri: "x://{id}", auth: true, execute: ({ id }, { user }) => id + user.id });
// @ts-expect-error: a member has no such field
club.tool({ allow: (user) => user.owner, execute() {} });
// @ts-expect-error: a user needs an id
defineApp({ authenticate: () => ({ name: "Ada" }) });

const closed = defineApp({
  auth: true,
  authenticate: apiKeys([{ key: process.env["KEY"], user: { id: "ci", team: "build" } }]),
});
closed.tool({ execute: (_, { user }) => expectTypeOf(user.team).toEqualTypeOf<string>() });
const federated = defineApp({ authenticate: oauth({ issuer: "https://a.example", resource: "https://b.example" }) });
federated.tool({ allow: (user) => user.scopes.includes("write"), execute() {} });
const mapped = defineApp({
  services: () => ({ find: (id: string) => ({ id, plan: "pro" }) }),
  authenticate: oauth({
    issuer: "https://a.example",
    resource: "https://b.example",
    user: ({ id }, { find }: { find: (id: string) => { id: string; plan: string } }) => find(id),
  }),
});
mapped.tool({ auth: true, execute: (_, { user }) => user.plan });
