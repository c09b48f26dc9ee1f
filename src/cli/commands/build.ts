import { cpSync, existsSync, mkdirSync, readdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { SetupError } from "../../core/errors.ts";
import { toLocation } from "../../sources/kinds.ts";
import { isWebUrl } from "../../sources/locations.ts";
import { ancestry, displayPath, isFolder, isInside, pathIn } from "../../sources/paths.ts";
import { projectAt } from "../../sources/project/layout.ts";
import { buildForNode } from "../build/node.ts";
import { buildForWorkerd, buildIndex } from "../build/web.ts";
import { BUILD_RECORD } from "../bundle/own-files.ts";
import { manifestOfFolder } from "../bundle/plan-manifest.ts";
import { inTemporaryFolder, pathExists, readJsonFile } from "../files.ts";
import { loadEnvFile } from "../open/env-file.ts";
import { guardProcess } from "../open/sources.ts";
import { printNote, UsageError } from "../terminal.ts";

export default async function build(
  given: string,
  flags: { out: string; for: "node" | "workerd" | "index" },
): Promise<void> {
  if (isWebUrl(given)) throw new UsageError('To build a server for a URL, name it under "sources" in a project.');
  if (!existsSync(given)) throw new SetupError(`There is no folder or file ${given}.`);
  const source = manifestOfFolder(realpathSync(given)) ?? realpathSync(given);
  const location = toLocation(source);
  if (!("path" in location || "manifest" in location))
    throw new UsageError(`To build a server for ${given}, name it under "sources" in a project.`);
  if ("manifest" in location && flags.for !== "node")
    throw new SetupError(`${given} is a manifest, whose scripts need the sandbox. Build it for Node.`);
  const out = realPathOf(resolve(flags.out));
  if (existsSync(out) && !isFolder(out)) throw new UsageError(`--out has to be a folder, but ${flags.out} is a file.`);
  if (flags.for !== "index" && isInside(out, source))
    throw new UsageError(`${flags.out} holds the source itself. Give --out another folder.`);

  guardProcess();
  if ("path" in location) loadEnvFile(source);
  await inTemporaryFolder(async (stage) => {
    if (flags.for === "node") await buildForNode(location, source, stage);
    else if (flags.for === "workerd") await buildForWorkerd(source, stage);
    else await buildIndex(source, stage, out);
    replaceBuild(stage, out);
  });
  if (existsSync(join(projectAt(source) ?? source, ".env")))
    printNote("The project's .env is not part of the build. Set its variables where the server runs.");
  const next = {
    node: `Run it with: node ${displayPath(join(out, "server.mjs"))}`,
    workerd: "In that folder, run: npx wrangler deploy",
    index: "Pass the default export of its index.js to createHandler().",
  };
  printNote(`Built ${displayPath(out)}. ${next[flags.for]}`);
}

/** Resolves the links in a path that may not exist yet. */
function realPathOf(path: string): string {
  const existing = ancestry(path).find((folder) => existsSync(folder))!;
  return join(realpathSync(existing), pathIn(existing, path));
}

/** Puts the files of `stage` in place of the last build's, and keeps a store beside them. No other file is overwritten. */
function replaceBuild(stage: string, out: string): void {
  const record = join(out, BUILD_RECORD);
  const earlier = new Set(existsSync(record) ? (readJsonFile(record) as string[]) : []);
  const files = readdirSync(stage, { recursive: true, encoding: "utf8" })
    .map((name) => join(stage, name))
    .filter((file) => !isFolder(file))
    .map((file) => pathIn(stage, file));
  const taken = files.find((path) => !earlier.has(path) && pathExists(join(out, path)));
  if (taken)
    throw new SetupError(`${displayPath(join(out, taken))} is not from a build, so nothing was written. Move it away.`);
  for (const path of earlier) if (isInside(out, join(out, path))) rmSync(join(out, path), { force: true });
  // The record comes first, so that the next build may replace the files of one that was cut short.
  mkdirSync(out, { recursive: true });
  writeFileSync(record, `${JSON.stringify(files.toSorted(), null, 2)}\n`);
  cpSync(stage, out, { recursive: true });
}
