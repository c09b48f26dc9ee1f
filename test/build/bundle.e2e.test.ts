import { readdirSync, readFileSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { join } from "node:path";
import { parse } from "es-module-lexer";
import { expect, test } from "vitest";
import packageJson from "../../package.json" with { type: "json" };
import { importedFiles } from "../../src/sources/project/watched-modules.ts";
import { cli, folderWith, repository, run, startNode } from "../support/process.ts";
import { linkPackages } from "../support/typescript.ts";

const project = (result = "`${a + 1}`") => ({
  "tools/add.ts": `import { tool, z } from "toolwright";
    export default tool({ args: { a: z.number() }, execute: ({ a }) => ${result} });`,
});

test("a start on stdio imports a few chunks and no package, and does not wake ICU", async () => {
  const cwd = folderWith({
    ...project(),
    "hooks.mjs": `import { writeSync } from "node:fs";
      export const load = (url, context, next) => (writeSync(2, url + "\\n"), next(url, context));`,
    // The first use of any of these reads ICU's data, which takes as long as loading jiti.
    "watch.mjs": `import { register } from "node:module"; register("./hooks.mjs", import.meta.url);
      globalThis.Intl = Number.prototype.toLocaleString = Date.prototype.toLocaleString = undefined;`,
  });
  await run(["list"], { cwd });
  const handle = startNode(["--import", "./watch.mjs", cli, "serve"], { cwd });
  handle.child.stdin.end('{"jsonrpc":"2.0","id":1,"method":"tools/list"}\n');
  await handle.exited;
  expect(JSON.parse(handle.stdout).result.tools).toMatchObject([{ name: "add" }]);
  const files = handle.stderr.split("\n").filter((line) => line.startsWith("file:"));
  expect(files.filter((url) => url.includes("node_modules"))).toEqual([]);
  expect(files.filter((url) => url.includes("parser"))).toEqual([]);
  expect(files.length).toBeGreaterThan(5);
  expect(files.length).toBeLessThan(12);
});

test("the zod that is compiled in is the installed version, with all its exports and translations", async () => {
  const describe = `JSON.stringify([z.core.version, Object.keys(z).sort(), Object.keys(z.locales).sort(),
    (z.config(z.locales.fr()), z.string().safeParse(1).error.issues[0].message)])`;
  const cwd = folderWith({
    ...project(describe),
    "main.mjs": `import { z } from "toolwright"; import * as installed from "zod";
      if (z === installed.z) console.log(${describe});`,
  });
  const { stdout } = await run(["call", "add", "a=1"], { cwd });
  expect(stdout).toContain("Entrée invalide");
  linkPackages(cwd);
  const program = startNode(["main.mjs"], { cwd });
  await program.exited;
  expect(stdout).toBe(program.stdout);
  expect(Object.values(JSON.parse(stdout)[0]).join(".")).toBe(packageJson.dependencies.zod);
});

test("the build imports each dependency and nothing else, and has the licence of what it carries", () => {
  const dist = join(repository, "dist");
  const code = readdirSync(dist, { recursive: true })
    .filter((file) => file.endsWith(".js") || /chunks.(schema|server|parser)\.cjs$/.test(file))
    .map((file) => readFileSync(join(dist, file), "utf8"))
    .join("\n");
  const dependencies = Object.keys(packageJson.dependencies);
  expect(dependencies.filter((name) => !new RegExp(`["\`]${name}["/]`).test(code))).toEqual([]);
  const imported = parse(code)[0].flatMap(({ specifier }) => /^(@[^/]+\/)?\w[^/]*/.exec(specifier ?? "")?.[0] ?? []);
  expect(imported).toContain("undici");
  expect(imported.filter((name) => !isBuiltin(name) && !dependencies.includes(name))).toEqual([]);

  const notices = readFileSync(join(dist, "NOTICES.txt"), "utf8");
  const carried = [...code.matchAll(/^\/\/\S* node_modules\/((?:@[^/]+\/)?[^/]+)/gm)].map(([, name]) => name);
  expect(carried).toContain("commander");
  // A package may be installed under another name than its own.
  const nameIn = (folder) =>
    JSON.parse(readFileSync(join(repository, "node_modules", folder, "package.json"), "utf8")).name;
  for (const folder of new Set([...carried, "preact", "ajv", "@photostructure/sqlite"]))
    expect(notices).toContain(`== ${nameIn(folder)} `);
});

test("the build has the SQLite driver's binary for each system", () => {
  const files = readdirSync(join(repository, "dist/sqlite/prebuilds"), { recursive: true, encoding: "utf8" });
  const binaries = files
    .filter((file) => file.endsWith(".node"))
    .map((file) => file.replace(/\W@.*sqlite|\.node/g, ""));
  const systems = ["darwin-*.glibc", "linux-*.glibc", "linux-*.musl", "win32-*.glibc"];
  const expected = systems.flatMap((system) => [system.replace("*", "arm64"), system.replace("*", "x64")]);
  expect(binaries.toSorted()).toEqual(expected.toSorted());
});

test("a library that is compiled in is not watched or reloaded as a project's file", () => {
  const require = createRequire(import.meta.url);
  for (const name of ["#sqlite", "#ajv/2020"]) {
    require(name);
    expect(importedFiles()).not.toContain(require.resolve(name));
  }
});
