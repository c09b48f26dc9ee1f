import { expect, onTestFinished, test } from "vitest";
import { createTestClient } from "../../src/testing/index.ts";
import { folderWith } from "../support/process.ts";
import { run } from "./support.ts";

const toolFile = (fields = "") =>
  `import { tool } from "toolwright"; export default tool({ ${fields} execute: () => "ok" });`;
const config = (fields) => `import { defineApp } from "toolwright"; export default defineApp({ ${fields} });`;
const PROFILES = 'profiles: { primary: { tools: ["open"] }, staff: { tools: ["wipe"] } }';
const project = (fields, rules = "") => ({
  "tools/open.ts": toolFile(),
  "tools/wipe.ts": toolFile(rules),
  "toolwright.config.ts": config(fields),
});

async function hintFor(name, files, ...flags) {
  const cwd = folderWith(files);
  const home = folderWith({ ".mendcode/tools/mine.ts": "" });
  const { code, stderr } = await run(["call", name, ...flags], { cwd, env: { HOME: home, USERPROFILE: home } });
  expect(code).toBe(1);
  return /(?:Unknown tool|is not a project).*\n(.*)/.exec(stderr)[1];
}

test.each([
  ["a profile", project(PROFILES), "It is in the profile staff. Try --profile staff"],
  ["no profile", project('profiles: { primary: { tools: ["open"] } }'), "is in no profile"],
  ["the app's choice of profile", project(`${PROFILES}, profile: () => "primary"`), "profile() has to choose"],
  ["a missing user", project("", "auth: true,"), 'needs a user. Set "localUser"'],
  ["a rule", project('localUser: { id: "ada" }', "allow: () => false,"), 'do not allow the app\'s "localUser", ada'],
  ["a project below", { "apps/my shop/tools/wipe.ts": toolFile() }, /Try --from "apps.my shop"$/],
  ["a project inside this one", { "tools/open.ts": toolFile(), "admin/tools/wipe.ts": "" }, "Try --from admin"],
  ["an agent's project", { "site/.opencode/tool/wipe.ts": "" }, "Try --from site"],
  ["a manifest", { "kit/manifest.yml": "tools: [{ name: wipe, action: ./a.js }]" }, /Try --from kit.manifest\.yml$/],
  ["a longer name", { "tools/disk_wipe.ts": toolFile() }, "Try disk_wipe"],
])("an unknown tool is traced to %s", async (_, files, hint) => {
  expect(await hintFor("wipe", files)).toMatch(hint);
});

test.each([
  ["mine", "Try --home"],
  ["get_ancestors", "-- toolwright gramps --demo"],
  ["wipe_all", "Try --from shop"],
])("%s is traced to its source", async (name, hint) => {
  expect(await hintFor(name, { "shop/tools/disk/wipe.ts": "" })).toContain(hint);
});

test("another source's files are not run, and a broken manifest is passed over", async () => {
  const files = { "a/manifest.yml": "tools: [", "b/tools/wipe.ts": 'import "toolwright"; process.exit(3);' };
  expect(await hintFor("wipe", files)).toMatch(/^b.tools.wipe\.ts may define wipe\. Try --from b$/);
});

test("nothing is suggested for a tool that is nowhere", async () => {
  expect(await hintFor("absent", project(PROFILES))).toBe("");
});

test("a client is not told of the profile", async () => {
  const client = await createTestClient({ source: folderWith(project(PROFILES)) });
  onTestFinished(() => client.close());
  await expect(client.call("wipe")).rejects.toThrow(/Unknown tool "wipe"\. The tools are: open\.$/);
});
