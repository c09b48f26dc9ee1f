import { copyFileSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { zipSync, type Zippable } from "fflate";
import { getOwn } from "../../core/json.ts";
import { packageJson } from "../../sources/paths.ts";
import { firstLine } from "../print/format.ts";
import type { StartConfig } from "./launch.ts";
import { TOOLWRIGHT, type BundleContents, type BundleFile, type BundlePlan, type Setting } from "./plan.ts";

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

export function unpackInto(folder: string, contents: BundleContents): void {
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
