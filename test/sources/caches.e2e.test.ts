import {
  chmodSync,
  existsSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith, run } from "../support/process.ts";

const toolFile = (result, before = "") =>
  `import { tool } from "toolwright"; ${before} export default tool({ execute: (): string => ${result} });`;
const daysAgo = (days) => new Date(Date.now() - days * 24 * 60 * 60 * 1000);

test("Babel is loaded only for a file that needs it", async () => {
  const [cwd, XDG_CACHE_HOME] = [folderWith({ "tools/it.ts": toolFile('"plain"') }), folderWith()];
  const call = async () => (await run(["call", "it"], { cwd, env: { XDG_CACHE_HOME } })).stdout;
  const hasLoadedBabel = () => readdirSync(join(XDG_CACHE_HOME, "toolwright/compiled")).join().includes("babel");
  expect([await call(), hasLoadedBabel()]).toEqual(["plain\n", false]);
  writeFileSync(join(cwd, "tools/it.ts"), toolFile("Kind[0]", "enum Kind { First }"));
  expect([await call(), hasLoadedBabel()]).toEqual(["First\n", true]);
});

test("entries that have not been used for 30 days are pruned, at most once a day, and nothing else is", async () => {
  const ages = {
    "toolwright/modules/0.0.1-1/old.mjs": [31, 31],
    "toolwright/compiled/old": [31, 31],
    "toolwright/modules/0.0.1-1/read.mjs": [29, 90],
    "toolwright/compiled/written": [90, 29],
    "toolwright/other": [90, 90],
    "linked/old": [90, 90],
  };
  const paths = Object.keys(ages);
  const cache = folderWith(Object.fromEntries([...paths, "toolwright/pruned"].map((path) => [path, ""])));
  for (const [path, [read, written]] of Object.entries(ages))
    utimesSync(join(cache, path), daysAgo(read), daysAgo(written));
  symlinkSync(join(cache, "linked"), join(cache, "toolwright/modules/link"), "junction");
  const leftAfterStart = async () => {
    await run(["list"], { cwd: folderWith({ "tools/it.ts": toolFile('""') }), env: { XDG_CACHE_HOME: cache } });
    return paths.filter((path) => existsSync(join(cache, path)));
  };
  expect(await leftAfterStart()).toEqual(paths);
  utimesSync(join(cache, "toolwright/pruned"), daysAgo(2), daysAgo(2));
  expect(await leftAfterStart()).toEqual(paths.slice(2));
});

/** The cache's entries, by the name of the file that each was made from. Node keeps its own in a folder. */
function entriesIn(cache) {
  const found = readdirSync(join(cache, "toolwright"), { recursive: true, withFileTypes: true });
  const entries = found.filter((entry) => entry.isFile() && /\.(cjs|ts)-/.test(entry.name));
  return Object.fromEntries(entries.map(({ name, parentPath }) => [name.replace(/-\w+$/, ""), join(parentPath, name)]));
}

const callWith = (XDG_CACHE_HOME, cwd) => run(["call", "it"], { cwd, env: { XDG_CACHE_HOME } });
const fine = { code: 0, stdout: "plain\n", stderr: "" };

test("a second start uses each entry, and a start after damage replaces each", async () => {
  const [cwd, cache] = [folderWith({ "tools/it.ts": toolFile('"plain"') }), folderWith()];
  expect(await callWith(cache, cwd)).toMatchObject(fine);
  const names = ["it.ts", "jiti.cjs", "light-transform.cjs", "parser.cjs", "schema.cjs", "server.cjs"];
  expect(Object.keys(entriesIn(cache)).toSorted()).toEqual(names);
  const files = Object.values(entriesIn(cache));
  // An entry is replaced by a new file.
  const identities = () => files.map((file) => statSync(file, { bigint: true }).ino);
  const first = identities();
  expect(await callWith(cache, cwd)).toMatchObject(fine);
  expect(identities()).toEqual(first);

  const damaged = files.map((file) => readFileSync(file).fill(1, 100, 140));
  files.forEach((file, index) => writeFileSync(file, damaged[index]));
  expect(await callWith(cache, cwd)).toMatchObject(fine);
  expect(files.filter((file, index) => readFileSync(file).equals(damaged[index]))).toEqual([]);
});

test("a file that changes and keeps its length is transformed again", async () => {
  const [cwd, cache] = [folderWith({ "tools/it.ts": toolFile('"first"') }), folderWith()];
  expect((await callWith(cache, cwd)).stdout).toBe("first\n");
  writeFileSync(join(cwd, "tools/it.ts"), toolFile('"plain"'));
  expect(await callWith(cache, cwd)).toMatchObject(fine);
});

test("a stack from cached code names Toolwright's functions and their lines", async () => {
  const [cwd, cache] = [folderWith({ "tools/it.ts": toolFile("new Error().stack") }), folderWith()];
  const [cold, warm] = [await callWith(cache, cwd), await callWith(cache, cwd)];
  expect(warm.stdout).toBe(cold.stdout);
  const [, file, line] = /at (?:async )?[\w.]{4,} \((.+server\.cjs):(\d+):\d+\)/.exec(warm.stdout);
  expect(readFileSync(file, "utf8").split("\n")[line - 1].length).toBeLessThan(300);
});

test.each(["file", "."])("a cache that cannot be written in %j changes nothing", async (path) => {
  const cache = folderWith({ file: "", "toolwright/modules": "", "toolwright/compiled": "" });
  expect(await callWith(join(cache, path), folderWith({ "tools/it.ts": toolFile('"plain"') }))).toMatchObject(fine);
});

test.skipIf(process.platform === "win32")("the cache is private, and never lies in the working folder", async () => {
  const [cwd, HOME] = [folderWith({ "tools/it.ts": toolFile('""') }), folderWith()];
  await run(["list"], { cwd, env: { HOME, XDG_CACHE_HOME: "relative", LOCALAPPDATA: "" } });
  expect(readdirSync(cwd)).toEqual(["tools"]);
  expect(statSync(join(HOME, ".cache/toolwright")).mode & 0o077).toBe(0);
});

test.skipIf(process.platform === "win32")("a cache that other users can write to is not used", async () => {
  const cache = folderWith({ "toolwright/other": "" });
  chmodSync(join(cache, "toolwright"), 0o777);
  expect(await callWith(cache, folderWith({ "tools/it.ts": toolFile('"plain"') }))).toMatchObject(fine);
  expect(readdirSync(join(cache, "toolwright"))).toEqual(["other"]);
});
