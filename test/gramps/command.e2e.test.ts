import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { describe, expect, onTestFinished, test } from "vitest";
import { connectOfficial } from "../support/official.ts";
import { cli, eventually, folderWith, run, startNode } from "../support/process.ts";
import { startApi } from "./support/tree.ts";

const login = (url, user = "owner") => ({ GRAMPS_API_URL: url, GRAMPS_USERNAME: user, GRAMPS_PASSWORD: `${user}-pw` });

/** An address at which Gramps Web has stopped. */
async function stoppedUrl() {
  const api = await startApi();
  api.close();
  return api.url;
}

describe("the command", () => {
  test("lists its tools on stdio while Gramps Web is down, and says so when one is called", async () => {
    const env = { ...login(await stoppedUrl()), GRAMPS_TREE_ID: "any" };
    const client = new Client({ name: "test", version: "1" });
    await client.connect(new StdioClientTransport({ command: process.execPath, args: [cli, "gramps"], env }));
    onTestFinished(() => client.close());
    expect((await client.listTools()).tools).toHaveLength(66);
    expect(await client.callTool({ name: "get_tree_stats" })).toMatchObject({
      isError: true,
      content: [{ text: expect.stringMatching(/Cannot reach Gramps Web at http.*nothing answers/) }],
    });
  });

  test("serves HTTP as the environment says, with an open /health and a key for the rest", async () => {
    const key = "a-key-of-sixteen-or-more";
    const env = {
      ...login(`${(await startApi()).url}/api/`),
      MCP_TRANSPORT: "http",
      MCP_PORT: "0",
      MCP_PATH: "/tree",
      MCP_API_KEY: key,
    };
    const server = startNode([cli, "gramps", "--profile", "compact"], { env });
    const url = await eventually(() => /\(15 tools\) at (\S+\/tree)\n/.exec(server.stderr)[1]);
    expect((await fetch(new URL("/health", url))).status).toBe(200);
    expect((await fetch(url, { method: "POST" })).status).toBe(401);
    const { call } = await connectOfficial(
      "1.32",
      url,
      {},
      { requestInit: { headers: { authorization: `Bearer ${key}` } } },
    );
    expect((await call("get_object", { kind: "person", handle: "I0001" })).content[0].text).toMatch(/Amos Hale/);
  });

  test("--check reports the tree and what the user may do", async () => {
    const { url } = await startApi();
    const env = { ...login(url, "contributor"), GRAMPS_CONFIRMATION: "true" };
    const { code, stdout } = await run(["gramps", "--check"], { env });
    expect(code).toBe(0);
    expect(stdout).toMatch(
      /^Connected to .* as contributor[^]*6 people[^]*can read and add but not edit.*\nPrivacy: .*=strict/,
    );
    expect(stdout).toMatch(/GRAMPS_CONFIRMATION is not a setting of this server, and is ignored/);
  });

  test("--check with a file of settings, as Notepad saves one, gives a configuration that works", async () => {
    const { url } = await startApi();
    const cwd = folderWith({
      "my tree.txt": `\ufeffGRAMPS_API_URL = ${url}/\r\n\r\n# Me\r\nGRAMPS_USERNAME=owner \r\nGRAMPS_PASSWORD="owner-pw"`,
    });
    const { stdout } = await run(["gramps", "--check", "--settings", "my tree.txt"], { cwd });
    expect(stdout).not.toContain("-pw");
    const client = new Client({ name: "test", version: "1" });
    await client.connect(new StdioClientTransport(JSON.parse(stdout.slice(stdout.indexOf("{"))).mcpServers.gramps));
    onTestFinished(() => client.close());
    expect((await client.callTool({ name: "get_tree_stats" })).content[0].text).toMatch(/6 people/);
  });

  test("a failed --check or start is one line with the cause, and no password", { timeout: 240_000 }, async () => {
    const { url } = await startApi();
    const cases: [string[], object, RegExp][] = [
      [["--check"], login(await stoppedUrl()), /nothing answers/],
      [["--check"], { ...login(url), GRAMPS_PASSWORD: "wrong-pw" }, /did not accept the user name "owner"/],
      [["--check"], login(`${url}/wiki`), /is not Gramps Web/],
      [["--check"], { ...login(url), GRAMPS_USERNAME: "" }, /GRAMPS_USERNAME is not set/],
      [["--host", "0.0.0.0"], login(url), /MCP_API_KEY/],
      [
        ["--settings", join(folderWith({ "a.txt": "\nGRAMPS_READ_ONY=true" }), "a.txt")],
        {},
        /Line 2.*"GRAMPS_READ_ONLY"/,
      ],
      [[], { MCP_TRANSPORT: "sse" }, /stdio or http/],
    ];
    for (const [flags, env, cause] of cases) {
      const { code, stderr } = await run(["gramps", ...flags], { env });
      expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringMatching(/^error: .*\n$/) });
      expect(stderr).toMatch(cause);
      expect(stderr).not.toContain("-pw");
    }
  });

  test.each(["full", "compact"])("has no lint error in the profile %s", async (profile) => {
    const { code, stdout } = await run(["lint", "--json", "--", process.execPath, cli, "gramps", "--profile", profile]);
    expect({ code, errors: JSON.parse(stdout).filter(({ severity }) => severity === "error") }).toEqual({
      code: 0,
      errors: [],
    });
  });
});
