import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "jsonc-parser";
import { describe, expect, test } from "vitest";
import { clients } from "../../src/cli/install/clients.ts";
import { ConfigFile } from "../../src/cli/install/config-file.ts";
import { checkPlaceholders, fillPlaceholders } from "../../src/cli/install/placeholders.ts";
import { cli, folderWith } from "../support/process.ts";
import { read, setUp, tool, write } from "./install-support.ts";

describe("a file that its client cannot parse", () => {
  const open = (id, text) => () => new ConfigFile(join(folderWith({ "a.json": text }), "a.json"), clients[id]);
  const comments = ['{\n// Mine\n"a": 1}', '{\n"a": /* Mine */ 1}'];
  const trailingCommas = ['{\n"a": 1,\n\n}', '{"b": 2,\n"a": [1,\n]}'];

  test.each(["claude-code", "claude-desktop"])("%s takes no comment", (id) => {
    for (const text of comments) expect(open(id, text)).toThrow(/a\.json:2: .* cannot read a file with a comment/);
  });

  test.each(["claude-code", "claude-desktop", "cursor", "gemini-cli"])("%s takes no trailing comma", (id) => {
    for (const text of trailingCommas) expect(open(id, text)).toThrow(/a\.json:2: .* a trailing comma/);
  });

  test.each(["cursor", "gemini-cli", "vscode", "opencode"])("%s takes comments", (id) => {
    for (const text of comments) expect(open(id, text)).not.toThrow();
  });

  test.each(["vscode", "opencode"])("%s takes trailing commas", (id) => {
    for (const text of trailingCommas) expect(open(id, text)).not.toThrow();
  });

  test("what only looks like either, inside a string, is fine", () => {
    expect(open("claude-desktop", '{"url": "https://example.org/* ,}"}')).not.toThrow();
  });

  test("curly quotes are named as the cause", () => {
    expect(open("cursor", "{\n“mcpServers”: {}}")).toThrow(/:2: This line has curly quotes/);
  });

  test("is left as it is", async () => {
    const before = '{ "mcpServers": { "other": { "command": "other" }, } }';
    const { project, install } = setUp({ "shop/c.json": before });
    const { code, stderr } = await install(["claude-desktop", "--file", "c.json"]);
    expect(code).toBe(1);
    expect(stderr).toContain("Claude Desktop cannot read a file with a trailing comma");
    expect(read(join(project, "c.json"))).toBe(before);
  });

  test("loses its BOM even if it has the entry already", async () => {
    const { cursor, install } = setUp();
    await install(["cursor"]);
    const clean = readFileSync(cursor);
    write(cursor, `\ufeff${read(cursor)}`);
    expect((await install(["cursor"])).code).toBe(0);
    expect(readFileSync(cursor)).toEqual(clean);
  });
});

describe("Gemini CLI", () => {
  const gemini = clients["gemini-cli"];
  const machine = (platform, env = {}) => ({ platform, home: "/h", env });
  const launchWith = (value) => ({ command: "node", args: [], env: { DB: value } });

  test("a name with an underscore is refused", async () => {
    const { home, install } = setUp();
    const { code, stderr } = await install(["gemini-cli", "--name", "my_shop"]);
    expect(code).toBe(2);
    expect(stderr).toContain("Call it my-shop");
    expect(existsSync(join(home, ".gemini"))).toBe(false);
  });

  test("an entry that has such a name is not updated, but can be removed", async () => {
    const { home, project, install } = setUp();
    const file = join(home, ".gemini/settings.json");
    write(file, JSON.stringify({ mcpServers: { my_shop: { command: "node", args: [cli, "serve", project] } } }));
    expect(await install(["gemini-cli"])).toMatchObject({ code: 1, stderr: expect.stringContaining("Rename it in") });
    expect((await install(["gemini-cli", "--remove"])).code).toBe(0);
  });

  test.each(["gemini-cli", "claude-code"])("the trial for %s fills in a default", async (id) => {
    const check = 'if (process.env.REGION !== "north") throw new Error("No region");';
    const { install } = setUp({ "shop/tools/greet.ts": tool(check) });
    expect((await install([id, "--env", "REGION=${NOT_SET_ANYWHERE:-north}"])).code).toBe(0);
  });

  test.each([
    ["linux", "${A:-b}/$A/${B:-b}", "a/a/b"],
    ["linux", String.raw`pa\$A`, "pa$A"],
    ["linux", "%A%", "%A%"],
    ["win32", "%A%", "a"],
  ])("on %s, %s becomes %s", (platform, value, filled) => {
    expect(fillPlaceholders(gemini, launchWith(value), machine(platform, { A: "a" })).env).toEqual({ DB: filled });
  });

  test.each([
    ["win32", "postgres://me:p%40ss%3Aword@db/app"],
    ["linux", "pa$word"],
    ["linux", "$ecret"],
  ])("on %s, %s would be damaged, and is refused without being shown", (platform, value) => {
    const check = () => checkPlaceholders(gemini, launchWith(value), machine(platform));
    expect(check).toThrow("would take a part of DB for a variable");
    expect(check).not.toThrow(value);
  });

  test.each([
    ["linux", "postgres://me:p%40ss%3Aword@db/app"],
    ["linux", String.raw`pa\$word`],
    ["linux", "$DATABASE"],
    ["linux", "$A/data"],
    ["win32", "%DATABASE%"],
  ])("on %s, %s is taken", (platform, value) => {
    expect(() => checkPlaceholders(gemini, launchWith(value), machine(platform, { A: "a" }))).not.toThrow();
  });
});

test("a value from the environment that the client would take for a placeholder is refused", async () => {
  const { code, stderr } = await setUp().install(["cursor", "--env", "PIN"], { PIN: "a${hunter2}" });
  expect(code).toBe(2);
  expect(stderr).toContain("Write --env 'PIN=${env:PIN}'");
  expect(stderr).not.toContain("hunter2");
});

test("Codex's user is told that a project's file needs trust", async () => {
  expect((await setUp().install(["codex", "--scope", "project"])).stdout).toContain("only if it trusts that project");
});

describe("opencode", () => {
  const other = { type: "local", command: ["other"] };
  function withSettings(settingsFor) {
    const { home, project, install } = setUp();
    const file = join(home, ".config/opencode/opencode.json");
    write(file, JSON.stringify({ mcp: settingsFor({ type: "local", command: ["node", cli, "serve", project] }) }));
    return { file, install, mcp: () => parse(read(file)).mcp };
  }

  test("a new entry goes into mcp.servers if the file has that", async () => {
    const { install, mcp } = withSettings(() => ({ servers: { other } }));
    await install(["opencode"]);
    expect(mcp()).toEqual({ servers: { other, shop: expect.objectContaining({ type: "local" }) } });
  });

  test("another server's entry there is not hidden or shadowed", async () => {
    const { install, mcp } = withSettings(() => ({ servers: { shop: other } }));
    expect(await install(["opencode"])).toMatchObject({ code: 1, stderr: expect.stringContaining("another server") });
    expect(mcp()).toEqual({ servers: { shop: other } });
  });

  test("of two entries with one name, the one that wins is updated", async () => {
    const { install, mcp } = withSettings((own) => ({ shop: other, servers: { shop: own } }));
    await install(["opencode", "--env", "A=1"]);
    expect(mcp().servers.shop.environment.A).toBe("1");
    expect(mcp().shop).toEqual(other);
  });

  test("an entry in the older place is updated there", async () => {
    const { install, mcp } = withSettings((own) => ({ shop: own, servers: { other } }));
    await install(["opencode", "--env", "A=1"]);
    expect(mcp().shop.environment.A).toBe("1");
    expect(mcp().servers).toEqual({ other });
  });

  test("--remove takes it out of both places", async () => {
    const { install, mcp } = withSettings((own) => ({ shop: own, servers: { shop: own, other } }));
    await install(["opencode", "--remove"]);
    expect(mcp()).toEqual({ servers: { other } });
  });

  test('a server that is called "servers" is left alone', async () => {
    const { install, mcp } = withSettings(() => ({ servers: other }));
    await install(["opencode"]);
    expect(mcp()).toEqual({ servers: other, shop: expect.anything() });
  });

  test("an entry is found in opencode.json although there is an opencode.jsonc", async () => {
    const { file, install, mcp } = withSettings((own) => ({ shop: own }));
    write(`${file}c`, "{}");
    await install(["opencode", "--remove"]);
    expect(mcp()).toEqual({});
  });
});
