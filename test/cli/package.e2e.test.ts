import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { list, pluginFile } from "../sources/support/plugin.ts";
import { connectOfficial } from "../support/official.ts";
import { cli, eventually, folderWith } from "../support/process.ts";
import { run } from "./support.ts";

const git = (cwd, ...args) =>
  execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], {
    cwd,
    encoding: "utf8",
  }).trim();

/** An empty project, and a package whose tool leaves a mark when it is loaded. */
function setUp(files = {}) {
  const cwd = folderWith();
  const mark = join(folderWith(), "ran");
  const source = folderWith({
    "mend-package.json": '{ "id": "greeter", "packageVersion": "1.0.0", "artifacts": { "tools": ["tools"] } }',
    "tools/greet.ts": pluginFile(
      "return word;",
      `import word from "../word.txt"; await Bun.write(${JSON.stringify(mark)}, "");`,
    ),
    "word.txt": "hello",
    ...files,
  });
  const installed = join(cwd, ".mendcode/packages/installed/greeter");
  return {
    cwd,
    source,
    installed,
    hasRun: () => existsSync(mark),
    packages: (...args) => run(["package", ...args], { cwd }),
  };
}

test("add shows the files and runs nothing; after a yes the package is served until it is removed", async () => {
  const { cwd, source, installed, hasRun, packages } = setUp({ "node_modules/a/a.js": "" });
  const refused = await packages("add", source);
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("--yes") });
  expect(refused.stdout).toMatch(/tools\/greet.ts +\d+ +runs on load\nmend-package.json +\d+\nword.txt +5\n$/);
  expect(readdirSync(cwd)).toEqual([]);

  expect((await packages("add", source, "--yes")).code).toBe(0);
  expect((await packages("list")).stdout).toMatch(/greeter +1.0.0 +pinned/);
  expect(hasRun()).toBe(false);

  writeFileSync(join(source, "word.txt"), "changed at the source");
  const { call, client } = await connectOfficial("2.6 on 2026-07-28", [cwd]);
  expect((await call("greet")).content).toEqual([{ type: "text", text: "hello" }]);
  await client.close();

  expect(await packages("remove", "greter")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('mean "greeter"'),
  });
  expect((await packages("remove", "greeter")).code).toBe(0);
  expect([existsSync(installed), (await packages("list", "--json")).stdout]).toEqual([false, "[]\n"]);
});

const hasScript = spawnSync("script", ["--version"], { encoding: "utf8" }).stdout?.includes("util-linux");

test.skipIf(!hasScript)("on a terminal add asks, and installs what it showed", async () => {
  const { cwd, source, installed } = setUp();
  for (const [reply, code] of [
    ["n\r", 1],
    ["y\r", 0],
  ]) {
    expect(existsSync(installed)).toBe(false);
    writeFileSync(join(source, "word.txt"), "shown");
    const child = spawn("script", ["-qec", `'${process.execPath}' '${cli}' package add '${source}'`, "/dev/null"], {
      cwd,
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    let screen = "";
    child.stdout.on("data", (text) => (screen += text));
    await eventually(() => expect(screen).toContain("(y/N)"));
    writeFileSync(join(source, "word.txt"), "swapped");
    child.stdin.write(reply);
    expect((await once(child, "close"))[0]).toBe(code);
  }
  expect(readFileSync(join(installed, "word.txt"), "utf8")).toBe("shown");
});

test.each<[string, (folder: string) => void, RegExp]>([
  ["a changed file", (folder) => appendFileSync(join(folder, "word.txt"), "!"), /word.txt: This file has changed/],
  ["a new script", (folder) => writeFileSync(join(folder, "tools/new.ts"), ""), /new.ts: This file was never approved/],
  ["a missing file", (folder) => rmSync(join(folder, "word.txt")), /word.txt: This file was removed/],
])("%s stops a pinned package, and no other tool", async (_, change, message) => {
  const { cwd, source, installed, hasRun, packages } = setUp();
  await packages("add", source, "--yes");
  await run(["generate", "tool", "own", "--plugin"], { cwd });
  change(installed);
  expect(await list(cwd)).toMatchObject({ code: 1, names: ["own"], lines: [expect.stringMatching(message)] });
  expect(await packages("list")).toMatchObject({ code: 1, stdout: expect.stringContaining("changed") });
  expect(hasRun()).toBe(false);
});

test("a pin survives a tool's own data and git's line ends", async () => {
  const { cwd, source, installed, packages } = setUp();
  await packages("add", source, "--yes");
  writeFileSync(join(installed, "tools/memory.json"), "{}");
  const tool = join(installed, "tools/greet.ts");
  writeFileSync(tool, readFileSync(tool, "utf8").replaceAll("\n", "\r\n"));
  expect(await list(cwd)).toMatchObject({ code: 0, names: ["greet"] });
});

test("a git URL is pinned to its commit, and adding it again shows what has changed", async () => {
  const { cwd, source, packages } = setUp();
  git(source, "init", "-q");
  const commits = ["hello", "hi"].map((word) => {
    writeFileSync(join(source, "word.txt"), word);
    git(source, "add", "-A");
    git(source, "commit", "-qm", word);
    return git(source, "rev-parse", "HEAD");
  });
  const url = pathToFileURL(source).href;
  await packages("add", `git+${url}#${commits[0]}`, "--yes");
  expect(JSON.parse((await packages("list", "--json")).stdout)).toEqual([
    { id: "greeter", version: "1.0.0", state: "pinned", source: url, commit: commits[0] },
  ]);
  expect((await run(["call", "greet"], { cwd })).stdout).toBe("hello\n");
  expect((await packages("add", url, "--yes")).stdout).toMatch(/word.txt +2 +changed/);
  expect((await run(["call", "greet"], { cwd })).stdout).toBe("hi\n");
  expect(await packages("add", `${url}#gone`, "--yes")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^error: Git failed: .*gone\n$/),
  });
});

test("add refuses what leads out of the package or the project, and leaves out what git ignores", async () => {
  const { cwd, source, installed, hasRun, packages } = setUp({ ".gitignore": ".env", ".env": "A=1" });
  git(source, "init", "-q");
  git(source, "config", "core.fsmonitor", `node -e "require('fs').writeFileSync('monitored', '')"`);
  symlinkSync(join(folderWith({ secret: "" }), "secret"), join(source, "notes"));
  expect(await packages("add", source, "--yes")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("notes: This is a link"),
  });
  rmSync(join(source, "notes"));
  symlinkSync(source, join(source, "loop"), "junction");
  await packages("add", source, "--yes");
  expect(readdirSync(installed).toSorted()).toEqual([".gitignore", "mend-package.json", "tools", "word.txt"]);

  writeFileSync(join(source, "mend-package.json"), '{ "id": "..", "artifacts": { "tools": ["tools"] } }');
  expect(await packages("add", source, "--yes")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("cannot be a package's id"),
  });
  expect([
    readdirSync(join(cwd, ".mendcode/packages")).toSorted(),
    hasRun(),
    existsSync(join(source, "monitored")),
  ]).toEqual([["installed", "state.json"], false, false]);
});

test("a tool that would be neither shown nor pinned is refused", async () => {
  const { source, packages } = setUp({
    "mend-package.json": '{ "artifacts": { "tools": ["tools", "node_modules/more"] } }',
    "node_modules/more/unseen.ts": pluginFile(),
  });
  const refused = { code: 1, stderr: expect.stringContaining("unseen.ts: This tool is in a folder that is never") };
  expect([await packages("add", source, "--yes"), await packages("check", source)]).toMatchObject([refused, refused]);
});

// In parts, so that no scanner takes this file for a leak.
const token = ["ghp", "a1B2c3D4e5".repeat(4)].join("_");

test("check names the file and line of each leak, without quoting it or running anything", async () => {
  const { source: cwd, hasRun } = setUp({ ".env.example": "TOKEN=" });
  expect(await run(["package", "check"], { cwd })).toMatchObject({ code: 0, stderr: "" });
  writeFileSync(join(cwd, ".env.local"), "A=1");
  writeFileSync(join(cwd, "tools/_keys.ts"), `\r\nconst a = "${token}";\r\nconst b = "/Users/ann/notes";`);
  writeFileSync(join(cwd, "wide.txt"), Buffer.from(`\ufeff\n\n${token}`, "utf16le"));
  const { code, stderr } = await run(["package", "check"], { cwd });
  const places = [...stderr.replaceAll("\\", "/").matchAll(/^error: (\S+):/gm)].map(([, place]) => place);
  expect([code, places.toSorted()]).toEqual([
    1,
    [".env.local:1", "tools/_keys.ts:2", "tools/_keys.ts:3", "wide.txt:3"],
  ]);
  expect([stderr.includes(token), hasRun()]).toEqual([false, false]);
});

test.each([
  [{}, ".mendcode", "@mendcode/plugin"],
  [{ ".opencode/tool/other.ts": "" }, ".opencode", "@opencode-ai/plugin"],
])("generate tool --plugin writes a tool that works: %#", async (files, folder, from) => {
  const cwd = folderWith(files);
  const generate = (...args) => run(["generate", ...args, "--plugin"], { cwd });
  expect((await generate("tool", "SendEmail", "to:email", "cc:string[]?")).code).toBe(0);
  expect(readdirSync(join(cwd, folder, "tools"))).toEqual(["send_email.ts"]);
  expect(readFileSync(join(cwd, folder, "tools/send_email.ts"), "utf8")).toContain(`import { tool } from "${from}";`);
  expect((await run(["call", "send_email", "to=a@example.com", "cc=b"], { cwd })).stdout).toBe(
    'Send email: {"to":"a@example.com","cc":["b"]}\n',
  );
  const refusals = [generate("tool", "send_email"), generate("prompt", "a"), generate("tool", "a", "--read-only")];
  expect((await Promise.all(refusals)).map(({ code }) => code)).toEqual([1, 2, 2]);
});
