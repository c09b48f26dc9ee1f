// What a newcomer types first: the README's table of examples, what `npm start` suggests, and lint on a new project.
import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith, repository, run, serve, startNode } from "./support/process.ts";
import { linkPackages } from "./support/typescript.ts";

const read = (path) => readFileSync(join(repository, path), "utf8");

/** Runs a command as a shell would split it, in a folder that has a clone's examples and its build. */
function runInClone(command) {
  const home = folderWith();
  const cwd = folderWith();
  cpSync(join(repository, "examples"), join(cwd, "examples"), { recursive: true });
  symlinkSync(join(repository, "dist"), join(cwd, "dist"), "junction");
  const [program, ...words] = command.match(/(?:"[^"]*"|\S)+/g).map((word) => word.replaceAll('"', ""));
  expect(program).toBe("node");
  return startNode(words, { cwd, env: { HOME: home, USERPROFILE: home } });
}

test.each([
  ["ActionMCP", 0, "Emma is back on the shelf."],
  ["Portable schemas", 1, "1 error, 3 warnings"],
  ["git-doc-mcp", 0, "Words: 3"],
  ["Gramps", 0, "first cousin 3 times removed"],
  ["MendCode", 0, "hello-world"],
])("the README's command for %s runs as written", async (name, code, output) => {
  const row = read("README.md")
    .split("\n")
    .find((line) => line.startsWith(`| [${name}`));
  const handle = runInClone(/`(node [^`]+)`/.exec(row)[1]);
  expect(await handle.exited, handle.stderr).toBe(code);
  expect(handle.stdout).toContain(output);
});

test("the calls that npm start suggests work against its server", async () => {
  const { prestart, start } = JSON.parse(read("package.json")).scripts;
  const advice = runInClone(prestart);
  await advice.exited;
  const usualUrl = /http:\S+/.exec(read("README.md"))[0];
  const commands = advice.stdout.match(/node .*/g).filter((command) => command.includes(usualUrl));
  const source = /serve (\S+)/.exec(start)[1];
  const { url } = await serve("http", { source, env: { NOTES_DIR: folderWith() } });

  const outputs = [];
  for (const command of commands) {
    const handle = runInClone(command.replace(usualUrl, url));
    expect(await handle.exited, handle.stderr).toBe(0);
    outputs.push(handle.stdout);
  }
  expect(outputs).toEqual([expect.stringContaining("notes_write"), expect.stringContaining('Saved "Hello".')]);
});

test("what init and generate write has no findings", async () => {
  const cwd = folderWith();
  const fields = "a b:number c:int d:boolean e:date f:email g:url h:array i:object j:email[] k:int?".split(" ");
  await run(["init"], { cwd });
  await run(["generate", "tool", "Plain", ...fields], { cwd });
  await run(["generate", "tool", "Plugin", ...fields, "--plugin"], { cwd });
  await run(["generate", "action", "Action", ...fields], { cwd });
  await run(["generate", "tool", "Board", "--view"], { cwd });
  linkPackages(cwd);
  expect(await run(["lint", ".", "manifest.yml"], { cwd })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/\n5 tools, ~\d+ tokens, 0 errors, 0 warnings\n$/),
  });
});
