import { existsSync, readdirSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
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
