import { basename, join } from "node:path";
import { agentFolders, toolFoldersIn } from "../../sources/plugin/folders.ts";
import { agentProjectAt, findConfig, projectAt } from "../../sources/project/layout.ts";
import { checkFree, createFiles } from "../files.ts";
import { parseFields, toSnakeCase } from "../scaffold/fields.ts";
import { scaffold, scaffoldPlugin, type ScaffoldSpec, type Kind } from "../scaffold/templates.ts";
import { scaffoldView, viewFileName, viewLibraryOf } from "../scaffold/view.ts";
import { UsageError } from "../terminal.ts";

const hintFlags = ["readOnly", "destructive", "idempotent", "openWorld"] as const;

type Flags = Partial<Record<(typeof hintFlags)[number], boolean>> & {
  title?: string;
  plugin?: boolean;
  view?: boolean;
  manifest?: string;
};

export default async function generate(
  kind: Kind | "action" | "publish",
  given: string | undefined,
  specs: string[],
  flags: Flags,
): Promise<void> {
  if (kind === "publish") {
    if (specs.length > 0 || Object.keys(flags).length > 0) throw new UsageError("generate publish takes only a name.");
    return (await import("../scaffold/publish.ts")).generatePublish(given);
  }
  if (given === undefined) throw new UsageError(`Give the ${kind} a name: toolwright generate ${kind} NAME`);
  const name = toSnakeCase(given.trim());
  if (!/^[a-z][a-z\d_]{0,63}$/.test(name)) {
    throw new UsageError(
      `"${given}" cannot be a name. Use up to 64 ASCII letters, digits and _, starting with a letter.`,
    );
  }
  const hints = hintFlags.filter((flag) => flags[flag]);
  const { title, plugin, manifest } = flags;
  if (kind !== "tool" && kind !== "action" && hints.length > 0)
    throw new UsageError("Only a tool has hints such as --read-only.");
  if (manifest !== undefined && kind !== "action") throw new UsageError("--manifest is for an action.");
  if (plugin && kind !== "tool") throw new UsageError("--plugin is for a tool.");
  if (flags.view && (kind !== "tool" || plugin)) throw new UsageError("--view is for a tool, without --plugin.");
  if (plugin && (hints.length > 0 || title))
    throw new UsageError("A tool in the --plugin form has no hints and no title.");
  const scaffoldSpec = { name, fields: parseFields(specs), hints, title };

  if (plugin) return generatePlugin(scaffoldSpec);
  if (kind === "action") return (await import("../scaffold/action.ts")).generateAction(scaffoldSpec, manifest);

  const root = projectAt(process.cwd()) ?? process.cwd();
  checkUnused(name, [join(root, `${kind}s`)]);
  const config = findConfig(root);
  const library = flags.view ? viewLibraryOf(root) : undefined;
  const view = library && viewFileName(name, library);
  createFiles(root, {
    ...scaffold(kind, { ...scaffoldSpec, config: config && basename(config), view }),
    ...(library && scaffoldView(name, library)),
  });
}

/** Writes the tool for MendCode, or for opencode if only opencode has tools or settings in the project. */
function generatePlugin(scaffoldSpec: ScaffoldSpec): void {
  const root = agentProjectAt(process.cwd());
  const present = agentFolders(root);
  const isOpencode = present.length === 1 && basename(present[0]!) === ".opencode";
  const [folder, from] = isOpencode ? [".opencode", "@opencode-ai/plugin"] : [".mendcode", "@mendcode/plugin"];
  checkUnused(scaffoldSpec.name, [join(root, "tools"), ...present.flatMap(toolFoldersIn)]);
  createFiles(root, { [`${folder}/tools/${scaffoldSpec.name}.ts`]: scaffoldPlugin(from, scaffoldSpec) });
}

/** Throws if any of the folders has a script of this name with any extension, since two tools would then share a name. */
function checkUnused(name: string, folders: readonly string[]): void {
  const endings = ["ts", "js", "mjs", "cjs", "mts", "cts"];
  checkFree(folders.flatMap((folder) => endings.map((ending) => join(folder, `${name}.${ending}`))));
}
