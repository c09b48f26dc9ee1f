// Bundles `toolwright/view` into one file that shares nothing with the server's, since it travels with every view.
import { readFileSync, writeFileSync } from "node:fs";
import { build } from "rolldown";

export async function bundleViewClient() {
  const { output } = await build({
    input: "src/view/index.ts",
    platform: "browser",
    output: { file: "dist/view/index.js", comments: { jsdoc: false } },
  });
  // TypeScript refuses the import of a style sheet unless a file that is no module declares it.
  writeFileSync("dist/view/styles.d.ts", 'declare module "*.css" {}\n');
  const types = "dist/view/index.d.ts";
  writeFileSync(types, `/// <reference path="./styles.d.ts" />\n${readFileSync(types, "utf8")}`);
  return output;
}
