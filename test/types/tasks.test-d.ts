import { defineApp, tool, z } from "toolwright";
import { expectTypeOf } from "vitest";

interface Row {
  id: number;
  note?: string;
  tags: readonly string[];
  parent: Row | null;
}
declare const rows: () => Promise<Row[]>;

tool({
  task: true,
  async execute(_, { step, sleep }) {
    expectTypeOf(await step("a", rows)).toEqualTypeOf<Row[]>();
    expectTypeOf(await step("b", () => ({ ok: true }))).toEqualTypeOf<{ ok: boolean }>();
    expectTypeOf(await step("c", async ({ idempotencyKey }) => idempotencyKey)).toEqualTypeOf<string>();
    expectTypeOf(await step("d", async () => {})).toEqualTypeOf<void>();
    expectTypeOf(await step("e", () => rows().then((all) => all.at(0)))).toEqualTypeOf<Row | undefined>();
    await step("f", () => {});
    await step("g", (): Promise<unknown> => rows());
    // @ts-expect-error: a Date is not JSON
    await step("h", () => new Date());
    // @ts-expect-error: nor is one deep inside
    await step("i", async () => ({ rows: [{ seen: new Date() }] }));
    // @ts-expect-error: nor a Map
    await step("j", async () => new Map<string, number>());
    // @ts-expect-error: nor a bigint
    await step("k", () => 1n);
    // @ts-expect-error: nor a function
    await step("l", () => ({ run() {} }));
    await Promise.all([sleep("m", 5), sleep("n", "3d"), sleep("o", "1.5 hours")]);
    // @ts-expect-error: that is no duration
    await sleep("p", "soon");
  },
});

tool({
  args: { days: z.int() },
  task: { prepare: async ({ days }, { input }) => ({ days, ...(await input("who", "Who?", { name: z.string() })) }) },
  execute: (_, { prepared }) => expectTypeOf(prepared).toEqualTypeOf<{ days: number; name: string }>(),
});
// @ts-expect-error: what is prepared is stored as JSON
tool({ task: { prepare: () => new Date() }, execute() {} });

const authenticate = () => ({ id: "ada", admin: true });
const forgetful = defineApp({ authenticate });
forgetful.tool({ auth: true, execute: (_, { user }) => user.admin });
forgetful.tool({
  task: { prepare: (_, { user }) => user.admin },
  allow: (user) => user.admin,
  execute: (_, { user }) => expectTypeOf(user).toEqualTypeOf<{ id: string }>(),
});

const loading = defineApp({
  services: () => ({ admins: ["ada"] }),
  authenticate,
  loadUser: (id, { admins }) => ({ id, admin: admins.includes(id) }),
});
loading.tool({
  task: true,
  execute: (_, { user }) => expectTypeOf(user).toEqualTypeOf<{ id: string; admin: boolean } | undefined>(),
});
// @ts-expect-error: that is not this app's kind of user
defineApp({ authenticate, loadUser: (id) => ({ id }) });

tool({ task: true, execute: (_, { taskId }) => expectTypeOf(taskId).toEqualTypeOf<string>() });
tool({ task: { retries: 1 }, execute: (_, { taskId }) => expectTypeOf(taskId).toEqualTypeOf<string>() });
tool({ task: { prepare: (args) => args }, execute: (_, { taskId }) => expectTypeOf(taskId).toEqualTypeOf<string>() });
tool({ task: false, execute: (_, { taskId }) => expectTypeOf(taskId).toEqualTypeOf<string | undefined>() });
tool({ execute: (_, { taskId }) => expectTypeOf(taskId).toEqualTypeOf<string | undefined>() });
tool({ execute: (_, { step }) => step("a", () => 1, { timeout: "5s" }) });

forgetful.tool({
  task: true,
  use: ({ ctx }) => expectTypeOf(ctx.user).toEqualTypeOf<{ id: string } | undefined>(),
  execute() {},
});
forgetful.tool({ use: ({ ctx }) => expectTypeOf(ctx.user!.admin).toEqualTypeOf<boolean>(), execute() {} });
loading.tool({ task: true, use: ({ ctx }) => expectTypeOf(ctx.user!.admin).toEqualTypeOf<boolean>(), execute() {} });
defineApp({ authenticate, use: ({ ctx }) => expectTypeOf(ctx.user!.admin).toEqualTypeOf<boolean | undefined>() });
defineApp({
  authenticate,
  loadUser: (id) => ({ id, admin: false }),
  use: ({ ctx }) => expectTypeOf(ctx.user!.admin).toEqualTypeOf<boolean>(),
});
