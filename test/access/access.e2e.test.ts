import { describe, expect, test } from "vitest";
import { defineApp, tool } from "../../src/index.ts";
import { createServer } from "../../src/server/index.ts";
import { bank, openBank } from "../support/bank.ts";
import { clientOf } from "../support/client.ts";
import { folderWith, foreignServer, kitchen, run } from "../support/process.ts";
import { connect, connectToProcess, LEGACY, MODERN, textOf } from "../support/wire.ts";

const names = (list) => list.map(({ name }) => name);
const toolsOf = async (wire) => names((await wire.request("tools/list")).result.tools);
const ok = tool({ execute: () => "ok" });

test("the app says who the local user is, and can need a user for everything", async () => {
  const { options, cli } = await openBank();
  const wire = await connectToProcess({
    transport: "stdio",
    version: LEGACY,
    ...options,
    env: { ...options.env, LOCAL_USER: "ada" },
  });
  expect(textOf(await wire.call("freeze"))).toBe("frozen");
  expect(await cli("call", "freeze")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Unknown tool "freeze"'),
  });
  expect((await run(["call", "whoami", "--from", bank], { env: { LOCAL_USER: "bob" } })).stdout).toBe("bob\n");

  const app = defineApp({ auth: true, authenticate: () => undefined });
  const { fetch } = await createServer({ app, tools: { ok } });
  const status = async (path, method) => (await fetch(new Request(`http://localhost${path}`, { method }))).status;
  expect([await status("/mcp", "POST"), await status("/health", "GET")]).toEqual([401, 200]);
  await expect(clientOf({ app, tools: { ok } })).rejects.toThrow('Set "localUser"');
  expect(await (await clientOf({ app, tools: { ok }, user: null })).listTools()).toEqual([]);
});

test("listening beyond loopback without authentication needs a flag", async () => {
  expect(await run(["serve", kitchen, "--host", "0.0.0.0", "--port", "0"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--allow-anonymous"),
  });
  const wire = await connectToProcess({
    transport: "http",
    version: MODERN,
    args: ["--host", "0.0.0.0", "--allow-anonymous"],
  });
  expect(textOf(await wire.call("add", { a: 1, b: 1 }))).toBe("2");
});

describe("profiles", () => {
  test("are chosen by the flag, from the user, or both; a wrong choice offers nothing", async () => {
    const app = defineApp({
      profiles: { reader: { tools: ["get_*"] }, staff: { tools: ["*_order"] } },
      profile: (user: any) => user?.role,
    });
    const options = { app, tools: { get_order: ok, get_user: ok, put_order: ok } };
    const seen = async (role, profile?) =>
      names(await (await clientOf({ ...options, profile, user: { id: 1, role } })).listTools());
    expect([await seen("reader"), await seen("staff", "reader"), await seen("other"), await seen(undefined)]).toEqual([
      ["get_order", "get_user"],
      ["get_order"],
      [],
      [],
    ]);

    const wire = await connectToProcess({
      transport: "stdio",
      version: MODERN,
      args: ["--profile", "teller"],
      ...(await openBank()).options,
    });
    expect([await toolsOf(wire), (await wire.call("quote")).error.code]).toEqual([["pay", "whoami"], -32602]);
    expect((await wire.request("resources/list")).result.resources).toEqual([]);
    expect(await run(["list", bank, "--profile", "teler"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("The profiles are: teller."),
    });
  });

  const project = (yaml) =>
    folderWith({
      "config/mcp.yml": yaml,
      "tools/t.ts": `import { tool } from "toolwright"; ${["a", "b"].map((name) => `export const ${name} = tool({ execute() {} });`).join("")}`,
    });
  const full =
    "shared:\n  profiles:\n    mine:\n      tools: [t_b]\n      options: { list_changed: false }\ntest:\n  profiles:\n    mine: { tools: [all] }\n";

  test.each<[string, any, string[], string?]>([
    ["the short shape", "# é\nmine:\n  tools:\n    - t_a\n", ["t_a"]],
    ["the full shape", full, ["t_b"]],
    ["an environment's section", full, ["t_a", "t_b"], "test"],
    ["a file with a BOM and CRLF", `\ufeff${full.replaceAll("\n", "\r\n")}`, ["t_b"]],
    ["UTF-16", Buffer.from(`\ufeff${full}`, "utf16le"), ["t_b"]],
  ])("load from config/mcp.yml: %s", async (_, yaml, expected, NODE_ENV = "production") => {
    const { stdout } = await run(["list", "--json", "--profile", "mine"], { cwd: project(yaml), env: { NODE_ENV } });
    expect(names(JSON.parse(stdout).tools)).toEqual(expected);
  });

  test.each([
    ["mine:\n  tools: [a\nother: 1\n", /mcp\.yml:\d: This is not valid YAML/],
    ["mine:\n  tools: [{ a: 1 }]\n", /mcp\.yml:2: The profile "mine": "tools" must be a list of names/],
  ])("a broken config/mcp.yml stops the server: %#", async (yaml, message) => {
    expect(await run(["serve"], { cwd: project(yaml) })).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(message),
    });
  });
});

test("policies guard tools whose code is not ours, and can only add to a tool's own guards", async () => {
  const app = defineApp({
    sources: [{ command: foreignServer, prefix: "x" }],
    policies: {
      "*": { consent: false, auth: false },
      "x_shell*": { consent: true },
      x_die: { allow: () => false },
      x_wait: { timeout: 20 },
      x_remote: { rateLimit: { calls: 1, per: "day" } },
    },
  });
  const client = await clientOf({ app, tools: { own: tool({ consent: true, execute() {} }) }, user: { id: 1 } });
  for (const name of ["x_shell_run", "x_shell.run", "own"])
    expect((await client.call(name)).text).toContain("needs the user's consent");
  await expect(client.call("x_die")).rejects.toThrow("Unknown tool");
  expect([(await client.call("x_remote")).isError, (await client.call("x_remote")).isError]).toEqual([false, true]);
  expect((await client.call("x_wait")).text).toMatch(/timed out/);
  await expect(
    clientOf({ app: defineApp({ policies: { delet: { consent: true } } }), tools: { delete: ok } }),
  ).rejects.toThrow('the policy "delet" matches no');
});

describe("a caller for whom authenticate returns nothing", () => {
  test("is served on stdio, by the command line and by the test client, with no localUser", async () => {
    const source = folderWith({
      "toolwright.config.ts": `import { defineApp } from "toolwright";
        export default defineApp({ authenticate: () => undefined });`,
      "tools/hi.ts": `import { tool } from "toolwright"; export default tool({ execute: () => "hi" });`,
    });
    expect(textOf(await (await connect({ transport: "stdio", version: MODERN, source })).call("hi"))).toBe("hi");
    expect((await run(["call", "hi"], { cwd: source })).stdout).toBe("hi\n");
    expect((await (await clientOf({ source })).call("hi")).text).toBe("hi");
  });
});

test("an API key that is not set matters to no command but the one that serves HTTP", async () => {
  const source = folderWith({
    "toolwright.config.ts": `import { defineApp } from "toolwright"; import { apiKeys } from "toolwright/server";
      export default defineApp({ authenticate: apiKeys([{ key: process.env.NOT_SET, user: { id: "ci" } }]) });`,
    "tools/hi.ts": `import { tool } from "toolwright"; export default tool({ execute: () => "hi" });`,
  });
  expect((await run(["list"], { cwd: source })).code).toBe(0);
  expect((await run(["call", "hi"], { cwd: source })).stdout).toBe("hi\n");
  expect(textOf(await (await connect({ transport: "stdio", version: MODERN, source })).call("hi"))).toBe("hi");
  expect(await run(["serve", "--port", "0"], { cwd: source })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('the key of the user "ci" is not set'),
  });
});

describe("a public name in allowedHosts", () => {
  test("stops the Gramps server unless it has a key", async () => {
    const env = { GRAMPS_API_URL: "http://127.0.0.1:1", GRAMPS_USERNAME: "a", GRAMPS_PASSWORD: "b" };
    const { code, stderr } = await run(["gramps", "--port", "0"], {
      env: { ...env, MCP_ALLOWED_HOSTS: "tree.example" },
    });
    expect(code).toBe(1);
    expect(stderr).toMatch(/tree\.example.*MCP_API_KEY/);
  });
});
