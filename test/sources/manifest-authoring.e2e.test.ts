import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { entry, manifestText, sha256, site, user } from "../sandbox/support.ts";
import { folderWith, repository } from "../support/process.ts";
import { linkPackages, runPackage } from "../support/typescript.ts";

const clean = readFileSync(join(repository, "test/fixtures/manifest/manifest.yml"), "utf8");

describe("generate action", () => {
  test("writes a manifest and scripts that work", async () => {
    const { run } = user();
    const cwd = folderWith();
    const { stdout } = await run(["generate", "action", "GetUser", "id:int", "tags:string[]?", "--read-only"], { cwd });
    expect(stdout).toMatch(/get_user\.v1\.js[^]*get_user\.test\.ts[^]*manifest\.yml/);
    const call = (...args) => run(["call", ...args], { cwd });
    expect((await call("get_user", "id=5")).stdout).toBe('Get user: {"id":5}\n');

    await run(["generate", "action", "ping"], { cwd });
    expect((await call("ping")).stdout).toBe("Ping: {}\n");
    expect(parse(readFileSync(join(cwd, "manifest.yml"), "utf8")).tools[0]).toMatchObject({
      inputSchema: { properties: { id: { type: "integer" }, tags: { items: { type: "string" } } }, required: ["id"] },
      annotations: { readOnlyHint: true },
    });
  });

  test("writes a test that passes", async () => {
    const cwd = folderWith();
    await user().run(["generate", "action", "notify", "to:email", "--manifest", "my kit.json"], { cwd });
    linkPackages(cwd);
    const { code, output } = await runPackage("vitest/vitest.mjs", ["run", "--testTimeout", "60000"], cwd);
    expect(code, output).toBe(0);
  });

  test("changes nothing if the name is taken", async () => {
    const cwd = folderWith({ ".mcp/manifest.yml": clean });
    const { code, stderr } = await user().run(["generate", "action", "order"], { cwd });
    expect([code, stderr]).toEqual([1, expect.stringContaining('already has a tool "order"')]);
    expect(existsSync(join(cwd, ".mcp/actions"))).toBe(false);
  });
});

describe("rehash", () => {
  const script = 'export default () => ({ content: [{ type: "text", text: "new" }] });';

  test("changes the hash and not a byte more, and the result is trusted", async () => {
    const { run } = user();
    const encode = (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le");
    const cwd = folderWith({ "manifest.yml": encode(clean), "order.v1.js": script });
    const call = () => run(["call", "order", "size=small", "--from", "manifest.yml"], { cwd });
    expect((await call()).stderr).toContain("Hash mismatch");
    expect(await run(["rehash", "--check"], { cwd })).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/^stale/),
    });
    expect(readFileSync(join(cwd, "manifest.yml"))).toEqual(encode(clean));

    expect((await run(["rehash"], { cwd })).code).toBe(0);
    expect(readFileSync(join(cwd, "manifest.yml"))).toEqual(encode(clean.replace(/sha256:\w+/, sha256(script))));
    expect((await call()).stdout).toBe("new\n");
    expect((await run(["rehash", "--check"], { cwd })).code).toBe(0);
  });

  test("downloads only when asked, and changes nothing if a script is missing", async () => {
    const { run } = user();
    const { url, host, requests } = await site({ "/": script });
    const text = manifestText({ tools: [entry("far", "old", { action: url }), entry("near", "old")] });
    const cwd = folderWith({ "m.yml": text });
    const rehash = (...flags) => run(["rehash", "m.yml", "--allow-host", host, ...flags], { cwd });
    expect((await rehash()).stderr).toMatch(/m\.yml:\d+: There is no file near\.js/);
    expect(requests).toEqual([]);
    expect((await rehash("--remote")).code).toBe(1);
    expect(readFileSync(join(cwd, "m.yml"), "utf8")).toBe(text);
    writeFileSync(join(cwd, "near.js"), script);
    await rehash("--remote");
    expect(readFileSync(join(cwd, "m.yml"), "utf8")).toBe(text.replaceAll(sha256("old"), sha256(script)));
  });
});
