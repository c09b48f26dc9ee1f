import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { folderWith } from "../support/process.ts";
import { run } from "./support.ts";

const own = { name: "notes", version: "1.0.0", dependencies: { toolwright: "^0.1.0" } };
const unpublished = [
  "secrets/key.txt",
  "dist/server.mjs",
  ".env",
  ".env.local",
  "tools/.env",
  "production.env",
  ".envrc",
  ".dev.vars.staging",
  "client.p12",
  ".toolwright/store.db",
  "tools/state.db",
  "tools/state.db-wal",
  "tools/state.db.key",
  "data/audit.jsonl.1",
  "data/calls.log",
];

test.each([
  [".gitignore", {}],
  [".npmignore", {}],
  [".gitignore", { files: ["README.md"] }],
])("npm packs nothing that is private or that %s names, with %j", async (ignoreFile, fields) => {
  const cwd = folderWith({
    "package.json": JSON.stringify({ ...own, ...fields }),
    "tools/show.ts": 'import { tool } from "toolwright"; export default tool({ execute: () => "" });',
    ".env.example": "API_KEY=",
    [ignoreFile]: "secrets/\ndist/\n",
    ...Object.fromEntries(unpublished.map((path) => [path, "private"])),
  });
  await run(["generate", "publish", "com.example/notes"], { cwd });
  const report = execFileSync("npm", ["pack", "--dry-run", "--json"], { cwd, encoding: "utf8", stdio: "pipe" });
  const packed = (Object.values(JSON.parse(report))[0] as any).files.map(({ path }) => path);
  expect(packed).toEqual(expect.arrayContaining(["bin/serve.mjs", "tools/show.ts"]));
  expect(packed.filter((path) => unpublished.includes(path))).toEqual([]);
});
