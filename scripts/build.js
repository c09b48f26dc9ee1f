// Builds a clean dist/: tsc checks the types and writes their declarations, and rolldown bundles the code.
import { spawnSync } from "node:child_process";
import { chmodSync, copyFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { bundleCode } from "./code.js";
import { noticesFor } from "./notices.js";
import { bundlePage } from "./page.js";

const require = createRequire(import.meta.url);
const typescript = require.resolve("typescript/package.json");
const tsc = join(dirname(typescript), require(typescript).bin.tsc);

process.chdir(join(import.meta.dirname, ".."));
rmSync("dist", { recursive: true, force: true });
const { status } = spawnSync(process.execPath, [tsc, "--emitDeclarationOnly"], { stdio: "inherit" });
if (status !== 0) process.exit(status ?? 1);

const chunks = [...(await bundleCode()), ...(await bundlePage())];
copyFileSync(require.resolve("@jsquash/avif/codec/dec/avif_dec.wasm"), "dist/gramps/avif_dec.wasm");
writeFileSync("dist/NOTICES.txt", noticesFor(chunks.flatMap(({ moduleIds = [] }) => moduleIds)));
chmodSync("dist/cli/main.js", 0o755);
