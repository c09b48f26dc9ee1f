// Compiles in the two libraries that Toolwright requires on first use, by the names under "imports" in package.json.
import { cpSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { build } from "rolldown";

const commonJs = { format: "cjs", comments: { legal: true, jsdoc: false }, charset: "ascii" };

/** The three entries share their code, since ajv-formats works only with the copy of Ajv that it imports. */
export async function bundleAjv() {
  const { output } = await build({
    input: { 2020: "ajv/dist/2020.js", plugin: "ajv-formats", formats: "ajv-formats/dist/formats.js" },
    platform: "node",
    output: { ...commonJs, dir: "dist/ajv", entryFileNames: "[name].cjs", chunkFileNames: "shared-[name].cjs" },
  });
  return output;
}

/** Takes the driver's code and its binary for each system, and leaves the 10 MiB of C source that its package also holds. */
export async function bundleSqlite() {
  const input = createRequire(import.meta.url).resolve("@photostructure/sqlite");
  const { output } = await build({
    input,
    platform: "node",
    output: { ...commonJs, file: "dist/sqlite/lib/index.cjs" },
  });
  // The driver looks for its binaries beside the folder of its code.
  cpSync(join(input, "../../prebuilds"), "dist/sqlite/prebuilds", { recursive: true });
  return output;
}
