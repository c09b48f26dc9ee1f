import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { unzipSync } from "fflate";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { gatherDependencies } from "../../src/cli/bundle/dependencies.ts";
import { ownFiles } from "../../src/cli/bundle/own-files.ts";
import { readProfiles } from "../../src/sources/project/profiles-file.ts";
import { folderWith } from "../support/process.ts";
import { bundle, connectTo, pkg, repositoryWithManifest, shop } from "./bundle-support.ts";

const TOKEN = `ghp_${"a1".repeat(18)}`;
const pathsOf = ({ contents }) => [...contents.keys()].map((path) => path.replace("source/", ""));
const blank = (...paths) => Object.fromEntries(paths.map((path) => [path, ""]));

test("a project's bundle runs on its own, and keeps its state outside its folder", { timeout: 240_000 }, async () => {
  const cwd = folderWith({ ...shop, ".env": "SHOP_KEY=from-the-file", ".toolwright/store.db": "" });
  const built = await bundle(["--env", "SHOP_KEY", "--env", "REGION?"], {
    cwd,
    env: { SHOP_KEY: "from-the-shell" },
  });
  expect(built).toMatchObject({ code: 0, stderr: "Left out .env: an environment file\n" });

  const files = unzipSync(readFileSync(join(cwd, "shop.mcpb")));
  expect(Object.keys(files).filter((path) => /\.env$|\.toolwright|linter|vitest|\.d\.ts$/.test(path))).toEqual([]);
  expect(
    Object.values(files).some((bytes) => /from-the-(file|shell)/.test(Buffer.from(bytes).toString("latin1"))),
  ).toBe(false);
  const [root, home] = [folderWith(files), folderWith()];
  expect(JSON.parse(readFileSync(join(root, "manifest.json"), "utf8"))).toMatchObject({
    name: "shop",
    display_name: "Shop",
    version: "1.0.0",
    author: { name: "Acme" },
    tools: expect.arrayContaining([{ name: "greet", description: "Greets" }]),
    compatibility: { platforms: ["darwin", "win32", "linux"] },
    user_config: { shop_key: { required: true, sensitive: true }, region: { required: false, sensitive: false } },
  });

  const args = [join(root, "server/index.mjs"), "--added-by-the-host"];
  const client = await connectTo({ args, env: { SHOP_KEY: "key", REGION: "${user_config.region}" } }, home);
  expect((await client.callTool({ name: "greet" })).content[0].text).toBe("old new key nowhere!");
  expect([existsSync(join(home, "toolwright/shop/store.db")), existsSync(join(root, "source/.toolwright"))]).toEqual([
    true,
    false,
  ]);
});

test("a bundle that would not run is not written", { timeout: 240_000 }, async () => {
  const cwd = folderWith({ ...shop, "tools/greet.ts": `import "linter";\n${shop["tools/greet.ts"]}` });
  const { code, stderr } = await bundle([], { cwd });
  expect({ code, stderr }).toEqual({
    code: 1,
    stderr: expect.stringMatching(/on its own[^]*greet\.ts.*linter[^]*"dependencies"/),
  });
  expect(readdirSync(cwd)).not.toContain("shop.mcpb");
});

test("a config that needs .env is told to check for it, and to ask for its values", { timeout: 240_000 }, async () => {
  const config = (top) => `${top}\n${shop["toolwright.config.ts"]}`;
  const unguarded = config('process.loadEnvFile(new URL(".env", import.meta.url));');
  const cwd = folderWith({ ...shop, ".env": "SHOP_KEY=from-the-file", "toolwright.config.ts": unguarded });
  const { code, stderr } = await bundle([], { cwd });
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringMatching(/only if it exists.*--env NAME/) });
  expect(stderr).not.toMatch(/mcpbignore|dependencies/);

  writeFileSync(join(cwd, "toolwright.config.ts"), config(""));
  expect((await bundle(["--env", "SHOP_KEY"], { cwd })).code).toBe(0);
});

describe("--dry-run", () => {
  test("settings that are not set get stand-ins that differ", async () => {
    const config = `import { defineApp } from "toolwright"; import { apiKeys } from "toolwright/server";
      export default defineApp({ authenticate: apiKeys(["A", "B"].map((id) => ({ key: process.env[id], user: { id } }))) });`;
    const [first] = await listed({ ...shop, "toolwright.config.ts": config }, "--env", "A", "--env", "B");
    expect(first).toContain("It asks for: A, B.");
  });

  const listed = async (files, ...args) => {
    const { stdout, stderr } = await bundle(["--dry-run", ...args], { cwd: folderWith(files) });
    return [stdout.split("\n")[0] || stderr, ...(stdout.match(/(?<=^ {2}source\/).*/gm) ?? [])];
  };

  test("a manifest brings only the files that it names, and its secret is asked for", async () => {
    expect(await listed(repositoryWithManifest)).toEqual([
      "Would write docs.mcpb: 1 tool. It asks for: API_TOKEN.",
      ".mcp/manifest.yml",
      ".mcp/ask.js",
      "README.md",
      "pages/one.md",
    ]);
  });

  test.each([
    ["a resource", "../README.md", "../../private/notes.md", "outside the manifest's project"],
    ["a prompt's folder", "../pages/", "../../private/", "outside the manifest's project"],
    ["a script", "ask.js", "../../private/notes.md", "outside the manifest's project"],
    ["a hidden file", "../README.md", "../.notes.md", "cannot serve a hidden file"],
  ])("a manifest cannot bring %s that it may not serve", async (_, from, to, cause) => {
    const manifest = repositoryWithManifest[".mcp/manifest.yml"].replace(from, to);
    const repository = { ...repositoryWithManifest, ".mcp/manifest.yml": manifest, ".notes.md": "Mine" };
    const files = Object.fromEntries(Object.entries(repository).map(([path, text]) => [`repo/${path}`, text]));
    const lines = await listed({ ...files, "private/notes.md": "Mine" }, "repo/.mcp/manifest.yml");
    expect(lines).toEqual([expect.stringContaining(cause)]);
  });

  test("a hidden file in the folder that a prompt chooses from is left out", async () => {
    const lines = await listed({ ...repositoryWithManifest, "pages/.draft.md": "Mine" });
    expect(lines).toContain("pages/one.md");
    expect(lines).not.toContain("pages/.draft.md");
  });

  test("the secret of a manifest that a config includes is asked for", async () => {
    const config =
      'import { defineApp } from "toolwright";\nexport default defineApp({ sources: [".mcp/manifest.yml"] });';
    expect((await listed({ ...repositoryWithManifest, "toolwright.config.ts": config }))[0]).toContain(
      "asks for: API_TOKEN",
    );
  });

  const tool = 'import { tool } from "toolwright";\nexport default tool({ description: "A", execute: () => "" });';

  test("a file outside any project brings only what it imports", async () => {
    const files = { "one.ts": `import "./lib/helper.ts";\n${tool}`, "lib/helper.ts": "export {};", "taxes.pdf": "" };
    expect(await listed(files, "one.ts")).toEqual(["Would write one.mcpb: 1 tool.", "one.ts", "lib/helper.ts"]);
  });

  test("rules for the tools are packed although git ignores them, and may not be outside", async () => {
    const files = {
      ".git/HEAD": "",
      "app/.opencode/tools/a.ts": tool,
      "app/opencode.json": "{}",
      ".gitignore": "*.json",
    };
    expect(await listed(files, "app")).toContain("opencode.json");
    expect((await listed({ ...files, "opencode.json": "{}" }, "app"))[0]).toContain("has rules for these tools");
  });

  test("so is every other file that restricts them", async () => {
    const rules = {
      ".opencode/agent/build.md": "---\npermission:\n  a: ask\n---\n",
      "config/mcp.yml": "primary:\n  tools: [a]\n",
      "opencode.json": JSON.stringify({ permission: { edit: { "{file:private.txt}": "deny" } } }),
      "private.txt": "private/*",
    };
    const plugin = `import { tool } from "@opencode-ai/plugin";
      export default tool({ description: "A", args: {}, execute: async () => "" });`;
    const [, ...files] = await listed({ ...rules, "tools/a.ts": plugin, ".gitignore": Object.keys(rules).join("\n") });
    expect(files.toSorted()).toEqual([...Object.keys(rules), "tools/a.ts"]);
  });
});

test.each([
  [["--env", "KEY=hunter2"], {}, 2, /never holds one/],
  [["--", "node", "server.js"], {}, 2, /toolwright install/],
  [["--home"], {}, 2, /your own settings/],
  [["--out", "package.json"], {}, 2, /ends in \.mcpb/],
  [["http://me:hunter2@127.0.0.1:1/mcp"], {}, 1, /may be a secret/],
  [[`http://127.0.0.1:1/s/${"hunter2".repeat(4)}/mcp`], {}, 1, /may be a secret/],
  [[], { "tools/bad.ts": "export default (" }, 1, /bad\.ts:1[^]*not all of the source loads/],
  [[], { "package.json": pkg({ dependencies: { absent: "*" } }) }, 1, /needs absent, which is not installed/],
  [[], { "keys.ts": `\nconst token = "${TOKEN}";` }, 1, /keys\.ts:2: This looks like a GitHub token/],
  [["--env", "PIN"], { "notes.txt": "hunter2hunter2" }, 1, /notes\.txt: This holds the value of a setting/],
  [
    [],
    { "toolwright.config.ts": shop["toolwright.config.ts"].replace("title", 'sources: [".."], title') },
    1,
    /outside the project/,
  ],
])("refuses %j with %j", async (args, files, code, message) => {
  const result = await bundle(args, {
    cwd: folderWith({ ...shop, ...files }),
    env: { PIN: "hunter2hunter2" },
  });
  expect(result).toMatchObject({ code, stdout: "", stderr: expect.stringMatching(message) });
  expect(result.stderr).not.toMatch(/hunter2|ghp_/);
});

describe("a project's files", () => {
  test("no ignore file brings back secrets or state", () => {
    const root = folderWith({
      ...blank(
        ".env",
        "a/.env.local",
        ".dev.vars",
        ".dev.vars.staging",
        "id_rsa",
        ".npmrc",
        ".mcp.json",
        ".cursor/mcp.json",
        "opencode.json.toolwright.bak",
      ),
      ...blank(".git/config", ".toolwright/store.db", "calls.txt", "calls.txt.1", "old.mcpb", ".env.example"),
      "renamed.bin": "SQLite format 3\0 CREATE TABLE toolwright_events",
      ".mcpbignore": "!*\n.mcpbignore",
    });
    expect(pathsOf(ownFiles(root, "source", { state: [join(root, "calls.txt")] }))).toEqual([".env.example"]);
  });

  test("state is known by its contents, under any name", () => {
    const root = folderWith({
      young: "SQLite format 3\0",
      "young-wal": "CREATE TABLE toolwright_events",
      "young-shm": "",
      "calls.txt": '{"time":"2027-01-01T00:00:00.000Z","event":"call","user":"ada"}\n',
      "people.dat": "SQLite format 3\0",
      "people.dat-wal": "",
      "words.dat": "SQLite format 3\0",
      ".mcpbignore": "!young*\n!calls.txt\n!words.dat",
    });
    expect(pathsOf(ownFiles(root, "source"))).toEqual(["words.dat"]);
  });

  test("clients' settings, editors' copies and what git excludes stay behind", () => {
    const root = folderWith({
      ...blank("mcp.json", "claude_desktop_config.json", ".claude.json", ".kiro/settings/a.json", "mine.txt"),
      ...blank(".env~", "#.env#", ".npmrc.bak", ".npmrc.swp", "opencode.json.orig"),
      ".git/info/exclude": "mine.txt",
      "a/mcp.json": '{"schemaVersion": "1.0"}',
    });
    expect(pathsOf(ownFiles(root, "source"))).toEqual(["a/mcp.json"]);
  });

  test("follow .gitignore at each level, and .mcpbignore has the last word", () => {
    const root = folderWith({
      ...blank(
        ".git/config",
        "app/a.tmp",
        "app/keep.tmp",
        "app/built/a.js",
        "app/sub/b.txt",
        "app/sub/c.txt",
        "app/big.bin",
      ),
      ...blank("app/data.db", "app/words.db", "app/package-lock.json"),
      ".gitignore": "*.tmp\n",
      "app/.gitignore": "\ufeffbuilt/\r\n!keep.tmp\r\n",
      "app/sub/.gitignore": "/b.txt",
      "app/.mcpbignore": "big.bin\r!built/\n!words.db",
    });
    expect(pathsOf(ownFiles(join(root, "app"), "source"))).toEqual(["built/a.js", "keep.tmp", "sub/c.txt", "words.db"]);
  });

  test("what the user has git ignore everywhere is left out", () => {
    const home = folderWith({ "git/ignore": "*.private\nbuilt/\n", gitconfig: "" });
    vi.stubEnv("XDG_CONFIG_HOME", home);
    vi.stubEnv("GIT_CONFIG_GLOBAL", join(home, "gitconfig"));
    onTestFinished(() => void vi.unstubAllEnvs());
    const root = folderWith({ ...blank("a.txt", "sub/notes.private", "built/a.js"), ".mcpbignore": "!built/" });
    expect(pathsOf(ownFiles(root, "source"))).toEqual(["a.txt", "built/a.js"]);
  });

  test("an agent's settings keep their permissions, and lose their keys", () => {
    const root = folderWith({
      "opencode.json": JSON.stringify({
        provider: { key: TOKEN },
        providers: { acme: { settings: { apiKey: "plain" } } },
        mcp: { servers: {} },
        future: "plain",
        permission: "ask",
        permissions: [{ action: "edit", resource: "*", effect: "deny" }],
      }),
    });
    const { text }: any = ownFiles(root, "source").contents.get("source/opencode.json");
    expect(JSON.parse(text)).toEqual({
      permission: "ask",
      permissions: [{ action: "edit", resource: "*", effect: "deny" }],
    });
  });

  test("an agent's settings under a name that we do not read are left out", () => {
    const root = folderWith(blank(".opencode.json", "opencode.local.jsonc", ".opencode/config.json", "config.json"));
    expect(pathsOf(ownFiles(root, "source"))).toEqual(["config.json"]);
  });

  test("a file that an agent's settings read is left out unless it is asked for", () => {
    const settings = { provider: { apiKey: "{file:acme.txt}" }, agent: { build: { prompt: "{file:./prompt.md}" } } };
    const root = folderWith({
      ...blank("acme.txt", "prompt.md"),
      "opencode.json": JSON.stringify(settings),
      ".mcpbignore": "!prompt.md",
    });
    expect(pathsOf(ownFiles(root, "source"))).toEqual(["opencode.json", "prompt.md"]);
  });

  test.each([
    [
      "default: &default\n  oauth: { client_secret: plain }\n  profiles: { primary: { tools: [a] } }\nshared: *default\n",
      { primary: { tools: ["a"] } },
    ],
    ["primary:\n  tools: [a]\nredis_url: plain\n", { primary: { tools: ["a"] } }],
    ["shared:\n  redis_url: plain\n", {}],
  ])("config/mcp.yml keeps its profiles, and loses its logins: %#", (written, profiles) => {
    const root = folderWith({ "config/mcp.yml": written });
    const { text }: any = ownFiles(root, "source").contents.get("source/config/mcp.yml");
    expect(text).not.toContain("plain");
    expect(readProfiles(folderWith({ "config/mcp.yml": text })).profiles).toEqual(profiles);
  });

  test.skipIf(process.platform === "win32")("a link is followed only to what may be packed", () => {
    const root = folderWith(blank("outside.txt", "app/a.txt", "app/.env"));
    const links = { "b.txt": "a.txt", "c.txt": "../outside.txt", "d.txt": ".env", loop: ".", dead: "nothing" };
    for (const [name, target] of Object.entries(links)) symlinkSync(target, join(root, "app", name));
    expect(pathsOf(ownFiles(join(root, "app"), "source"))).toEqual(["a.txt", "b.txt"]);
  });
});

test("dependencies that are links, as pnpm and workspaces make them, become folders", () => {
  const root = folderWith({
    "app/package.json": pkg({ dependencies: { a: "*", shared: "*" } }),
    "node_modules/.pnpm/a@1/node_modules/a/package.json": pkg({ dependencies: { b: "*" } }),
    "node_modules/.pnpm/a@1/node_modules/b/package.json": pkg({ dependencies: { a: "*" }, os: [process.platform] }),
    "shared/package.json": pkg({ exports: { ".": { default: "./dist/index.js" } } }),
    "shared/.gitignore": "dist\nlocal.json",
    "shared/dist/index.js": "// hunter2",
    ...blank("shared/.env", "shared/local.json"),
  });
  mkdirSync(join(root, "app/node_modules"));
  symlinkSync(join(root, "node_modules/.pnpm/a@1/node_modules/a"), join(root, "app/node_modules/a"), "junction");
  symlinkSync(join(root, "shared"), join(root, "app/node_modules/shared"), "junction");
  const gathered = gatherDependencies([{ folder: join(root, "app"), at: "source" }]);
  expect(pathsOf(gathered).filter((path) => /^node_modules\/(a|b|shared)\//.test(path))).toEqual([
    "node_modules/a/package.json",
    "node_modules/shared/dist/index.js",
    "node_modules/shared/package.json",
    "node_modules/b/package.json",
  ]);
  expect(gathered.native).toEqual(["b"]);
  expect(gathered.linked).toEqual(["node_modules/shared/dist/index.js", "node_modules/shared/package.json"]);
  expect(() => gatherDependencies([{ folder: join(root, "app"), at: "source" }], ["hunter2"])).toThrow(
    "holds the value of a setting",
  );
});
