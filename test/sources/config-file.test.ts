import { join } from "node:path";
import { expect, test } from "vitest";
import { loadProject } from "../../src/sources/project/source.ts";
import { clientOf } from "../support/client.ts";
import { folderWith } from "../support/process.ts";

const IMPORT = 'import { defineApp } from "toolwright";\n';
const config = (...lines) => `${IMPORT}export default defineApp({\n${lines.join("\n")}\n});`;
const GUARDED = config('policies: { a: { consent: "always" } },');
const load = (files) => loadProject(folderWith({ "tools/_none.ts": "", ...files }));

test.each([
  ["toolwright.conf.ts", GUARDED],
  ["toolwright.config.tsx", GUARDED],
  ["toolwright.config.ts.txt", GUARDED],
  ["toolwright.config", GUARDED],
  ["toolwright.ts", GUARDED],
  ["src/toolwright.config.ts", GUARDED],
  ["tools/toolwright.config.ts", GUARDED],
  ["toolwright.config.json", "{}"],
  [".toolwrightrc", '{ "policies": {} }'],
])("%s stops the start, since it would be ignored", async (name, text) => {
  await expect(load({ [name]: text })).rejects.toThrow(`${join(name)} would be ignored`);
});

test("a second config beside the real one stops the start", async () => {
  const files = { "toolwright.config.ts": config(), "toolwright.config.yml": "policies: {}" };
  await expect(load(files)).rejects.toThrow("toolwright.config.yml would be ignored");
});

test.each([
  ["a program with our name", { "toolwright.ts": 'import { createServer } from "toolwright/server";' }],
  ["backups", { "toolwright.config.ts.bak": GUARDED, "toolwright.config.ts~": GUARDED }],
  ["a project in a subfolder", { "src/toolwright.config.ts": GUARDED, "src/tools/_none.ts": "" }],
  [
    "data that the config imports",
    { "toolwright.config.json": "{}", "toolwright.config.ts": `import "./toolwright.config.json";\n${config()}` },
  ],
])("%s: nothing is taken for a misnamed config", async (_, files) => {
  expect((await load(files)).problems).toEqual([]);
});

test.each([
  [`${IMPORT}\nexport const app = defineApp({});`, ":3: Its default export must be an app"],
  [`${config()}\nexport const policies = {};`, ':5: The export "policies" would be ignored'],
  [config('name: "a",', "// policy: is gone", "policy: {},"), ':5: defineApp() has no field "policy"'],
  [config('name: "a",', 'auth: "yes",'), ':4: defineApp(): "auth" must be'],
  [config("policies: {", "a: { consent: true },", "b: {", 'consent: "yes" } },'), ':6: The policy "b": "consent"'],
  [config("profiles: {", '"my own": {', "tols: [] } },"), ':5: The profile "my own" has no field "tols"'],
])("a mistake in a config names its line: %#", async (text, message) => {
  await expect(load({ "toolwright.config.ts": text })).rejects.toThrow(`toolwright.config.ts${message}`);
});

test.each([
  [["policies", "files_*"], "toolwright.config.ts:7"],
  [["policies", "search"], "toolwright.config.ts:8"],
  [["profiles", "guest", "tools", "search"], "toolwright.config.ts:4"],
  [["profiles", "staff", "tools", "a"], "mcp.yml:2"],
  [["profile"], "toolwright.config.ts:5"],
])("%j is located at %s", async (path, origin) => {
  const { locate } = await load({
    "config/mcp.yml": "staff:\n  tools: [a]\n",
    "toolwright.config.ts": config(
      "profiles: { guest: { tools: [",
      '"search"] } },',
      'profile: "guest",',
      "policies: {",
      '"files_*": { consent: true },',
      "search: { consent: true } },",
    ),
  });
  expect(locate(path)).toContain(origin);
});

test.each(["files_{delete,move}", "!search"])("the policy %s is refused with its line", async (glob) => {
  const root = folderWith({ "toolwright.config.ts": config("policies: {", `"${glob}": { consent: true },`, "},") });
  await expect(clientOf(root)).rejects.toThrow(/toolwright\.config\.ts:4: .*only \* has a meaning/);
});
