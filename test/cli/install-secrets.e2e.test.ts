import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { read, setUp, tool } from "./install-support.ts";
import { listenForKeys } from "./key-server.ts";

describe("the arguments, which other users can read,", () => {
  test("hold no header's value, and the server still sends it", async () => {
    const { keys, url } = await listenForKeys();
    const { servers, install } = setUp();
    await install(["cursor", url, "--name", "remote", "--header", "X-Key: hunter2"]);
    expect(servers().remote.args.join(" ")).not.toContain("hunter2");
    expect([...keys]).toEqual(["hunter2"]);
  });

  test("hold no store's URL", async () => {
    const { stdout } = await setUp().install(["cursor", "--store", "postgres://me:hunter2@127.0.0.1/a", "--dry-run"]);
    expect(stdout).toContain('"TOOLWRIGHT_STORE": "***"');
    expect(stdout).not.toContain("postgres");
  });
});

test("a header's variable goes when its flag does", async () => {
  const { servers, install } = setUp();
  await install(["cursor", "--env", "TOOLWRIGHT_HEADER_X_KEY=hunter2"]);
  await install(["cursor"]);
  expect(JSON.stringify(servers())).not.toContain("hunter2");
});

test("a secret that the server prints in its trial is hidden", async () => {
  const { install } = setUp({ "shop/tools/greet.ts": tool("throw new Error(`Bad key ${process.env.API_KEY}`);") });
  const { stderr } = await install(["cursor", "--env", "API_KEY=hunter2"]);
  expect(stderr).toContain("Bad key [secret]");
  expect(stderr).not.toContain("hunter2");
});

test.skipIf(process.platform === "win32").each([
  ["API_KEY=hunter2", 0o600],
  ["API_KEY=${env:API_KEY}", 0o644],
  ["REGION=north", 0o644],
])("a file that all could read, given %s, gets the mode %d", async (variable, mode) => {
  const { cursor, install } = setUp({ ".cursor/mcp.json": "{}" });
  chmodSync(cursor, 0o644);
  await install(["cursor", "--env", variable]);
  expect(statSync(cursor).mode & 0o777).toBe(mode);
});

describe("in a repository", () => {
  function inRepository(files = {}) {
    const { project, install } = setUp(files);
    const git = (...args) => execFileSync("git", args, { cwd: project, encoding: "utf8" });
    git("init", "--quiet");
    return { project, git, install: (...args) => install(["claude-code", "--scope", "project", ...args]) };
  }

  test.each([
    ["--env", "API_KEY=hunter2"],
    ["--env", "DB=postgres://me:hunter2@127.0.0.1/a"],
    ["--secret", "PIN=hunter2"],
    ["--", "node", "--token", "hunter2"],
  ])("%s %s is not written to a file that git would commit", async (...args) => {
    const { project, install } = inRepository();
    const { code, stderr } = await install(...args);
    expect({ code, isWritten: existsSync(join(project, ".mcp.json")) }).toEqual({ code: 1, isWritten: false });
    expect(stderr).toMatch(/git would commit it.*\$\{NAME\}/);
    expect(stderr).not.toContain("hunter2");
  });

  test("a placeholder for it is", async () => {
    expect((await inRepository().install("--env", "API_KEY=${API_KEY}")).code).toBe(0);
  });

  test("the backup of an ignored file is kept out of git's reach", async () => {
    const { git, install } = inRepository({ "shop/.gitignore": ".mcp.json" });
    await install("--env", "API_KEY=hunter2");
    const { stdout } = await install("--remove");
    expect(read(/The file as it was: (.*)/.exec(stdout)![1])).toContain("hunter2");
    expect(git("status", "--porcelain")).not.toContain(".bak");
  });
});
