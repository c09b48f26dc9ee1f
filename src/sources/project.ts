import { existsSync, readFileSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { AppConfig } from "../core/app.ts";
import { kindOf } from "../core/brand.ts";
import { SetupError } from "../core/errors.ts";
import type { Logger } from "../core/log.ts";
import type { Item, Problem, Source } from "../core/source.ts";
import { displayPath } from "./display-path.ts";
import { findDefinitions, withoutReexports, type Export } from "./exports.ts";
import { checkNoMisnamedConfig, findConfig, folders, isProject, projectAround, projectAt } from "./layout.ts";
import { toProblem } from "./load-error.ts";
import { bunWarnings, createImporter, nearestTsconfig, type ImportFile } from "./modules.ts";
import { createAdapter, type Adapt } from "./plugin/adapter.ts";
import { adaptDeclared, findAgentTools, withoutReplaced } from "./plugin/exports.ts";
import { baseOfToolFile } from "./plugin/folders.ts";
import { findLayers, isAgentProject, type Layer } from "./plugin/layers.ts";
import { pluginPackages } from "./plugin/module.ts";
import { readProfiles } from "./profiles-file.ts";
import { findScripts, importsAny } from "./scan.ts";

export interface ProjectOptions {
  /** Receives the warnings. */
  readonly log?: Logger;
  /** Also use the tools and settings in the user's own MendCode and opencode folders. */
  readonly home?: boolean | undefined;
  /** The sources before this one. Two projects in one repository share its agents' tools, which are served once. */
  readonly earlier?: readonly Source[];
  /** The process is ours, so an agent's files may load with the project as the working directory, as they expect. */
  readonly ownsProcess?: boolean | undefined;
}

/** The files to load. */
interface Plan {
  /** Those in `tools/`, `prompts/` and `resources/`. */
  readonly scripts: readonly string[];
  readonly mayRun?: ((source: string) => boolean) | undefined;
  readonly layers: readonly Layer[];
  readonly problems: Problem[];
}

/** Loads a project folder: its config, `tools/`, `prompts/` and `resources/`, and what MendCode or opencode would. */
export async function loadProject(root: string, options: ProjectOptions = {}): Promise<Source> {
  if (!options.home && !isProject(root) && !isAgentProject(root)) {
    const fix = folders.includes(basename(root)) ? "Name the folder above it." : 'Run "toolwright init" to make one.';
    const wanted = "tools/, .mendcode/tools/ or .opencode/tools/ folder";
    throw new SetupError(`${root} is not a project: it has no ${wanted} and no toolwright.config.ts. ${fix}`);
  }
  return load(root, planProject(root, options), options);
}

function planProject(root: string, { home = false, earlier = [] }: ProjectOptions): Plan {
  const problems: Problem[] = [];
  const served = new Set(earlier.flatMap(({ items }) => items.map(({ origin }) => origin)));
  const layers = findLayers(root, home, problems).map((layer) => ({
    ...layer,
    files: layer.files.filter((file) => !served.has(displayPath(file))),
  }));
  // A package's manifest may list tools/ too, and then has the say over those files.
  const listed = new Set([
    ...layers.flatMap(({ files }) => files.map(displayPath)),
    ...problems.map(({ origin }) => origin),
  ]);
  const scripts = folders
    .flatMap((folder) => findScripts(join(root, folder)))
    .filter((file) => !listed.has(displayPath(file)));
  // Many repositories keep scripts in tools/, and only a config says that this one does not.
  const mayRun = findConfig(root)
    ? undefined
    : (source: string) => importsAny(source, ["toolwright", ...pluginPackages]);
  return { scripts, mayRun, layers, problems };
}

/** Loads one file, with the config of the project that it lies in, so that the app's middleware still guards it. */
export async function loadFile(file: string, options: ProjectOptions = {}): Promise<Source> {
  const base = baseOfToolFile(file);
  const root = base ?? projectAround(file);
  const plan = base ? { scripts: [], layers: [{ files: [file], within: base }] } : { scripts: [file], layers: [] };
  const source = await load(root ?? dirname(file), { ...plan, problems: [] }, options);
  if (source.items.length > 0) return { ...source, root, isPartial: true };
  const [problem] = source.problems;
  if (problem) throw new SetupError(`${problem.origin}: ${problem.message}`);
  throw new SetupError(`${displayPath(file)} exports no tool, prompt or resource. Add: export default tool({ … })`);
}

/** The project that `folder` is or lies in, with its app. No tool is loaded. */
export async function findHome(folder: string): Promise<Pick<Source, "root" | "app">> {
  if (!existsSync(folder)) throw new SetupError(`There is no folder ${folder}.`);
  const real = realpathSync(folder);
  const root = projectAt(real) ?? (isAgentProject(real) ? real : undefined);
  return root === undefined ? {} : { root, app: await loadConfig(root) };
}

async function load(root: string, plan: Plan, options: ProjectOptions): Promise<Source> {
  const { log = () => {}, home = false, ownsProcess = false } = options;
  const { scripts, mayRun, layers, problems } = plan;
  const importFile = createImporter(root);
  const app = await loadConfig(root, importFile);
  const { adapt, isSwitchedOff } = createAdapter(root, home, problems);

  const loadScript = async (file: string, source: string): Promise<Export[]> =>
    findDefinitions(adaptDeclared(await importFile(file), adapt), file, source);
  const own = withoutReexports(await loadEach(scripts, root, problems, loadScript, mayRun));
  const stacked: Item[] = [];
  for (const layer of layers) stacked.push(...(await loadLayer(layer, root, adapt, problems, ownsProcess)));
  for (const warning of bunWarnings([...scripts, ...layers.flatMap(({ files }) => files)])) log("warn", warning);

  const off = stacked.filter(({ definition, name }) => kindOf(definition) === "tool" && isSwitchedOff(name));
  if (off.length > 0) log("info", `The agents' settings switch off: ${off.map(({ name }) => name).join(", ")}`);
  const on = stacked.filter((item) => !off.includes(item));
  const items = [...own, ...withoutReplaced(on, own, log)];
  // There may be policies for tools that are not here: those that are off, or the others of an app further up.
  const isPartial = off.length > 0 || (!app && on.some(({ definition }) => definition.app));
  const { authentication, ...profiles } = await readProfiles(root);
  if (authentication && !app?.config.authenticate)
    log(
      "warn",
      `${authentication}: "authentication" is not read, so HTTP callers need no login. Give the app an "authenticate".`,
    );
  return { name: basename(root), root, app, items, problems, isPartial, ...profiles };
}

async function loadLayer(
  layer: Layer,
  root: string,
  adapt: Adapt,
  problems: Problem[],
  enters: boolean,
): Promise<Item[]> {
  const { files, within, base = root } = layer;
  if (files.length === 0) return [];
  // The tools of a folder further up stay behind the config that is beside them.
  const app = base === root ? undefined : await loadConfig(base);
  const importFile = createImporter(within, nearestTsconfig(files[0]!));
  const items = await loadEach(files, within, problems, async (file, source) =>
    findAgentTools(await (enters ? inFolder(root, () => importFile(file)) : importFile(file)), file, source, adapt),
  );
  return app ? items.map((item) => ({ ...item, definition: { app, ...item.definition } })) : items;
}

/** It goes back afterwards, since the paths in options and messages start from where the user is. */
async function inFolder<Result>(folder: string, work: () => Promise<Result>): Promise<Result> {
  const before = process.cwd();
  process.chdir(folder);
  return work().finally(() => process.chdir(before));
}

/** A file that fails becomes a problem. One at a time, so that a shared helper is complete before a second file sees it. */
async function loadEach<Found>(
  files: readonly string[],
  root: string,
  problems: Problem[],
  loadOne: (file: string, source: string) => Promise<Found[]>,
  mayRun: Plan["mayRun"] = () => true,
): Promise<Found[]> {
  const found: Found[] = [];
  for (const file of files) {
    try {
      const source = readFileSync(file, "utf8");
      // Without its NULs, UTF-16 reads well enough to tell whether the file was meant for us.
      if (mayRun(source.replaceAll("\0", ""))) found.push(...(await loadOne(file, source)));
    } catch (error) {
      problems.push(toProblem(error, file, root));
    }
  }
  return found;
}

/** Unlike a tool file, a config that fails stops everything: tools must not be served without its middleware. */
async function loadConfig(root: string, importFile?: ImportFile): Promise<AppConfig | undefined> {
  const file = findConfig(root);
  if (!file) {
    checkNoMisnamedConfig(root);
    return undefined;
  }
  try {
    const app = (await (importFile ?? createImporter(root))(file))["default"];
    if (kindOf(app) === "app") return app as AppConfig;
    throw new SetupError("Its default export must be an app. Write: export default defineApp({ … })");
  } catch (error) {
    const { origin, message } = toProblem(error, file, root);
    throw new SetupError(`${origin}: ${message}`, { cause: error });
  }
}
