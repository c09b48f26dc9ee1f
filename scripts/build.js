// Builds a clean dist/: tsc checks the types and writes their declarations, and rolldown bundles the code.
// With --if-stale, it does nothing if dist/ is newer than everything that it is built from.
import { chmodSync, copyFileSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { bundleCode } from "./code.js";
import { writeDeclarations } from "./declarations.js";
import { noticesFor } from "./notices.js";
import { bundlePage } from "./page.js";
import { bundleAjv, bundleSqlite } from "./required.js";
import { bundleViewClient } from "./view.js";
import { bundleWeb } from "./web.js";

const require = createRequire(import.meta.url);

process.chdir(join(import.meta.dirname, ".."));
if (process.argv.includes("--if-stale") && isUpToDate()) process.exit();
rmSync("dist", { recursive: true, force: true });
writeDeclarations();

const chunks = [
  ...(await bundleCode()),
  ...(await bundleAjv()),
  ...(await bundleSqlite()),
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
