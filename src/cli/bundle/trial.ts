import { spawnSync } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, sep } from "node:path";
import { SetupError } from "../../core/errors.ts";
import { unpackInto } from "./archive.ts";
import { TOOLWRIGHT } from "./dependencies.ts";
import { toArguments } from "./launch.ts";
import { SOURCE_FOLDER, type Contents, type Plan } from "./plan.ts";

const FIX =
  'What it imports belongs under "dependencies" in package.json, and a "!" in .mcpbignore packs a file that is ignored.';

/** Loads the source from a copy of the bundle, far from the project, and throws unless it has the same tools there. */
export function tryAlone(contents: Contents, { start, tools }: Plan): void {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "toolwright-")));
  try {
    unpackInto(folder, contents);
    const env = { ...process.env, NODE_PATH: "", XDG_CACHE_HOME: join(folder, ".cache") };
    // `list` opens no service, so the database and the keys of the bundle's users need not be at hand.
    const args = [
      join(folder, TOOLWRIGHT, "dist/cli/main.js"),
      "list",
      "--json",
      ...toArguments(start.words.slice(1), folder, env),
    ];
    const { status, stdout, stderr } = spawnSync(process.execPath, args, {
      cwd: folder,
      env,
      encoding: "utf8",
      timeout: 300_000,
      maxBuffer: Infinity,
    });
    if (status !== 0) {
      const told = stderr
        .replaceAll(folder + sep, "")
        .replaceAll(`error: ${SOURCE_FOLDER}${sep}`, "  ")
        .trimEnd();
      throw new SetupError(`The bundle would not run on its own.\n${told}\n${FIX}`);
    }
    const found = new Set((JSON.parse(stdout) as Pick<Plan, "tools">).tools.map(({ name }) => name));
    const lost = tools.filter(({ name }) => !found.has(name)).map(({ name }) => name);
    if (lost.length > 0)
      throw new SetupError(
        `The bundle would lack ${lost.join(", ")}, whose files are ignored or outside the folder. A "!" in .mcpbignore packs a file that is ignored.`,
      );
  } finally {
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }
}
