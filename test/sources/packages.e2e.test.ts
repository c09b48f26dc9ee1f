import { existsSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../support/process.ts";
import { list, pluginFile } from "./support/plugin.ts";

const marking = pluginFile("", 'await Bun.write(import.meta.path + ".ran", "");');

test.each(["mend-package.json", ".mendcode/package.json"])("%s lists folders and files", async (name) => {
  const root = folderWith({
    [name]:
      '\ufeff// Shared\r\n{ "artifacts": { "tools": ["./tools/", "more\\\\one.ts", "more/one.txt", ".mendcode/tools",] } }',
    "tools/listed.ts": pluginFile(),
    "more/one.ts": pluginFile(),
    "more/one.txt": "",
    "more/unlisted.ts": pluginFile(),
    ".mendcode/tools/usual.ts": pluginFile(),
  });
  expect(await list(root)).toMatchObject({ code: 0, lines: [], names: ["listed", "one", "usual"] });
  expect((await list(root, [name])).names).toEqual(["listed", "one", "usual"]);
});

test("no path leaves the package, by name or by link", async () => {
  const outer = folderWith({ "outside/evil.ts": marking, "pack/.mendcode/tools/good.ts": pluginFile() });
  const root = join(outer, "pack");
  const tools = ["../outside", join(outer, "outside"), "C:\\tools", "linked", "missing", ".mendcode/tools"];
  writeFileSync(join(root, "mend-package.json"), JSON.stringify({ artifacts: { tools } }, null, 1));
  symlinkSync(join(outer, "outside"), join(root, "linked"), "junction");
  symlinkSync(join(outer, "outside/evil.ts"), join(root, ".mendcode/tools/evil.ts"));
  expect(await list(root)).toMatchObject({
    code: 1,
    names: ["good"],
    lines: [
      ...[4, 5, 6, 7].map((line) =>
        expect.stringMatching(`^error: mend-package.json:${line}: .* leads out of the package`),
      ),
      expect.stringMatching('^error: mend-package.json:8: "missing" does not exist'),
      "error: .mendcode/tools/evil.ts: This is a link that leads out of the package.",
    ],
  });
  expect(existsSync(join(outer, "outside/evil.ts.ran"))).toBe(false);
});

test.each([
  ['{\n  "id": "a"\n  "version": 0\n}', "3: This is not valid JSON: comma expected."],
  ['```json\n{ "id": "a" }\n```', "1: This is a Markdown code block. Remove its ``` lines."],
  ['{\n\u00a0 "id": "a"\n}', "2: This line has a no-break space, as text from a web page does. Use a plain one."],
  ['{\n  "id":\u00a0"a"\n}', "2: This line has a no-break space, as text from a web page does. Use a plain one."],
  ["{\n  “id”: “a”\n}", "2: This line has curly quotes, as a word processor writes them. Use straight ones."],
  ['{\n"artifacts": {\n"tools": "tools" } }', '3: "tools" must be a list of paths, such as [".mendcode/tools"].'],
  ['{ "artifacts": { "tools": [\n5] } }', "2: 5 is not a path."],
  ['{ "artifacts": {\n"tool": [] } }', '2: Write "tools", also for a folder named tool.'],
  ["[]", "1: The file must hold a JSON object."],
])("a broken manifest gives its line, and the other tools keep working: %#", async (manifest, message) => {
  const root = folderWith({ "mend-package.json": manifest, ".mendcode/tools/good.ts": pluginFile() });
  expect(await list(root)).toMatchObject({ code: 1, names: ["good"], lines: [`error: mend-package.json:${message}`] });
});

test("of the packages that MendCode installed, the enabled ones are served", async () => {
  const installed = ".mendcode/packages/installed";
  const root = folderWith({
    ".mendcode/package.json": '{ "version": "1.0.0", "dependencies": {} }',
    ".mendcode/packages/state.json": JSON.stringify({
      version: 0,
      active: ["@team/bare", "listed", "off", "broken"],
      installed: {
        "@team/bare": { root: "../.." },
        listed: {},
        off: { enabled: false },
        idle: { enabled: true },
        broken: {},
      },
    }),
    [`${installed}/_team_bare/.mendcode/tools/bare.ts`]: pluginFile(),
    [`${installed}/listed/mend-package.json`]: '{ "artifacts": { "tools": ["lib"] } }',
    [`${installed}/listed/lib/listed.ts`]: pluginFile(),
    [`${installed}/listed/.mendcode/tools/unlisted.ts`]: pluginFile(),
    [`${installed}/off/.mendcode/tools/off.ts`]: pluginFile(),
    [`${installed}/idle/.mendcode/tools/idle.ts`]: pluginFile(),
    [`${installed}/broken/mend-package.json`]: "\n{,",
  });
  expect(await list(root)).toMatchObject({
    names: ["bare", "listed"],
    lines: [expect.stringContaining("installed/broken/mend-package.json:2:")],
  });
});
