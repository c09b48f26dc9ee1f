// Builds a clean dist/: tsc checks the types and writes their declarations, and rolldown bundles the code.
// With --if-stale, it does nothing if dist/ is newer than everything that it is built from.
import { spawnSync } from "node:child_process";
import { chmodSync, copyFileSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { bundleCode } from "./code.js";
import { noticesFor } from "./notices.js";
import { bundlePage } from "./page.js";
import { bundleViewClient } from "./view.js";
import { bundleWeb } from "./web.js";

const require = createRequire(import.meta.url);
const typescript = require.resolve("typescript/package.json");
const tsc = join(dirname(typescript), require(typescript).bin.tsc);

process.chdir(join(import.meta.dirname, ".."));
if (process.argv.includes("--if-stale") && isUpToDate()) process.exit();
rmSync("dist", { recursive: true, force: true });
// The client for views runs in a browser, and so has settings of its own.
for (const project of [".", "src/view"]) {
  const { status } = spawnSync(process.execPath, [tsc, "-p", project, "--emitDeclarationOnly"], { stdio: "inherit" });
  if (status !== 0) process.exit(status ?? 1);
}

const chunks = [
  ...(await bundleCode()),
  ...(await bundleWeb()),
  ...(await bundlePage()),
  ...(await bundleViewClient()),
];
copyFileSync(require.resolve("@jsquash/avif/codec/dec/avif_dec.wasm"), "dist/gramps/avif_dec.wasm");
writeFileSync("dist/NOTICES.txt", noticesFor(chunks.flatMap(({ moduleIds = [] }) => moduleIds)));
chmodSync("dist/cli/main.js", 0o755);

/** Folders count as inputs too, because a deleted file shows only in its folder's time. */
function isUpToDate() {
  const builtAt = statSync("dist/NOTICES.txt", { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const treeOf = (folder) => [folder, ...readdirSync(folder, { recursive: true }).map((name) => join(folder, name))];
  const inputs = ["package.json", "package-lock.json", "tsconfig.json", ...treeOf("src"), ...treeOf("scripts")];
  return inputs.every((path) => statSync(path).mtimeMs < builtAt);
}
