import { getOwn } from "../../core/json.ts";
import { packageJson } from "../../sources/own-package.ts";
import { firstLine } from "../print/words.ts";
import { TOOLWRIGHT } from "./dependencies.ts";
import type { Start } from "./launch.ts";
import type { Contents, Plan, Setting } from "./plan.ts";

const ENTRY_POINT = "server/index.mjs";
const BLANK = { string: "", directory: "", boolean: false };

/** The two files that make a folder an MCP bundle: its manifest, and the entry point that this names. */
export function mcpbFiles(plan: Plan, isNative: boolean): Contents {
  const start: Start = { ...plan.start, variables: plan.settings.map(({ variable }) => variable) };
  const entryPoint = `import { join } from "node:path";
import { launch } from "../${TOOLWRIGHT}/dist/cli/bundle/launch.js";

launch(join(import.meta.dirname, ".."), ${JSON.stringify(start, null, 2)});
`;
  return new Map([
    ["manifest.json", { text: `${JSON.stringify(toManifest(plan, isNative), null, 2)}\n` }],
    [ENTRY_POINT, { text: entryPoint }],
  ]);
}

function toManifest({ about, tools, settings }: Plan, isNative: boolean): object {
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
