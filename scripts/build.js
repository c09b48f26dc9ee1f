// Compiles src/ into a clean dist/, so that a deleted source file never lingers in the package.
import { spawnSync } from "node:child_process";
import { chmodSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { build } from "esbuild";

const require = createRequire(import.meta.url);
const manifest = require.resolve("typescript/package.json");
const tsc = join(dirname(manifest), require(manifest).bin.tsc);

process.chdir(join(import.meta.dirname, ".."));
rmSync("dist", { recursive: true, force: true });
const { status } = spawnSync(process.execPath, [tsc], { stdio: "inherit" });
if (status !== 0) process.exit(status ?? 1);
chmodSync("dist/cli/main.js", 0o755);

// The console's page carries its libraries, and so their licences.
const notices = ["preact", "@preact/signals"].map((name) => `${name}\n${readFileSync(`node_modules/${name}/LICENSE`)}`);
await build({
  entryPoints: { page: "src/console/page/main.tsx" },
  outdir: "dist/console",
  bundle: true,
  minify: true,
  format: "esm",
  // A browser reads CRLF in a page as LF, and the script would no longer have the hash that lets it run.
  banner: { js: `/*\n${notices.join("\n").replaceAll("\r", "")}*/` },
});
