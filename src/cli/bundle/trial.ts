import { spawnSync } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, sep } from "node:path";
import { SetupError } from "../../core/errors.ts";
import { privateKind } from "../packages/leaks.ts";
import { unpackInto } from "./archive.ts";
import { TOOLWRIGHT } from "./dependencies.ts";
import { toArguments } from "./launch.ts";
import { SOURCE_FOLDER, type Contents, type Plan } from "./plan.ts";

const UNIGNORE = 'A "!" in .mcpbignore packs an ignored file, but never a .env file or a key.';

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
      throw new SetupError(`The bundle would not run on its own.\n${told}\n${adviceOn(told)}`);
    }
    const [here, there] = [tools, (JSON.parse(stdout) as Pick<Plan, "tools">).tools];
    const differing = [...onlyIn(here, there), ...onlyIn(there, here)];
    if (differing.length > 0) {
      const cause = `A file that decides this is ignored, or outside the folder. ${UNIGNORE}`;
      throw new SetupError(`The bundle and its source do not both offer ${differing.join(", ")}. ${cause}`);
    }
  } finally {
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }
}

function adviceOn(errors: string): string {
  const missing = [...errors.matchAll(/ENOENT\b[^'\n]*'(.+)'/g)].map(([, path]) => path!.replaceAll("\\", "/"));
  const secret = missing.find((path) => privateKind(path));
  return secret
    ? `${basename(secret)} is ${privateKind(secret)}, which is never packed. Load it only if it exists, and ask for each of its values with --env NAME.`
    : `Each package that it imports belongs under "dependencies" in package.json. ${UNIGNORE}`;
}

function onlyIn(these: Plan["tools"], those: Plan["tools"]): string[] {
  const names = new Set(those.map(({ name }) => name));
  return these.map(({ name }) => name).filter((name) => !names.has(name));
}
