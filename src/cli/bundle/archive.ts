import { spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import { zipSync, type Zippable } from "fflate";
import { SetupError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import { packageJson } from "../../sources/paths.ts";
import { inTemporaryFolder } from "../files.ts";
import { privateKind } from "../secrets.ts";
import { firstLine } from "../terminal.ts";
import { toArguments, type Argument, type StartConfig } from "./launch.ts";
import {
  SOURCE_FOLDER,
  TOOLWRIGHT,
  type BundleContents,
  type BundleFile,
  type BundlePlan,
  type Setting,
} from "./plan.ts";

/** The time is fixed, so that the same files give the same bytes. It is local, because a zip's times have no zone. */
const mtime = new Date(2000, 0, 1);
const UNIX = 3;

export function sizeOf(contents: BundleContents): number {
  const size = (packed: BundleFile): number =>
    "text" in packed ? Buffer.byteLength(packed.text) : statSync(packed.file).size;
  return [...contents.values()].reduce((sum, packed) => sum + size(packed), 0);
}

export function toZip(contents: BundleContents): Uint8Array {
  const files: Zippable = {};
  for (const [path, packed] of contents) {
    const isExecutable = "file" in packed && (statSync(packed.file).mode & 0o100) !== 0;
    const bytes = "text" in packed ? Buffer.from(packed.text) : readFileSync(packed.file);
    files[path] = [bytes, { os: UNIX, attrs: (isExecutable ? 0o100755 : 0o100644) * 2 ** 16 }];
  }
  return zipSync(files, { mtime });
}

function unpackInto(folder: string, contents: BundleContents): void {
  for (const [path, packed] of contents) {
    const target = join(folder, path);
    mkdirSync(dirname(target), { recursive: true });
    if ("text" in packed) writeFileSync(target, packed.text);
    else copyFileSync(packed.file, target);
  }
}

const ENTRY_POINT = "server/index.mjs";
const BLANK = { string: "", directory: "", boolean: false };

/** Returns the two files that make a folder an MCP bundle: the manifest and the entry point. */
export function mcpbFiles(plan: BundlePlan, isNative: boolean): BundleContents {
  const start: StartConfig = { ...plan.start, variables: plan.settings.map(({ variable }) => variable) };
  const entryPoint = `import { join } from "node:path";
import { launch } from "../${TOOLWRIGHT}/dist/cli/bundle/launch.js";

launch(join(import.meta.dirname, ".."), ${JSON.stringify(start, null, 2)});
`;
  return new Map([
    ["manifest.json", { text: `${JSON.stringify(toManifest(plan, isNative), null, 2)}\n` }],
    [ENTRY_POINT, { text: entryPoint }],
  ]);
}

function toManifest({ about, tools, settings }: BundlePlan, isNative: boolean): object {
  const keyOf = ({ variable }: Setting): string => variable.toLowerCase();
  const fields = settings.map((setting) => {
    const { variable: _, ...field } = setting;
    return [keyOf(setting), field.required ? field : { ...field, default: BLANK[field.type] }];
  });
  return {
    manifest_version: "0.3",
    name: about.name,
    display_name: about.title,
    version: about.version ?? "0.0.0",
    description: about.description ?? `The tools of ${about.title ?? about.name}.`,
    author: { name: about.author ?? "Unknown" },
    license: about.license,
    server: {
      type: "node",
      entry_point: ENTRY_POINT,
      mcp_config: {
        command: "node",
        args: [`\${__dirname}/${ENTRY_POINT}`],
        env: Object.fromEntries(settings.map((setting) => [setting.variable, `\${user_config.${keyOf(setting)}}`])),
      },
    },
    tools: tools.map(({ name, description }) => ({ name, description: description && firstLine(description) })),
    // Settings can change which tools there are, and the prompts are not listed here.
    tools_generated: true,
    prompts_generated: true,
    compatibility: {
      platforms: isNative ? [process.platform] : ["darwin", "win32", "linux"],
      runtimes: { node: getOwn(packageJson["engines"], "node") },
    },
    user_config: Object.fromEntries(fields),
  };
}

const TIMEOUT_MS = 300_000;
const UNIGNORE = 'A "!" in .mcpbignore packs an ignored file, but never a .env file or a key.';

/** Loads the source from a temporary copy of the bundle, and throws unless it has the same tools there. */
export async function verifyBundle(contents: BundleContents, { start, tools }: BundlePlan): Promise<void> {
  const there = await inTemporaryFolder((folder) => {
    unpackInto(folder, contents);
    return listToolsIn(folder, start.words);
  });
  const expected = new Set(tools.map(({ name }) => name));
  const found = new Set(there.map(({ name }) => name));
  const differing = [...expected, ...found].filter((name) => expected.has(name) !== found.has(name));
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
