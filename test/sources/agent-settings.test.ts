import { realpathSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { usedSettings } from "../../src/sources/plugin/settings-files.ts";
import { ruleFiles } from "../../src/sources/plugin/settings.ts";
import { loadFile, loadProject } from "../../src/sources/project/source.ts";
import { clientOf } from "../support/client.ts";
import { folderWith } from "../support/process.ts";
import { pluginFile } from "./support/plugin.ts";

const asking = (permission) =>
  pluginFile(
    `await context.ask({ permission: "${permission}", patterns: [args.path] }); return "ok";`,
    "",
    '{ path: tool.schema.string().default("private/a") }',
  );
const TOOLS = { ".opencode/tools/files_delete.ts": pluginFile(), ".opencode/tools/change.ts": asking("edit") };
const DENY = '{ "permission": { "files_delete": "deny" } }';
const rule = (action, resource, effect) => ({ action, resource, effect });

function project(settings, files = {}) {
  const text = typeof settings === "string" ? settings : JSON.stringify(settings, undefined, 2);
  return folderWith({ ...TOOLS, "opencode.json": text, ...files });
}

const served = async (root, options = {}) => (await loadProject(root, options)).items.map(({ name }) => name);

async function outcome(root, name, args = {}) {
  const client = await clientOf(root);
  const { isError, questions } = await client.call(name, args, { consent: true });
  return isError ? "refused" : questions.length > 0 ? "asked" : "ran";
}

function homeWith(files) {
  const home = folderWith(files);
  vi.stubEnv("HOME", home);
  vi.stubEnv("USERPROFILE", home);
  vi.stubEnv("XDG_CONFIG_HOME", "");
}

afterEach(() => vi.unstubAllEnvs());

describe("a rule for a path holds however the path is spelt", () => {
  const denying = (pattern) => project({ permission: { edit: { "*": "allow", [pattern]: "deny" } } });

  test.each([
    ["private/*", "./private/a"],
    ["private/*", "public/../private/a"],
    ["private/*", "private//a"],
    ["./private/*", "private/a"],
    ["private/", "private/a"],
    ["**/.env", ".env"],
  ])("%s denies %s", async (pattern, path) => {
    expect(await outcome(denying(pattern), "change", { path })).toBe("refused");
  });

  test("a relative rule denies an absolute path", async () => {
    const root = realpathSync(denying("private/*"));
    expect(await outcome(root, "change", { path: join(root, "private/a") })).toBe("refused");
  });

  test("an absolute rule denies a relative path", async () => {
    const root = realpathSync(denying("{env:PROJECT}/private/*"));
    vi.stubEnv("PROJECT", root);
    expect(await outcome(root, "change", { path: "private/a" })).toBe("refused");
  });

  test.each([
    ["private/*", "private-notes/a"],
    ["*/*", "a"],
    ["*wright*", "a"],
  ])("%s does not deny %s", async (pattern, path) => {
    expect(await outcome(denying(pattern), "change", { path })).toBe("ran");
  });

  test("what is allowed in a folder is not allowed above it", async () => {
    const root = project({ permission: { edit: { "public/*": "allow" } } });
    expect(await outcome(root, "change", { path: "public/a/../b" })).toBe("ran");
    expect(await outcome(root, "change", { path: "public/../a" })).toBe("asked");
  });
});

test.each(["opencode.yml", "opencode.json.txt", "opencod.json", ".opencode.json", ".opencode/opencode.json5"])(
  "rules in %s stop the start, since they would be ignored",
  async (name) => {
    await expect(served(folderWith({ ...TOOLS, [name]: DENY }))).rejects.toThrow(`${join(name)} would be ignored`);
  },
);

test("settings that a user switches to are not taken for misnamed ones", async () => {
  const root = folderWith({ ...TOOLS, "opencode.ci.json": DENY, "opencode2.json": DENY, "opencode.yml": "on: push" });
  expect(await served(root)).toEqual(["change", "files_delete"]);
});

describe("a denial of a tool holds", () => {
  test.each([
    { permissions: [rule("files_delete", "*", "deny")] },
    { permission: { files_delete: "allow" }, permissions: [rule("files_*", "*", "deny")] },
    { permission: "allow", policies: [rule("tool.use", "files_delete:*", "deny")] },
    { experimental: { policies: [rule("tool.use", "files_delete:*", "deny"), rule("provider.use", "*", "deny")] } },
    { agent: { build: { tools: { files_delete: false } }, plan: { permission: "deny" } } },
    { default_agent: "mine", agents: { mine: { permissions: [rule("files_delete", "*", "deny")] } } },
    { permission: { files_delete: { "*": "deny", "tmp/*": "allow" } } },
  ])("as %j", async (settings) => {
    expect(await served(project(settings))).toEqual(["change"]);
  });

  test("in the default agent's Markdown file", async () => {
    const file = "---\r\ndescription: Builds: all of it\r\npermission:\r\n  files_delete: deny\r\n---\r\nText";
    expect(await served(project({}, { ".opencode/agents/build.md": file }))).toEqual(["change"]);
  });

  describe.each(["OPENCODE", "MENDCODE"])("in the variable %s", (agent) => {
    test.each([
      ["CONFIG", () => join(folderWith({ "mine.json": DENY }), "mine.json")],
      ["CONFIG_DIR", () => folderWith({ "opencode.json": DENY })],
      ["CONFIG_CONTENT", () => DENY],
      ["PERMISSION", () => '{ "files_delete": "deny" }'],
    ])("_%s", async (suffix, value) => {
      vi.stubEnv(`${agent}_${suffix}`, value());
      expect(await served(project({}))).toEqual(["change"]);
    });
  });

  describe.each([false, true])("with home: %s", (home) => {
    test.each([".config/opencode/config.json", ".config/mendcode/mendcode.jsonc", ".opencode/opencode.json"])(
      "in ~/%s",
      async (file) => {
        homeWith({ [file]: DENY });
        expect(await served(project({}), { home })).toEqual(["change"]);
      },
    );
  });

  test("in a folder above the project", async () => {
    const outer = folderWith({ "opencode.json": DENY, "app/.opencode/tools/files_delete.ts": pluginFile() });
    expect(await served(join(outer, "app"))).toEqual([]);
  });

  test("in an administrator's folder", async () => {
    const root = project({ permission: { files_delete: "allow" } });
    await loadProject(root);
    vi.stubEnv("ProgramData", folderWith({ "opencode/opencode.json": DENY }));
    const platform = vi.spyOn(process, "platform", "get").mockReturnValue("win32");
    onTestFinished(() => platform.mockRestore());
    expect(await served(root)).toEqual(["change"]);
  });

  test("for a plugin tool in tools/", async () => {
    expect(await served(folderWith({ "opencode.json": DENY, "tools/files_delete.ts": pluginFile() }))).toEqual([]);
  });

  test("for a tool in tools/ that replaces it", async () => {
    const native = 'import { tool } from "toolwright"; export default tool({ execute() {} });';
    expect(await served(project(DENY, { "tools/files_delete.ts": native }))).toEqual(["change"]);
  });

  test("when its file is served alone", async () => {
    await expect(loadFile(join(project(DENY), ".opencode/tools/files_delete.ts"))).rejects.toThrow("switch off");
  });

  test("and the config's policies are still checked, knowing its name", async () => {
    expect(await loadProject(project(DENY))).toMatchObject({ isPartial: false, absentNames: ["files_delete"] });
  });
});

describe("a denial of what a tool asks for holds", () => {
  test.each([
    [{ permissions: [rule("*", "*", "allow"), rule("edit", "private/*", "deny")] }],
    [{ permission: { "*": "allow", edit: { "{env:FOLDER}/*": "deny" } } }],
    [{ permission: { "*": "allow", edit: { "{file:./folder.txt}/*": "{env:EFFECT}" } } }],
    ['{ "permission": { "*": "allow", "edit": {env:RULES} } } // {env:UNSET}'],
    [{ permission: "allow", policies: [rule("tool.use", "edit:private/*", "deny")] }],
  ])("as %j", async (settings) => {
    vi.stubEnv("FOLDER", "private");
    vi.stubEnv("EFFECT", "deny");
    vi.stubEnv("RULES", '{ "private/*": "deny" }');
    const root = project(settings, { "folder.txt": "private\n" });
    expect(await outcome(root, "change")).toBe("refused");
    expect(await outcome(root, "change", { path: "public/a" })).toBe("ran");
  });

  test("under the name that opencode 2 gives the permission", async () => {
    const root = project({ permissions: [rule("shell", "*", "deny")] }, { ".opencode/tools/run.ts": asking("bash") });
    expect(await outcome(root, "run")).toBe("refused");
  });
});

test("without --home, the home folder's settings allow nothing", async () => {
  homeWith({ ".config/opencode/opencode.json": '{ "permission": "allow" }' });
  expect(await outcome(project({}), "change")).toBe("asked");
});

test("a project lifts the home folder's denial, as it does in the agents", async () => {
  homeWith({ ".config/opencode/opencode.json": DENY });
  expect(await outcome(project({ permission: { files_delete: "allow" } }), "files_delete")).toBe("ran");
});

test.each([
  [{ permission: { files_delete: "ask" } }, "asked"],
  [{ permission: "ask" }, "asked"],
  [{ permissions: [rule("files_*", "*", "ask")] }, "asked"],
  [{ permission: { files_delete: { "prod*": "deny" } } }, "asked"],
  [{ permission: { "*": "ask", files_delete: "allow" } }, "ran"],
  [{ permission: { edit: "ask" } }, "ran"],
])("with %j, a tool that never calls ask() has %s", async (settings, expected) => {
  expect(await outcome(project(settings), "files_delete")).toBe(expected);
});

test("a tool that asks under its own name is judged by its patterns", async () => {
  const settings = { permission: { deploy: { "*": "deny", "public/*": "allow" } } };
  const root = project(settings, { ".opencode/tools/deploy.ts": asking("deploy") });
  expect(await outcome(root, "deploy", { path: "public/a" })).toBe("ran");
  expect(await outcome(root, "deploy")).toBe("refused");
});

describe("a mistake stops the start, and names its line", () => {
  test.each<[unknown, RegExp]>([
    ['{\n"permission": { "files_delete": "deny" }\n"theme": "x" }', /:3: This is not valid JSON/],
    ['{\n"permission": { "files_delete": "deny" },\n"permission": {} }', /:3: "permission" is set twice/],
    [{ permision: {} }, /:2: .* Did you mean "permission"/],
    [{ tool: { files_delete: false } }, /:2: .* Did you mean "tools"/],
    [{ perms: { files_delete: "deny" } }, /:2: The denial in "perms" has no effect/],
    [{ agent: { build: { permisson: {} } } }, /:4: .* Did you mean "permission"/],
    [{ agent: { build: { perms: { edit: { "private/*": "deny" } } } } }, /:4: The denial in "perms"/],
    [{ agent: { build: { rules: [rule("edit", "*", "deny")] } } }, /:4: The denial in "rules"/],
    [{ agent: { build: { access: { files_delete: { "*": "deny" } } } } }, /:4: The denial in "access"/],
    [{ agent: { biuld: { permission: "deny" } } }, /:3: .* Did you mean "build"/],
    [{ agents: { Build: { tools: { files_delete: false } } } }, /:3: .* Did you mean "build"/],
    [{ agent: { permission: { files_delete: "deny" } } }, /:3: The denial in "permission" .* an agent's name/],
    [{ tool_output: { maxLines: 5 } }, /:3: .* Did you mean "max_lines"/],
    [{ permissions: { files_delete: "deny" } }, /:2: "permissions" must be a list/],
    [{ permission: [] }, /:2: A list of rules goes under "permissions"/],
    [{ permission: { files_delete: "Deny" } }, /:3: A permission must be/],
    [{ tools: { files_delete: "false" } }, /:3: "files_delete" must be true or false/],
    [{ permissions: [{ action: "a", resource: "*", efect: "deny" }] }, /:6: .* "effect". It has "efect"/],
    [{ permissions: [rule("a", "*", "block")] }, /:6: A permission must be/],
    [{ permission: { files_delte: "deny" } }, /:3: .* Did you mean "files_delete"/],
    [{ tools: { "Files-Delete": false } }, /:3: .* Did you mean "files_delete"/],
    [{ permissions: [rule("files_delte", "*", "ask")] }, /:3: .* Did you mean "files_delete"/],
    [{ permission: { "file_*": "deny" } }, /:3: .* Did you mean "files_?\*"/],
    [{ permission: { "*_delte": "deny" } }, /:3: .* Did you mean "\*_delete"/],
    [{ permission: { "files_delete,change": "deny" } }, /:3: .* one rule for each name/],
    [{ permission: { "files_delete.ts": "deny" } }, /:3: .* Did you mean "files_delete"/],
    [{ permission: { edit: { "{private,secret}/*": "deny" } } }, /:3: .* one rule for each path/],
    [{ permission: { eidt: { "private/*": "deny" } } }, /:3: .* Did you mean "edit"/],
    [{ permission: { edit: { "{env:NOT_SET}/*": "deny" } } }, /:4: \{env:NOT_SET\} .* not set/],
    [{ permission: { edit: { "{file:gone}/*": "deny" } } }, /:4: \{file:gone\} .* no file/],
  ])("%j", async (settings, message) => {
    await expect(loadProject(project(settings))).rejects.toThrow(new RegExp(`opencode.json${message.source}`));
  });

  test.each([
    ["OPENCODE_PERMISSION", '{ "files_delete": deny }', "OPENCODE_PERMISSION:1: This is not valid JSON"],
    ["OPENCODE_CONFIG", "gone.json", "gone.json, which does not exist"],
  ])("in %s", async (name, value, message) => {
    vi.stubEnv(name, value);
    await expect(loadProject(project({}))).rejects.toThrow(message);
  });

  test.each([
    ["permisson:\n  files_delete: deny", /build.md:3: .* Did you mean "permission"/],
    ["perms:\n  files_delete: deny", /build.md:3: The denial in "perms"/],
    ['rules:\n  edit:\n    "private/*": "deny"', /build.md:3: The denial in "rules"/],
    ["files_delete: deny", /build.md:3: The denial in "files_delete"/],
    ["access: { files_delete: deny }", /build.md:3: The denial in "access"/],
  ])("in an agent's Markdown file: %j", async (lines, message) => {
    const file = `---\ndescription: Builds: all of it\n${lines}\n---\nText`;
    await expect(loadProject(project({}, { ".opencode/agents/build.md": file }))).rejects.toThrow(message);
  });

  test("without quoting what was filled in", async () => {
    vi.stubEnv("EFFECT", "swordfish");
    await expect(loadProject(project({ permission: "{env:EFFECT}" }))).rejects.toThrow('not "{env:EFFECT}"');
  });
});

test("rules for other tools, and the agents' other settings, are left alone", async () => {
  const root = project({
    model: "acme/large",
    provider: { acme: { options: { apiKey: "{file:~/gone}", baseURL: "{env:NOT_SET}" } } },
    permission: { webfetch: "deny", lint: "deny", "github_*": "ask", "fil*_move": "deny", files_move: "deny" },
  });
  expect(await served(root)).toEqual(["change", "files_delete"]);
});

test("a provider's option, a description and another agent's rules are not taken for lost denials", async () => {
  const options = { provider: { data_collection: "deny" } };
  const settings = {
    provider: { acme: { models: { large: { options } } } },
    agent: { build: { options, ...options }, builds: { permission: "deny" }, plan: { permission: "deny" } },
    mode: { plan: { permission: { edit: "deny" } } },
  };
  const file = "---\ndescription: Review: approve or deny\noptions:\n  provider:\n    data_collection: deny\n---\n";
  expect(await served(project(settings, { ".opencode/agents/build.md": file }))).toEqual(["change", "files_delete"]);
});

test("a rule may name a tool whose file failed to load", async () => {
  const root = project({ tools: { changes: false } }, { ".opencode/tools/changes.ts": "throw 1;" });
  expect(await served(root)).toEqual(["change", "files_delete"]);
});

test("a project with no tool of the agents' does not read their settings", async () => {
  const native = 'import { tool } from "toolwright"; export default tool({ execute() {} });';
  expect(await served(folderWith({ "opencode.json": "{", "tools/own.ts": native }))).toEqual(["own"]);
});

test("the used settings are the rules, without any login", () => {
  const used = { permission: "ask", agent: { build: { tools: { a: false } } }, experimental: { policies: [] } };
  const root = project({
    ...used,
    agent: { build: { ...used.agent.build, options: { apiKey: "x" } } },
    providers: { acme: { settings: { apiKey: "x" } } },
  });
  expect(JSON.parse(usedSettings(join(root, "opencode.json")))).toEqual(used);
});

test("a project's rule files include those that its rules refer to", () => {
  const settings = { permission: { edit: { "{file:a.txt}": "deny" } }, provider: { key: "{file:key.txt}" } };
  const root = project(settings, { "a.txt": "a", "key.txt": "x", ".opencode/agent/build.md": "" });
  expect(ruleFiles(root)).toEqual(
    ["opencode.json", "a.txt", ".opencode/agent/build.md"].map((name) => join(root, name)),
  );
});

test("an agent's tool has a hash that follows its code", async () => {
  const hashOf = async (text) => (await loadProject(folderWith({ ".opencode/tools/a.ts": text }))).items[0].codeHash;
  expect(await hashOf(pluginFile("return 1;"))).not.toBe(await hashOf(pluginFile("return 2;")));
});
