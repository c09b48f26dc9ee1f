import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../support/process.ts";
import { run } from "./support.ts";

const toolFile = (fields) =>
  `import { tool, z } from "toolwright";\nexport default tool({ description: "Send", execute: () => "", ${fields} });`;

async function diff(before, after) {
  const cwd = folderWith({ "old/tools/send.ts": toolFile(before), "new/tools/send.ts": toolFile(after) });
  const { code, stdout } = await run(["diff", "old", "new", "--json"], { cwd });
  return { code, changes: JSON.parse(stdout).changes.map(({ verdict, path }) => `${verdict} ${path}`) };
}

test("weakened guards, hints and arguments fail, and the reverse passes", async () => {
  const strict = `readOnly: true, auth: true, scopes: ["mail"], consent: true, rateLimit: { calls: 1, per: "hour" }, args: { to: z.string() }`;
  const loose = `rateLimit: { calls: 1, per: "minute" }, args: { to: z.string().max(5) }`;
  const paths = ["input.to", "readOnlyHint", "auth", "scopes", "consent", "rateLimit"];
  expect(await diff(strict, loose)).toEqual({ code: 1, changes: paths.map((path) => `breaking ${path}`) });
  expect((await diff(loose, strict)).code).toBe(0);
});

test.each([
  ['consent: { always: true, message: "Send?" }', 'consent: { message: "Send?" }', ["breaking consent"]],
  ['consent: "always"', "consent: { always: true }", []],
  ['scopes: ["mail"]', 'scopes: ["mail:read"]', ["breaking scopes"]],
  ["viewOnly: true", "", ["breaking viewOnly"]],
  ["", "viewOnly: true", ["breaking viewOnly"]],
  ['view: { html: "<p>One" }', 'view: { html: "<p>Two" }', ["safe "]],
  ['view: { html: "<p>One" }', "", ["breaking "]],
  ['view: { html: "<p>" }', 'view: { html: "<p>", csp: { connectDomains: ["https://example.com"] } }', ["breaking "]],
  ['view: { html: "<p>" }', 'view: { html: "<p>", permissions: ["camera"] }', ["breaking "]],
  ['view: { html: "<p>", permissions: ["camera"] }', 'view: { html: "<p>" }', ["safe "]],
])("a tool with { %s } that becomes { %s } is %j", async (before, after, expected) => {
  expect((await diff(before, after)).changes).toEqual(expected);
});

const route = (key) => `routes: { "${key}": (_, { authenticate }) => authenticate().then(Response.json) }`;

test.each([
  ["", 'fileAccess: "link"', ["breaking fileAccess"]],
  ['fileAccess: "link"', "", ["safe fileAccess"]],
  ["profiles: { guests: {} }", 'profiles: { guests: { tools: ["send"] } }', ["undecided "]],
  ["", 'profiles: { staff: { tools: ["send"] } }', ["safe "]],
  ["", "trustProxy: true", ["undecided trustProxy"]],
  [route("GET /prices"), "", ["breaking GET /prices"]],
  ["", route("GET /prices"), ["safe GET /prices"]],
  [route("GET /orders/:id"), route("GET /orders/:order"), []],
])("an app with { %s } that becomes { %s } is %j", async (before, after, expected) => {
  const files = Object.entries({ old: before, new: after }).flatMap(([folder, fields]) => [
    [`${folder}/tools/send.ts`, toolFile("")],
    [
      `${folder}/toolwright.config.ts`,
      `import { defineApp } from "toolwright"; export default defineApp({ ${fields} });`,
    ],
  ]);
  const { stdout } = await run(["diff", "old", "new", "--json"], { cwd: folderWith(Object.fromEntries(files)) });
  expect(JSON.parse(stdout).changes.map(({ verdict, path }) => `${verdict} ${path}`)).toEqual(expected);
});

test("an allow with other code is undecided, and fails", async () => {
  expect(await diff("allow: (u) => u.admin", "allow: (u) => u.staff")).toEqual({
    code: 1,
    changes: ["undecided allow"],
  });
});

const guarded = {
  "tools/send.ts": `import { hasRole } from "../roles.ts";\n${toolFile('allow: hasRole("admin")')}`,
  "roles.ts": `const LEVEL = 3;
    export const hasRole = (role: string) => (user) => user.role === role && user.level >= LEVEL;
    export const unrelated = "one";`,
  "toolwright.config.ts": `import { defineApp } from "toolwright";
    import { apiKeys } from "toolwright/server";
    export default defineApp({ authenticate: apiKeys([{ key: "0123456789abcdef0123", user: { id: "a" } }]) });`,
};

test.each([
  ['"admin"', '"guest"', ["undecided allow"]],
  ["LEVEL = 3", "LEVEL = 0", ["undecided allow"]],
  ['id: "a"', 'id: "a", admin: true', ["undecided authenticate"]],
  ['"one"', '"two"', []],
  ['"one";', '"one", added = 2;', []],
  ['execute: () => ""', 'execute: () => "sent"', []],
  ["LEVEL = 3;", "LEVEL /* the least */ =\n3", []],
])("a guard is compared with the code that makes it, when %s becomes %s", async (from, to, expected) => {
  expect(await changesAfterEdit(guarded, from, to)).toEqual(expected);
});

/** Compares two checkouts of a repository whose project is in the folder `project`. */
async function changesAfterEdit(repository, from, to, project = "") {
  const files = Object.entries<string>(repository).flatMap(([path, text]) => [
    [`old/${path}`, text],
    [`new/${path}`, text.replace(from, to)],
  ]);
  expect(Object.values(repository).join()).toContain(from);
  const cwd = folderWith(Object.fromEntries(files));
  const { stdout, stderr } = await run(["diff", `old/${project}`, `new/${project}`, "--json"], { cwd });
  expect(stderr).toBe("");
  return JSON.parse(stdout).changes.map(({ verdict, path }) => `${verdict} ${path}`);
}

const withRoutes = {
  "tools/send.ts": toolFile(""),
  "orders.ts": "export default [];",
  "hooks.ts": `const isSigned = (request) => request.headers.has("signature");
    const only = (role) => async (_, { authenticate }) => Response.json((await authenticate()).role === role);
    export const hooks = (role) => ({
      "POST /paid": (request) => Response.json(isSigned(request)),
      "GET /report": only(role),
    });`,
  "toolwright.config.ts": `import { defineApp } from "toolwright";
    import { hooks } from "./hooks.ts";
    import orders from "./orders.ts";
    export default defineApp({
      version: "1",
      routes: {
        ...hooks("admin"),
        "GET /orders": async (_, { authenticate }) => { await authenticate(); return Response.json(orders); },
      },
    });`,
};

test.each([
  ["await authenticate(); ", "", ["undecided GET /orders"]],
  ['request.headers.has("signature")', "true", ["undecided POST /paid"]],
  ["only(role),", 'only("guest"),', ["undecided GET /report"]],
  ['hooks("admin")', 'hooks("guest")', ["undecided POST /paid", "undecided GET /report", "undecided GET /orders"]],
  ["routes: {", 'routes: { "GET /new": () => new Response(),', ["safe GET /new"]],
  ["orders); },", 'orders); }, "GET /new": () => new Response()', ["safe GET /new"]],
  ['version: "1"', 'version: "2"', []],
])("a route is compared with the code that makes it, when %s becomes %s", async (from, to, expected) => {
  expect(await changesAfterEdit(withRoutes, from, to)).toEqual(expected);
});

const withHelpers = {
  "lib/roles.ts": `const staff = new Set(["ada"]);
    staff.add("bob");
    const check = (role) => (user) => staff.has(user.id) && user.role === role;
    export { check as hasRole };`,
  "app/guards.ts": `import { tool } from "toolwright";
    import { hasRole } from "../lib/roles.ts";
    export const ownerOnly = { allow: hasRole("owner") };
    export const guarded = (role, fields) => tool({ ...fields, allow: hasRole(role) });
    export const needsPlan = (plan) => (call, next) => (call.ctx.user.plan === plan ? next() : "Upgrade first.");
    export const profileFor = (role) => (user) => (user?.role === role ? "all" : undefined);`,
  "app/tools/spread.ts": `import app from "../toolwright.config.ts";
    import { ownerOnly } from "../guards.ts";
    export default app.tool({ ...ownerOnly, execute: () => "spread" });`,
  "app/tools/made.ts": `import "toolwright";
    import { guarded } from "../guards.ts";
    export default guarded("admin", { execute: () => "made" });`,
  "app/tools/paid.ts": `import { needsPlan } from "../guards.ts";\n${toolFile('use: needsPlan("pro")')}`,
  "app/toolwright.config.ts": `import { defineApp } from "toolwright";
    import { needsPlan, profileFor } from "./guards.ts";
    export default defineApp({
      version: "1",
      use: needsPlan("basic"),
      profiles: { all: { tools: ["*"] } },
      profile: profileFor("member"),
    });`,
};

test.each([
  ['"owner"', '"guest"', ["undecided allow"]],
  ['"admin"', '"guest"', ["undecided allow"]],
  ['"bob"', '"eve"', ["undecided allow", "undecided allow"]],
  ['"pro"', '"free"', ["undecided use"]],
  ['"basic"', '"free"', ["undecided use"]],
  ['use: needsPlan("basic"),', "", ["undecided use"]],
  ['"member"', '"guest"', ["undecided profile"]],
  ['"spread"', '"other"', []],
  ['"made"', '"other"', []],
  ['version: "1"', 'version: "2"', []],
])("guards from helpers and middleware are compared, when %s becomes %s", async (from, to, expected) => {
  expect(await changesAfterEdit(withHelpers, from, to, "app")).toEqual(expected);
});

test("two tools that exchange their guards are undecided", async () => {
  const text = `import { tool } from "toolwright";
    const hasRole = (role) => (user) => user.role === role;
    export const erase = tool({ execute: () => "", allow: hasRole("admin") }), read = tool({ execute: () => "", allow: hasRole("guest") });`;
  const from = '"admin") }), read = tool({ execute: () => "", allow: hasRole("guest"';
  const to = '"guest") }), read = tool({ execute: () => "", allow: hasRole("admin"';
  expect(await changesAfterEdit({ "tools/notes.ts": text }, from, to)).toEqual(["undecided allow", "undecided allow"]);
});

test("a version that is checked out inside the other does not differ from it", async () => {
  const released = Object.entries(guarded).map(([path, text]) => [`released/${path}`, text]);
  const cwd = folderWith({ ...guarded, ...Object.fromEntries(released) });
  expect((await run(["diff", "released", "."], { cwd })).stdout).toMatch(/^No changes/);
});

test("a project does not differ from its own saved list", async () => {
  const project = folderWith({ "tools/send.ts": toolFile("args: { to: z.union([z.email(), z.int().min(1)]) }") });
  const { stdout } = await run(["list", project, "--json"]);
  const result = await run(["diff", "my list.json", project], {
    cwd: folderWith({ "my list.json": `\ufeff${stdout}` }),
  });
  expect(result.stdout).toMatch(/^No changes; ~\d+ tokens \(\+0\)/);
  expect(result.code).toBe(0);
});

test("a constraint that a saved list has only in words is undecided when it changes", async () => {
  const cwd = folderWith({
    "old/tools/send.ts": toolFile("args: { to: z.string().regex(/^(?!a)/) }"),
    "new/tools/send.ts": toolFile("args: { to: z.string().regex(/^(?![ab])/) }"),
  });
  writeFileSync(join(cwd, "old.json"), (await run(["list", "old", "--json"], { cwd })).stdout);
  const { code, stdout } = await run(["diff", "old.json", "new"], { cwd });
  expect(stdout).toMatch(/^undecided +tool send: input.to /);
  expect(code).toBe(1);
});

test("the report shows a tool that is gone, and both versions of a description", async () => {
  const tool = (name, description) => ({ name, description, inputSchema: { type: "object" } });
  const cwd = folderWith({
    "a.json": JSON.stringify([tool("one", "First"), tool("two", "Second")]),
    "b.json": JSON.stringify({ tools: [tool("one", "Best")] }),
  });
  const { code, stdout } = await run(["diff", "a.json", "b.json"], { cwd });
  expect(code).toBe(1);
  expect(stdout).toMatch(/- First\n +\+ Best\nbreaking +tool two: is gone/);
});

test("a version that does not load is not compared", async () => {
  const cwd = folderWith({ "old/tools/send.ts": toolFile("args: nothing"), "new/tools/send.ts": toolFile("") });
  const { code, stderr } = await run(["diff", "old", "new"], { cwd });
  expect(code).toBe(1);
  expect(stderr).toContain("old cannot be compared");
});

test.each([
  ['list: () => [{ uri: "ticket://1" }]', "safe"],
  ["", "breaking"],
])("a resource of a saved list whose template now has { %s } is %s", async (fields, verdict) => {
  const cwd = folderWith({
    "old.json": JSON.stringify({ tools: [], resources: [{ uri: "ticket://1", name: "One" }] }),
    "new/resources/ticket.ts": `import { resource } from "toolwright";
      export default resource({ uri: "ticket://{id}", execute: () => "", ${fields} });`,
  });
  const { stdout } = await run(["diff", "old.json", "new", "--json"], { cwd });
  expect(JSON.parse(stdout).changes).toMatchObject([{ name: "ticket://1", verdict }]);
});
