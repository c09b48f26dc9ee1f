import {
  chmodSync,
  chownSync,
  cpSync,
  existsSync,
  linkSync,
  lstatSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { dirname, join, relative } from "node:path";
import { parse } from "jsonc-parser";
import { describe, expect, test } from "vitest";
import { toml } from "../../src/cli/edit/toml.ts";
import { chooseFile, clients } from "../../src/cli/install/clients.ts";
import { ConfigFile } from "../../src/cli/install/config-file.ts";
import { serves } from "../../src/cli/install/slot.ts";
import { defaultName } from "../../src/cli/server-spec.ts";
import { startApi } from "../gramps/support/tree.ts";
import { cli, folderWith, foreignServer, repository, serve } from "../support/process.ts";
import { read, setUp, tool, write } from "./install-support.ts";

const jsonWith = (key, other) => `{
    // Mine
    "theme": "dark",
    "${key}": {
        "other": ${other} // Theirs
    },
    "id": 12345678901234567890
}
`;
const usual = jsonWith("mcpServers", '{ "command": "other" }');
const strict = usual.replace("    // Mine\n", "").replace(" // Theirs", "");
const variables = { KEY: "a=b c", TOOLWRIGHT_DEPLOYMENT: expect.stringMatching(/^shop-\w+$/) };
const plain = (args) => ({ command: expect.stringMatching(/node(\.exe)?$/), args, env: variables });
const typed = (args) => ({ type: "stdio", ...plain(args) });

describe.each<[keyof typeof clients, string, string, (args) => object]>([
  ["claude-code", "mcpServers", strict, typed],
  ["claude-desktop", "mcpServers", strict, plain],
  ["cursor", "mcpServers", usual.replaceAll("\n", "\r\n"), typed],
  ["vscode", "servers", jsonWith("servers", '{ "type": "http", "url": "${input:url}" },'), typed],
  ["codex", "mcp_servers", '# Mine\nmodel = "o"\n\n[mcp_servers.other] # Theirs\ncommand = "other"\n', plain],
  ["gemini-cli", "mcpServers", usual, plain],
  [
    "opencode",
    "mcp",
    jsonWith("mcp", '{ "type": "local", "command": ["other"] }'),
    (args) => ({ type: "local", command: [expect.any(String), ...args], environment: variables }),
  ],
])("%s", (id, key, before, entry) => {
  test("gets an entry that starts, keeps all else, and is as it was after --remove", async () => {
    const { home, project, install } = setUp();
    const [file] = clients[id].userFiles({ platform: process.platform, home, env: {} });
    write(file, before);

    const added = await install([id, "--env", "KEY=a=b c"]);
    expect(added).toMatchObject({ code: 0, stderr: "", stdout: expect.stringContaining("has 1 tool: greet") });
    const parsed = (text): any => (id === "codex" ? toml.parse(text) : parse(text));
    const old = parsed(before);
    expect(parsed(read(file))).toEqual({ ...old, [key]: { ...old[key], shop: entry([cli, "serve", project]) } });
    expect(read(`${file}.toolwright.bak`)).toBe(before);

    rmSync(project + "/tools", { recursive: true });
    expect(await install([id, "--remove"])).toMatchObject({ code: 0, stdout: expect.stringContaining("Removed") });
    expect(read(file)).toBe(before);
  });

  test("a file that does not parse is left alone, and its line is named", async () => {
    const { home, install } = setUp();
    const [file] = clients[id].userFiles({ platform: process.platform, home, env: {} });
    const broken = before.replace('"other"', '"other').replace(/^([^]*)$/, "$1\nhunter2");
    write(file, broken);
    const { code, stderr } = await install([id]);
    expect({ code, stderr }).toEqual({
      code: 1,
      stderr: expect.stringMatching(/^error: .*:\d: This is not valid .*\n$/),
    });
    expect(stderr).not.toContain("hunter2");
    expect([read(file), readdirSync(dirname(file)).filter((name) => name.includes(".bak"))]).toEqual([broken, []]);
  });
});

describe("where the files are", () => {
  const at = (id, platform, env = {}, home = "/h") =>
    clients[id].userFiles({ platform, home, env }).at(-1).replaceAll("\\", "/");

  test.each([
    ["claude-code", "win32", {}, "/h/.claude.json"],
    ["claude-code", "linux", { CLAUDE_CONFIG_DIR: "/c" }, "/c/.claude.json"],
    ["claude-desktop", "darwin", {}, "/h/Library/Application Support/Claude/claude_desktop_config.json"],
    ["claude-desktop", "win32", { APPDATA: "/r" }, "/r/Claude/claude_desktop_config.json"],
    ["claude-desktop", "linux", {}, "/h/.config/Claude/claude_desktop_config.json"],
    ["cursor", "darwin", {}, "/h/.cursor/mcp.json"],
    ["vscode", "darwin", { XDG_CONFIG_HOME: "/x" }, "/h/Library/Application Support/Code/User/mcp.json"],
    ["vscode", "win32", {}, "/h/AppData/Roaming/Code/User/mcp.json"],
    ["vscode", "linux", { XDG_CONFIG_HOME: "/x" }, "/x/Code/User/mcp.json"],
    ["vscode", "linux", { VSCODE_PORTABLE: "/p" }, "/p/user-data/User/mcp.json"],
    ["codex", "linux", {}, "/h/.codex/config.toml"],
    ["codex", "win32", { CODEX_HOME: "/c" }, "/c/config.toml"],
    ["gemini-cli", "darwin", { GEMINI_CLI_HOME: "/g" }, "/g/.gemini/settings.json"],
    ["opencode", "win32", { APPDATA: "/r" }, "/h/.config/opencode/opencode.json"],
  ])("%s on %s with %j", (id, platform, env, file) => expect(at(id, platform, env)).toBe(file));

  test("Claude Desktop as a Windows package", () => {
    const folder = "AppData/Local/Packages/Claude_abc/LocalCache/Roaming/Claude";
    const home = folderWith({ [`${folder}/config.json`]: "{}" });
    expect(at("claude-desktop", "win32", {}, home)).toContain(`${folder}/claude_desktop_config.json`);
  });

  test("a file in the usual place is not hidden by a new one in that package", () => {
    const usualPlace = "AppData/Roaming/Claude/claude_desktop_config.json";
    const packaged = "AppData/Local/Packages/Claude_abc/LocalCache/Roaming/Claude/claude_desktop_config.json";
    const home = folderWith({ [usualPlace]: "{}", [`${dirname(packaged)}/config.json`]: "{}" });
    const chosen = () => chooseFile(clients["claude-desktop"].userFiles({ platform: "win32", home, env: {} }));
    expect(chosen()).toBe(join(home, usualPlace));
    write(join(home, packaged), "{}");
    expect(chosen()).toBe(join(home, packaged));
  });

  test("a secret among the arguments of a project's entry gets a warning", async () => {
    const args = ["cursor", "http://127.0.0.1:1/mcp", "--header", "X-Key: a", "--scope", "project", "--dry-run"];
    expect((await setUp().install(args)).stderr).toContain("out of version control");
  });

  test("--scope project and --file", async () => {
    const { project, install } = setUp();
    const { stderr } = await install(["VS Code", "--scope", "project", "--env", "A=1"]);
    expect(stderr).toContain("out of version control");
    expect(parse(read(join(project, ".vscode/mcp.json"))).servers).toHaveProperty("shop");
    expect((await install(["gemini", "--file", "a/b.json", "--dry-run"])).stdout).toContain(join(project, "a/b.json"));
    expect((await install(["claude-desktop", "--scope", "project"])).code).toBe(2);
  });
});

describe("which entry is the server's", () => {
  const [a, b, command] = [{ path: "/a" }, { path: "/b" }, { command: ["no-such-program", "x"] }];

  test.each([
    ["npx toolwright serve /a --profile p", [a], true],
    ["node /old/dist/cli/main.js serve --home /b p=/a", [a, b], true],
    ["toolwright serve --manifest /a", [{ manifest: "/a" }], true],
    ["toolwright serve --prefix p -- no-such-program x", [command], true],
    ["npx toolwright@1 gramps --profile p", "gramps", true],
    ["toolwright serve /a /b", [a], false],
    ["toolwright serve /a", [a, b], false],
    ["toolwright serve --store /a /b", [a, b], false],
    ["toolwright serve -- no-such-program x /a", [command], false],
    ["toolwright serve -- no-such-program /a", [a], false],
    ["npx other serve /a", [a], false],
    ["npx other gramps", "gramps", false],
  ])("%s, for %j: %s", (line, served: any, expected) => {
    const [program, ...args] = line.split(" ");
    const valued = ["--profile", "--manifest", "--prefix", "--store"];
    expect(serves({ command: program, args, env: {} }, served, valued)).toBe(expected);
  });

  test("one that has a second source is neither narrowed nor removed", async () => {
    const { project, cursor, install } = setUp();
    const args = [cli, "serve", project, "/more"];
    const before = JSON.stringify({ mcpServers: { shop: { command: "node", args } } });
    write(cursor, before);
    for (const flags of [[], ["--remove"]]) expect((await install(["cursor", ...flags])).code).toBe(1);
    expect(read(cursor)).toBe(before);
  });
});

describe.skipIf(process.platform === "win32")("a changed file", () => {
  function changed(prepare) {
    const path = join(folderWith({ "mcp.json": usual }), "mcp.json");
    prepare(path);
    const file = new ConfigFile(path, clients.cursor);
    file.remove("other");
    file.save();
    expect(read(path)).not.toBe(usual);
    return path;
  }

  test.each([0o666, 0o664, 0o600])("keeps the mode %d, whatever the umask", (mode) => {
    expect(statSync(changed((path) => chmodSync(path, mode))).mode & 0o777).toBe(mode);
  });

  test.runIf(process.getuid?.() === 0)("keeps its owner under sudo", () => {
    expect(statSync(changed((path) => chownSync(path, 1234, 5678)))).toMatchObject({ uid: 1234, gid: 5678 });
  });

  test("keeps its hard links", () => {
    const path = changed((file) => linkSync(file, `${file}.linked`));
    expect(read(`${path}.linked`)).toBe(read(path));
  });
});

describe("the file", () => {
  test("--dry-run writes nothing, runs nothing and shows no secret", async () => {
    const { home, install } = setUp({ "shop/tools/greet.ts": tool('console.error("ran")') });
    const secrets = [
      "--env",
      "A=hunter2",
      "--header",
      "X-Key: hunter2",
      "--store",
      "postgres://me:hunter2@127.0.0.1/db",
    ];
    const { code, stdout, stderr } = await install([
      "cursor",
      ".",
      "http://127.0.0.1:1/mcp?k=hunter2",
      ...secrets,
      "--dry-run",
    ]);
    // From 22.8, Node keeps what it compiles of any command there.
    const files = readdirSync(home).filter((name) => name !== ".cache");
    expect({ code, stderr, files }).toEqual({ code: 0, stderr: "", files: ["shop"] });
    expect(stdout).toMatch(/^Would add "shop"[^]*"A": "\*\*\*"/);
    expect(stdout).not.toContain("hunter2");
  });

  test("a second run keeps the user's own fields, and a third changes nothing", async () => {
    const { cursor, servers, install } = setUp();
    await install(["cursor", "--name", "mine", "--env", "A=1", "--env", "B"], { B: "from the shell" });
    write(cursor, read(cursor).replace('"type"', '"timeout": 5, // Slow\n"type"'));
    expect((await install(["cursor", "--env", "A=2"])).stdout).toContain('Updated "mine"');
    expect(Object.keys(servers())).toEqual(["mine"]);
    expect(servers().mine).toMatchObject({ timeout: 5, env: { A: "2", B: "from the shell" } });
    expect(read(cursor)).toContain("// Slow");
    const backup = read(`${cursor}.toolwright.bak`);
    expect((await install(["cursor"])).stdout).toContain("already has");
    expect(read(`${cursor}.toolwright.bak`)).toBe(backup);
  });

  test.each([
    [{ env: { KEY: "hunter2" } }, true],
    [{ args: ["--token", "hunter2"] }, true],
    [{}, false],
  ])("--remove warns of what the backup keeps of %j: %s", async (fields, warns) => {
    const before = JSON.stringify({ mcpServers: { shop: { command: "other", ...fields } } });
    const { cursor, install } = setUp({ ".cursor/mcp.json": before });
    const { code, stdout, stderr } = await install(["cursor", "--remove", "--name", "shop"]);
    expect([code, stderr.includes(`still in ${cursor}.toolwright.bak`)]).toEqual([0, warns]);
    expect(stdout + stderr).not.toContain("hunter2");
  });

  test("another server of the same name is replaced or removed only by --name", async () => {
    const before = '{"mcpServers": {"shop": {"command": "other", "env": {"THEIRS": "x"}}}}';
    const { cursor, servers, install } = setUp({ ".cursor/mcp.json": before });
    for (const flags of [[], ["--remove"]])
      expect(await install(["cursor", ...flags])).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("--name shop"),
      });
    expect(read(cursor)).toBe(before);
    expect((await install(["cursor", "--name", "shop"])).stdout).toContain("Replaced");
    expect(servers().shop).not.toHaveProperty("env");
  });

  test.each([
    ["a BOM", Buffer.from(`\ufeff${usual}`)],
    ["UTF-16", Buffer.from(`\ufeff${usual}`, "utf16le")],
  ])("one with %s becomes plain UTF-8, and its backup is exact", async (_, bytes) => {
    const { cursor, install } = setUp({ ".cursor/mcp.json": bytes });
    await install(["cursor", "--remove", "--name", "other"]);
    expect(read(cursor)).toMatch(/^\{\n {4}\/\/ Mine/);
    expect(readFileSync(`${cursor}.toolwright.bak`)).toEqual(bytes);
  });

  test.each(["[]", '{"mcpServers": []}', '{"mcpServers": "x"}'])("%s is refused", async (before) => {
    const { cursor, install } = setUp({ ".cursor/mcp.json": before });
    expect([(await install(["cursor"])).code, read(cursor)]).toEqual([1, before]);
  });

  test.skipIf(process.platform === "win32")(
    "a link stays a link, and no file becomes readable to more people",
    async () => {
      const { home, cursor, install } = setUp({ "dotfiles/mcp.json": usual, ".cursor/other": "" });
      chmodSync(join(home, "dotfiles/mcp.json"), 0o640);
      symlinkSync("../dotfiles/mcp.json", cursor);
      await install(["cursor", "--remove", "--name", "other"]);
      await install(["codex"]);
      expect([lstatSync(cursor).isSymbolicLink(), parse(read(cursor)).mcpServers]).toEqual([true, {}]);
      const modes = [cursor, `${cursor}.toolwright.bak`, join(home, ".codex/config.toml")].map(
        (file) => statSync(file).mode & 0o777,
      );
      expect(modes).toEqual([0o640, 0o600, 0o600]);
    },
  );

  test.each([
    [["cursor", "nowhere"], 1, /There is no folder or file/],
    [["cursor", ".."], 1, /is not a project/],
    [["cursor", "--", "no-such-program"], 1, /There is no program/],
    [["cursor", "--env", "hunter2!"], 2, /^(?!.*hunter2).*NAME=value/],
    [["cursor", "--env", "NOT_SET_ANYWHERE"], 2, /NOT_SET_ANYWHERE is not set/],
    [["cursor", "--env", "A=1", "--env", "hunter2"], 2, /^(?!.*hunter2).*--env number 2 .* not set/],
    [["cursor", "--secret", "NOT_SET"], 2, /GIT_MCP_SECRET_NOT_SET is not set.*--secret NOT_SET=value/],
    [["cursor", "tools"], 1, /tools is not a project, but lies in one\. Name .*shop, or/],
    [["cursor", "gramps", "."], 2, /takes no other source/],
    [["cursor", "gramps", "--home"], 2, /gramps takes no --home/],
    [["claude"], 2, /claude-code, claude-desktop/],
    [["cursor", "--remove"], 0, /^$/],
  ])("%j writes nothing", async (args, code, message) => {
    const { cursor, install } = setUp();
    expect(await install(args)).toMatchObject({ code, stderr: expect.stringMatching(message) });
    expect(existsSync(dirname(cursor))).toBe(false);
  });
});

describe("the server", () => {
  const needsKey = `import { defineApp } from "toolwright";
if (process.env.SHOP_KEY !== "right") throw new Error("SHOP_KEY is missing");
export default defineApp({});`;

  test("is started with the environment that the client would give it", async () => {
    const { install } = setUp({ "shop/toolwright.config.ts": needsKey });
    const shell = { SHOP_KEY: "right" };
    const failed = await install(["cursor"], shell);
    expect(failed).toMatchObject({ code: 1, stderr: expect.stringMatching(/SHOP_KEY is missing[^]*does not start/) });
    expect((await install(["claude-code"], shell)).code).toBe(0);
    const filled = await install(["cursor", "--env", "SHOP_KEY=${env:SHOP_KEY}"], shell);
    expect(filled).toMatchObject({ code: 0, stderr: expect.stringContaining("a part of SHOP_KEY as a variable") });
  });

  test("a tool file that does not load fails the trial, in plain words", async () => {
    const { servers, install } = setUp({ "shop/tools/hi.ts": tool("tool({,,});") });
    const { code, stdout, stderr } = await install(["cursor"]);
    expect({ code, stderr }).toEqual({
      code: 1,
      stderr: expect.stringMatching(/^error: .*hi\.ts[^]*starts with an error/),
    });
    expect(stdout + stderr).not.toMatch(/"level"|It starts|Restart/);
    expect(servers()).toHaveProperty("shop");
  });

  test.each([
    ["its own", "shop"],
    ["another server's", "other"],
  ])("a failed trial leaves %s entry and the backup as they were", async (_, name) => {
    const { cursor, install } = setUp({ ".cursor/mcp.json": usual });
    await install(["cursor"]);
    const files = () => [read(cursor), read(`${cursor}.toolwright.bak`)];
    const before = files();
    expect(await install(["cursor", "--name", name, "--profile", "nope"])).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringMatching(/no profile "nope"[^]*was left as it is/),
    });
    expect(files()).toEqual(before);
  });

  test.each([
    ["another setting", "dark", 0],
    ["the entry", "other", 1],
  ])("a change to %s during the trial is kept", async (_, word, code) => {
    const edit = `import fs from "node:fs";
fs.writeFileSync(process.env.FILE, fs.readFileSync(process.env.FILE, "utf8").replace(': "${word}"', ': "edited"'));`;
    const { cursor, servers, install } = setUp({ ".cursor/mcp.json": usual, "shop/tools/greet.ts": tool(edit) });
    expect((await install(["cursor", "--name", "other", "--env", `FILE=${cursor}`])).code).toBe(code);
    expect([read(cursor).includes('"edited"'), "args" in servers().other]).toEqual([true, code === 0]);
  });

  test("several sources and serve's flags get absolute paths", async () => {
    const { project, servers, install } = setUp();
    const { url } = await serve("http");
    const script = relative(project, foreignServer[1]);
    const flags = ["--store", "state.db", "--target", "portable", "--prefix", "f"];
    expect((await install(["cursor", "a=tools/greet.ts", `b=${url}`, ...flags, "--", "node", script])).code).toBe(0);
    const { args, env } = servers().greet;
    const program = expect.stringMatching(/[\\/]node(\.exe)?$/);
    expect(args.slice(2)).toEqual(
      [
        "--target",
        "portable",
        "--store",
        join(project, "state.db"),
        `a=${join(project, "tools/greet.ts")}`,
        `b=${url}`,
      ].concat(["--prefix", "f", "--", program, foreignServer[1]]),
    );
    expect(env.PATH).not.toContain("node_modules");
  });

  test.each([
    ["toolwright.config.ts", 'export default defineApp({ sources: [{ command: ["npx", "other"] }] });', "."],
    ["mcp.json", '{ "mcpServers": { "other": { "command": "npx" } } }', "mcp.json"],
  ])("an entry gets the shell's PATH if its %s starts a program", async (file, text, source) => {
    const { install } = setUp({ [`shop/${file}`]: text });
    expect((await install(["cursor", source, "--dry-run"])).stdout).toContain('"PATH"');
  });

  test("a manifest's secret goes into the environment, and --trust-changed holds for one start", async () => {
    const { home, servers, install } = setUp();
    cpSync(join(repository, "examples/manifest"), join(home, "releases"), { recursive: true });
    const manifest = join(home, "releases/manifest.yml");
    expect((await install(["cursor", "../releases/manifest.yml", "--secret", "GITHUB_TOKEN=long-enough"])).code).toBe(
      0,
    );
    write(manifest, `${read(manifest)}# Changed\n`);
    expect((await install(["cursor", manifest, "--trust-changed"])).stdout).toContain("latest_release");
    expect(servers().releases).toMatchObject({
      args: [cli, "serve", manifest],
      env: { GIT_MCP_SECRET_GITHUB_TOKEN: "long-enough" },
    });
  });

  test("gramps is logged in to, even beside a folder of that name", async () => {
    const { url } = await startApi();
    const settings = `GRAMPS_API_URL=${url}\nGRAMPS_USERNAME=owner`;
    const { project, servers, install } = setUp({ "shop/gramps/tree.txt": settings });
    const args = ["cursor", "gramps", "--settings", "gramps/tree.txt", "--profile", "compact", "--env"];
    const wrong = await install([...args, "GRAMPS_PASSWORD=wrong-pw"]);
    expect(wrong).toMatchObject({ code: 0, stderr: expect.stringMatching(/cannot log in yet.*did not accept/) });
    const right = await install([...args, "GRAMPS_PASSWORD=owner-pw"]);
    expect(right.stdout).toMatch(/has 15 tools.*\nConnected to .* as owner.*\nPrivacy: .*=strict/);
    expect(JSON.stringify([wrong, right])).not.toContain("-pw");
    expect(servers().gramps.args).toEqual([
      cli,
      "gramps",
      "--profile",
      "compact",
      "--settings",
      join(project, "gramps/tree.txt"),
    ]);
  });

  test.each([
    [{ path: "/a/My Café_tools" }, "My-Cafe-tools"],
    [{ path: "/a/orders/mcp" }, "orders"],
    [{ path: "/a/工具" }, "tools"],
    [{ manifest: "https://example.org/me/docs/main/.mcp/manifest.yml" }, "docs"],
    [{ url: "https://mcp.linear.app/mcp" }, "linear"],
    [{ url: "http://127.0.0.1:8000/mcp" }, "tools"],
    [{ command: ["npx", "-y", "@scope/server-files@1.2.3", "/tmp"] }, "server-files"],
    [{ command: ["node", "/a/weather/dist/index.js"] }, "weather"],
    [{ command: ["npx", "--token", "hunter2", "weather"] }, "weather"],
    [{ command: ["docker", "run", "-e", "API_KEY", "example.org/me/weather"] }, "weather"],
  ])("%j is called %s", (location, name) => expect(defaultName([location])).toBe(name));
});

test("a second run does not take away an entry's profile", async () => {
  const config = `import { defineApp } from "toolwright";
    export default defineApp({ profiles: { support: { tools: ["greet"] } } });`;
  const { install, servers } = setUp({ "shop/toolwright.config.ts": config });
  await install(["cursor", "--profile", "support"]);
  const refused = await install(["cursor", "--env", "KEY=new"]);
  expect(refused.code).toBe(1);
  expect(refused.stderr).toContain('"shop" has --profile support, which this command would take away');
  expect(servers().shop.args).toContain("--profile");
  expect((await install(["cursor", "--profile", "support", "--env", "KEY=new"])).code).toBe(0);
});
