// Bundles the console's page into one script and one style sheet.
import { writeFileSync } from "node:fs";
import { build } from "rolldown";

export async function bundlePage() {
  // Rolldown bundles no CSS, so the sheets are taken out here, and joined in the order of their imports.
  const sheets = new Map();
  const styles = {
    name: "styles",
    transform: {
      filter: { id: /\.css$/ },
      handler(text, id) {
        sheets.set(id, text);
        return { code: "", moduleType: "js", moduleSideEffects: "no-treeshake" };
      },
    },
  };
  const { output } = await build({
    input: "src/console/page/main.tsx",
    tsconfig: "src/console/page/tsconfig.json",
    plugins: [styles],
    output: { file: "dist/console/page.js", minify: true },
  });
  writeFileSync("dist/console/page.css", output[0].moduleIds.flatMap((id) => sheets.get(id) ?? []).join("\n"));
  return output;
}
