import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { starterFiles } from "../src/cli/scaffold/starter.ts";
import { defaultLimits } from "../src/core/limits.ts";
import { folderWith, repository, run } from "./support/process.ts";
import { linkPackages, runPackage, typeCheck } from "./support/typescript.ts";

const pages = ["README.md", ...readdirSync(join(repository, "docs")).map((name) => `docs/${name}`)].filter((page) =>
  page.endsWith(".md"),
);
const read = (page) => readFileSync(join(repository, page), "utf8");

test("every snippet that names its file compiles; tools load and tests pass", async () => {
  const snippets = pages.flatMap((page) =>
    [...read(page).matchAll(/^```ts\n\/\/ (\S+\.ts)\n([^]*?)^```/gm)].map(([, file, code]) => [
      `${page.replace(/\W/g, "_")}/${file}`,
      code,
    ]),
  );
  const cwd = folderWith({ ...Object.fromEntries(snippets), "tsconfig.json": starterFiles("docs")["tsconfig.json"] });
  linkPackages(cwd);
  expect(await typeCheck(cwd)).toEqual({ code: 0, output: "" });
  expect((await runPackage("vitest/vitest.mjs", ["run"], cwd)).code).toBe(0);

  const projects = new Set(snippets.flatMap(([path]) => /^(\w+)\/(tools|prompts|resources)\//.exec(path)?.[1] ?? []));
  expect(projects.size).toBeGreaterThan(3);
  for (const project of projects) expect(await run(["list", project], { cwd })).toMatchObject({ code: 0, stderr: "" });
});

test.each(pages)("the links in %s lead somewhere", (page) => {
  const broken = [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].filter(([, path, anchor]) => {
    const target = path ? join(dirname(page), path) : page;
    if (!existsSync(join(repository, target))) return true;
    const slug = (heading) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-");
    return (
      anchor &&
      !read(target)
        .match(/(?<=^#+ ).*/gm)
        .map(slug)
        .includes(anchor)
    );
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test("the manual lists each limit with its default", () => {
  const units = { MiB: 1024 ** 2, s: 1000, min: 60_000, h: 3_600_000, d: 86_400_000 };
  const rows = [...read("docs/limits.md").matchAll(/^\| `(\w+)` \| ([\d,]+) (\w+ )?\|/gm)];
  const listed = rows.map(([, name, amount, unit]) => [
    name,
    Number(amount.replaceAll(",", "")) * (units[unit?.trim()] ?? 1),
  ]);
  expect(Object.fromEntries(listed)).toEqual(defaultLimits);
});
