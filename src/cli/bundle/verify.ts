import { spawnSync } from "node:child_process";
import { basename, join, sep } from "node:path";
import { SetupError } from "../../core/errors.ts";
import { inTemporaryFolder } from "../files.ts";
import { privateKind } from "../secrets.ts";
import { unpackInto } from "./archive.ts";
import { toArguments, type Argument } from "./launch.ts";
import { SOURCE_FOLDER, TOOLWRIGHT, type BundleContents, type BundlePlan } from "./plan.ts";

const TIMEOUT_MS = 300_000;
const UNIGNORE = 'A "!" in .mcpbignore packs an ignored file, but never a .env file or a key.';

/** Loads the source from a temporary copy of the bundle, and throws unless it has the same tools there. */
export async function verifyBundle(contents: BundleContents, { start, tools }: BundlePlan): Promise<void> {
  const there = await inTemporaryFolder((folder) => {
    unpackInto(folder, contents);
    return listToolsIn(folder, start.words);
  });
  const differing = [...onlyIn(tools, there), ...onlyIn(there, tools)];
  if (differing.length === 0) return;
  const cause = `A file that decides this is ignored, or outside the folder. ${UNIGNORE}`;
  throw new SetupError(`The bundle and its source do not both offer ${differing.join(", ")}. ${cause}`);
}

/** `list` opens no service, so the database and the keys of the bundle's users need not be at hand. */
function listToolsIn(folder: string, [_serve, ...words]: readonly Argument[]): BundlePlan["tools"] {
  const env = { ...process.env, NODE_PATH: "", XDG_CACHE_HOME: join(folder, ".cache") };
  const args = [join(folder, TOOLWRIGHT, "dist/cli/main.js"), "list", "--json", ...toArguments(words, folder, env)];
  const options = { cwd: folder, env, encoding: "utf8", timeout: TIMEOUT_MS, maxBuffer: Infinity } as const;
  const { status, stdout, stderr } = spawnSync(process.execPath, args, options);
  if (status === 0) return (JSON.parse(stdout) as Pick<BundlePlan, "tools">).tools;
  const errors = stderr
    .replaceAll(folder + sep, "")
    .replaceAll(`error: ${SOURCE_FOLDER}${sep}`, "  ")
    .trimEnd();
  throw new SetupError(`The bundle would not run on its own.\n${errors}\n${adviceOn(errors)}`);
}

function adviceOn(errors: string): string {
  const missing = [...errors.matchAll(/ENOENT\b[^'\n]*'(.+)'/g)].map(([, path]) => path!.replaceAll("\\", "/"));
  const secret = missing.find((path) => privateKind(path));
  return secret
    ? `${basename(secret)} is ${privateKind(secret)}, which is never packed. Load it only if it exists, and ask for each of its values with --env NAME.`
    : `Each package that it imports belongs under "dependencies" in package.json. ${UNIGNORE}`;
}

function onlyIn(these: BundlePlan["tools"], those: BundlePlan["tools"]): string[] {
  const names = new Set(those.map(({ name }) => name));
  return these.map(({ name }) => name).filter((name) => !names.has(name));
}
