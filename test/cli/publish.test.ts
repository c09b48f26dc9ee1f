import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../support/process.ts";
import { run } from "./support.ts";

const tool = `import { tool } from "toolwright";
const { FROM_FILE, FROM_BOTH } = process.env;
export default tool({ description: "Show", execute: () => \`\${FROM_FILE}, \${FROM_BOTH}\` });`;

function project(fields = {}, files = {}) {
  const own = {
    name: "@example/notes",
    version: "1.2.0",
    dependencies: { toolwright: "file:vendor/t.tgz" },
    ...fields,
  };
  return folderWith({ "package.json": JSON.stringify(own, null, 2), "tools/show.ts": tool, ...files });
}

const readJson = (folder, name) => JSON.parse(readFileSync(join(folder, name), "utf8"));

test("generate publish describes the package to npm and to the registry", async () => {
  const repository = { url: "git+https://github.com/example/notes.git" };
  const cwd = project({ private: true, repository, description: "🙂".repeat(150) }, { ".env.example": "API_KEY=abc" });
  expect((await run(["generate", "publish"], { cwd })).code).toBe(0);
  expect(readJson(cwd, "package.json")).toMatchObject({
    private: false,
    mcpName: "io.github.example/notes",
    bin: { notes: "bin/serve.mjs" },
    bundleDependencies: ["toolwright"],
  });
  const server = readJson(cwd, "server.json");
  expect(server.name).toBe("io.github.example/notes");
  expect(server.description).toBe(`${"🙂".repeat(99)}…`);
  expect(server.packages[0].environmentVariables).toEqual([{ name: "API_KEY", isSecret: true }]);
  expect(readFileSync(join(cwd, "Dockerfile"), "utf8")).toMatch(/^USER node$/m);
});

test("a project with a view keeps what bundles it when it is installed for production", async () => {
  const devDependencies = { esbuild: "^0.28.0", preact: "^11.0.0", vitest: "^4.0.0" };
  const withView = project({ devDependencies }, { "tools/board.ts": 'export default tool({ view: "./a.view.tsx" });' });
  const without = project({ devDependencies });
  for (const cwd of [withView, without]) await run(["generate", "publish", "com.example/notes"], { cwd });
  expect(readJson(withView, "package.json").dependencies).toMatchObject({ esbuild: "^0.28.0", preact: "^11.0.0" });
  expect(readJson(withView, "package.json").devDependencies).toEqual({ vitest: "^4.0.0" });
  expect(readJson(without, "package.json").devDependencies).toEqual(devDependencies);
});

test("a second run updates the versions, and keeps the user's edits", async () => {
  const cwd = project({}, { Dockerfile: "FROM mine" });
  await run(["generate", "publish", "com.example/notes"], { cwd });
  writeFileSync(join(cwd, "server.json"), JSON.stringify({ ...readJson(cwd, "server.json"), title: "Mine" }));
  writeFileSync(join(cwd, "package.json"), JSON.stringify({ ...readJson(cwd, "package.json"), version: "2.0.0" }));
  await run(["generate", "publish"], { cwd });
  expect(readJson(cwd, "server.json")).toMatchObject({
    title: "Mine",
    version: "2.0.0",
    packages: [{ version: "2.0.0" }],
  });
  expect(readFileSync(join(cwd, "Dockerfile"), "utf8")).toBe("FROM mine");
});

test.each([[[]], [["notes"]], [['a.b/c"d']]])("nothing is written with the name %j", async (name) => {
  const cwd = project();
  const { code, stderr } = await run(["generate", "publish", ...name], { cwd });
  expect(code).toBe(2);
  expect(stderr).toContain("io.github.USER/notes");
  expect(existsSync(join(cwd, "bin"))).toBe(false);
});

test("a project's .env is read from any folder, and a real variable wins", async () => {
  const root = project({}, { ".env": '\ufeffFROM_FILE="a b"\r\nFROM_BOTH=file\r\n' });
  const { stdout } = await run(["call", "show", "--from", root], { env: { FROM_BOTH: "real" } });
  expect(stdout).toBe("a b, real\n");
});
