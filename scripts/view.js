// Bundles `toolwright/view` into one file that shares nothing with the server's, since it travels with every view.
import { readFileSync, writeFileSync } from "node:fs";
import { build } from "rolldown";

const TEXT_IMPORTS = "avif gif ico jpeg jpg png svg webp mp3 wav mp4 webm otf ttf woff woff2 md txt".split(" ");

/** The types of the files that a view can import. Of two patterns that match a file, TypeScript takes the first. */
const ASSET_DECLARATIONS = [
  'declare module "*.module.css" { const classes: Readonly<Record<string, string>>; export default classes; }',
  'declare module "*.css" {}',
  ...TEXT_IMPORTS.map((extension) => `declare module "*.${extension}" { const text: string; export default text; }`),
];

export async function bundleViewClient() {
  const { output } = await build({
    input: "src/view/index.ts",
    platform: "browser",
    output: { file: "dist/view/index.js", comments: { jsdoc: false } },
  });
  // TypeScript refuses the import of a style sheet or a picture unless a file that is no module declares it.
  writeFileSync("dist/view/assets.d.ts", `${ASSET_DECLARATIONS.join("\n")}\n`);
  const types = "dist/view/index.d.ts";
  writeFileSync(types, `/// <reference path="./assets.d.ts" />\n${readFileSync(types, "utf8")}`);
  return output;
}
