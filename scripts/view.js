// Bundles `toolwright/view` into one file that shares nothing with the server's, since it travels with every view.
import { build } from "rolldown";

export async function bundleViewClient() {
  const { output } = await build({
    input: "src/view/index.ts",
    platform: "browser",
    output: { file: "dist/view/index.js", comments: { jsdoc: false } },
  });
  return output;
}
