import { existsSync, readFileSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { kindOf } from "../../core/brand.ts";
import { SetupError } from "../../core/errors.ts";
import type { PathLocation } from "../../core/location.ts";
import type { Item, Problem, Source } from "../../core/source.ts";
import { toProblem } from "../load-error.ts";
import { findManifest, type LoadContext } from "../locations.ts";
import { fingerprint } from "../packages/installed.ts";
import { packageOfManifest } from "../packages/manifest.ts";
import { displayPath, isFolder } from "../paths.ts";
import { createAdapter, pluginOf, withoutReplaced } from "../plugin/adapter.ts";
import { enforceSettings } from "../plugin/enforce.ts";
import { baseOfToolFile } from "../plugin/folders.ts";
import { agentToolFolders, findLayers, isAgentProject, type Layer } from "../plugin/layers.ts";
import { pluginPackages } from "../plugin/module.ts";
import { readSettings, type Settings } from "../plugin/settings.ts";
import { loadConfig, locateInConfig } from "./config-file.ts";
import { findDefinitions, stemOf, withoutReexports, type Export } from "./exports.ts";
import { checkStartsAsUtf8 } from "./jiti.ts";
import { findConfig, folders, isProject, projectAround, projectAt } from "./layout.ts";
import { bunWarnings, createImporter, filesLoadedWith } from "./modules.ts";
import { readProfiles } from "./profiles-file.ts";
import { findFiles, importsAny, SCRIPT, VIEW } from "./scan.ts";
import { nearestTsconfig } from "./tsconfig.ts";
import { findSkipped, findUnexported, type LoadedFile } from "./unserved.ts";

type ProjectOptions = Partial<Pick<LoadContext, "log" | "earlier" | "ownsProcess">> & Pick<PathLocation, "home">;

interface LoadPlan {
  /** The scripts in `tools/`, `prompts/` and `resources/`. */
  readonly scripts: readonly string[];
  readonly mayRun?: ((source: string) => boolean) | undefined;
  readonly layers: readonly Layer[];
  /** The other files in the same folders. One that defines something is reported. */
  readonly skipped: readonly string[];
  /** Files that belong to the project, but that are not to be served from this source. */
  readonly elsewhere: readonly string[];
  readonly problems: Problem[];
}

/** Loads the project or tool file at a path, and then the sources that the project's config names. */
export async function load(location: PathLocation, context: LoadContext): Promise<void> {
  const path = packageOfManifest(location.path) ?? location.path;
  if (!existsSync(path)) throw new SetupError(`There is no folder or file ${path}.`);
  const isFile = !isFolder(path);
  if (isFile && !SCRIPT.test(path)) {
    const hint = /\.json$/i.test(path) ? ' A manifest has a "schemaVersion".' : "";
    throw new SetupError(`${path} is neither a project folder, a manifest nor a TypeScript or JavaScript file.${hint}`);
  }
  const real = realpathSync(path);
  // A folder that is not a project may hold a manifest, as a repository with .mcp/manifest.yml does.
  const manifest = !isFile && !isProject(real) && !isAgentProject(real) && findManifest(real);
  if (manifest && !location.home) return context.include({ manifest });
  if (context.parents.some(({ root }) => root === real))
    throw new SetupError(`The sources of ${path} include that project itself.`);

  const source = await (isFile ? loadFile : loadProject)(real, { ...context, home: location.home });
  if (context.app && source.app)
    throw new SetupError(`${path} has a config of its own, which is loaded with it. Leave "app" out.`);
  context.add(source);
  if (isFile) return;
  for (const named of source.app?.config.sources ?? []) await context.include(named, source);
}

/** Loads a project folder: its config, `tools/`, `prompts/` and `resources/`, and what MendCode or opencode would. */
export async function loadProject(root: string, options: ProjectOptions = {}): Promise<Source> {
  if (!options.home && !isProject(root) && !isAgentProject(root)) {
    const fix = folders.includes(basename(root)) ? "Name the folder above it." : 'Run "toolwright init" to make one.';
    const wanted = "tools/, .mendcode/tools/ or .opencode/tools/ folder";
    throw new SetupError(`${root} is not a project: it has no ${wanted} and no toolwright.config.ts. ${fix}`);
  }
  return loadPlan(root, planProject(root, options), options);
}

function planProject(root: string, { home = false, earlier = [] }: ProjectOptions): LoadPlan {
  const problems: Problem[] = [];
  // Two projects in one repository share its agents' tools, which are served once.
  const served = new Set(earlier.flatMap(({ items }) => items.map(({ origin }) => origin)));
  const found = findLayers(root, home, problems);
  const agentFiles = found.flatMap(({ files }) => files);
  const layers = found.map((layer) => ({
    ...layer,
    files: layer.files.filter((file) => !served.has(displayPath(file))),
  }));
  // A package's manifest may list tools/ too, and then it decides how those files load.
  const listed = new Set([...agentFiles.map(displayPath), ...problems.map(({ origin }) => origin)]);
  const isUnlisted = (file: string): boolean => !listed.has(displayPath(file));
  const own = ownFiles(root).filter(isUnlisted);
  const besideAgents = agentToolFolders(root, home, found).flatMap((folder) => findFiles(folder));
  // Many repositories keep scripts in tools/, and only a config says that this one does not.
  const mayRun = findConfig(root)
    ? undefined
    : (source: string) => importsAny(source, ["toolwright", ...pluginPackages]);
  return {
    scripts: own.filter((file) => SCRIPT.test(file) && !VIEW.test(file)),
    mayRun,
    layers,
    skipped: [...new Set([...own, ...besideAgents.filter(isUnlisted)])],
    elsewhere: agentFiles.filter((file) => served.has(displayPath(file))),
    problems,
  };
}

function ownFiles(root: string): string[] {
  return folders.flatMap((folder) => findFiles(join(root, folder)));
}

/** Loads one file, with the config of the project that it lies in, so that the app's middleware still guards it. */
export async function loadFile(file: string, options: ProjectOptions = {}): Promise<Source> {
  const base = baseOfToolFile(file);
  const root = base ?? projectAround(file);
  const plan = base ? { scripts: [], layers: [{ files: [file], within: base }] } : { scripts: [file], layers: [] };
  const siblings = root ? [...ownFiles(root), ...findLayers(root, false, []).flatMap(({ files }) => files)] : [];
  const elsewhere = siblings.filter((other) => other !== file && SCRIPT.test(other));
  const source = await loadPlan(root ?? dirname(file), { ...plan, skipped: [], elsewhere, problems: [] }, options);
  if (source.items.length > 0) return { ...source, root, isPartial: true };
  const [problem] = source.problems;
  if (problem) throw new SetupError(`${problem.origin}: ${problem.message}`);
  if (source.absentNames!.length > elsewhere.length)
    throw new SetupError(`The agents' settings switch off every tool of ${displayPath(file)}.`);
  throw new SetupError(`${displayPath(file)} exports no tool, prompt or resource. Add: export default tool({ … })`);
}

/** Returns the project that `folder` is or lies in, with its app. No tool is loaded. */
export async function findHome(folder: string): Promise<Pick<Source, "root" | "app">> {
  if (!existsSync(folder)) throw new SetupError(`There is no folder ${folder}.`);
  const real = realpathSync(folder);
  const root = projectAt(real) ?? (isAgentProject(real) ? real : undefined);
  return root === undefined ? {} : { root, app: await loadConfig(root) };
}

async function loadPlan(root: string, plan: LoadPlan, options: ProjectOptions): Promise<Source> {
  const { log = () => {}, home = false, ownsProcess = false } = options;
  const { scripts, mayRun, layers, problems } = plan;
  const importFile = createImporter(root);
  const app = await loadConfig(root, importFile);
  const { authentication, locate: locateInProfiles, ...profiles } = readProfiles(root);
  let read: Settings | undefined;
  // The settings are read only if a tool follows them.
  const settings = (): Settings => (read ??= readSettings(root, home));
  const adapt = createAdapter(root, settings);
  const loaded: LoadedFile[] = [];

  const loadScript = async (file: string, source: string): Promise<Export[]> => {
    const exports = await importFile(file);
    const found = findDefinitions(exports, file, adapt);
    loaded.push({ file, source, exports });
    return found;
  };
  const loadLayer = async ({ files, within, base = root }: Layer): Promise<Item[]> => {
    // The tools of a folder further up stay behind the config that is beside them.
    const baseApp = base === root ? undefined : await loadConfig(base);
    const importTool = createImporter(within, nearestTsconfig(files[0]!));
    const items = await loadEach(files, within, problems, async (file, source) => {
      const exports = await (ownsProcess ? inFolder(root, () => importTool(file)) : importTool(file));
      const found = findDefinitions(exports, file, adapt, true);
      loaded.push({ file, source, exports });
      const codeHash = fingerprint(Buffer.from(source));
      return found.map((item) => ({ ...item, codeHash }));
    });
    return baseApp ? items.map((item) => ({ ...item, definition: { app: baseApp, ...item.definition } })) : items;
  };
  const own = withoutReexports(await loadEach(scripts, root, problems, loadScript, mayRun));
  const stacked: Item[] = [];
  for (const layer of layers) if (layer.files.length > 0) stacked.push(...(await loadLayer(layer)));
  const planned = [...scripts, ...layers.flatMap(({ files }) => files)];
  for (const warning of bunWarnings(planned)) log("warn", warning);
  const modules = filesLoadedWith(planned);
  problems.push(...findUnexported(loaded), ...skippedProblems(plan, modules));

  const failed = problems.map(({ affects, origin }) => affects ?? origin.replace(/:\d+$/, ""));
  const unloaded = [...failed, ...plan.elsewhere].map(stemOf);
  const agentNames = new Set(stacked.filter(isTool).map(({ name }) => name));
  // A tool in tools/ that replaces one of the agents' inherits the rules for its name.
  const followsSettings = (item: Item): boolean =>
    isTool(item) && (agentNames.has(item.name) || pluginOf(item.definition) !== undefined);
  const { items, off } = enforceSettings([...own, ...withoutReplaced(stacked, own, log)], {
    settings,
    followsSettings,
    unloaded,
    files: modules.filter((file) => !/[/\\]node_modules[/\\]/.test(file) || planned.includes(file)),
  });
  if (off.length > 0) log("info", `The agents' settings switch off: ${off.join(", ")}`);

  if (authentication && !app?.config.authenticate)
    log("warn", `${authentication}: "authentication" demands a login. To serve HTTP, give the app an "authenticate".`);
  const locate: Source["locate"] = (path) => {
    const [key, name = ""] = path;
    const config = app?.config ?? {};
    const isInConfig = key === "profile" ? config.profile !== undefined : Object.hasOwn(config.profiles ?? {}, name);
    return (isInConfig ? undefined : locateInProfiles?.(path)) ?? locateInConfig(root, path);
  };
  // The config of a folder further up may have policies for other tools than these.
  const isPartial = !app && items.some(({ definition }) => definition.app);
  const absentNames = [...off, ...unloaded];
  const guards = { locate, loginRequiredBy: authentication, ...profiles };
  return { name: basename(root), root, app, items, problems, isPartial, absentNames, ...guards };
}

function isTool({ definition }: Item): boolean {
  return kindOf(definition) === "tool";
}

/** Returns the files of `plan` that define something, but that have neither run nor failed. */
function skippedProblems({ skipped, scripts, problems }: LoadPlan, modules: readonly string[]): Problem[] {
  const failed = new Set(problems.map(({ affects }) => affects));
  const own = new Set(scripts);
  const whySkipped = (file: string): string => {
    if (VIEW.test(file)) return 'A file with ".view." in its name is a view. Rename it.';
    if (importsAny(readFileSync(file, "utf8"), ["toolwright/view"]))
      return 'A file that imports "toolwright/view" is a view. Give the definition a file of its own.';
    if (own.has(file))
      return 'Without a config, a file runs only if it imports "toolwright". Import that, or add a toolwright.config.ts.';
    return SCRIPT.test(file)
      ? "In an agent's folder, only the .ts and .js files directly in tools/ are. Rename or move it."
      : "Give it the extension .ts or .js.";
  };
  const files = skipped.filter((file) => !failed.has(displayPath(file)));
  return findSkipped(files, new Set(modules), whySkipped);
}

/** Runs `work` in `folder`, and then changes back, since paths in options and messages start at the user's folder. */
async function inFolder<Result>(folder: string, work: () => Promise<Result>): Promise<Result> {
  const before = process.cwd();
  process.chdir(folder);
  return work().finally(() => process.chdir(before));
}

/** Loads files one at a time, so that a shared helper is complete for the next. A file that fails becomes a problem. */
async function loadEach<Found>(
  files: readonly string[],
  root: string,
  problems: Problem[],
  loadOne: (file: string, source: string) => Promise<Found[]>,
  mayRun: LoadPlan["mayRun"] = () => true,
): Promise<Found[]> {
  const found: Found[] = [];
  for (const file of files) {
    try {
      const source = readFileSync(file, "utf8");
      checkStartsAsUtf8(source, file);
      // A view's code runs only in a browser.
      if (mayRun(source) && !importsAny(source, ["toolwright/view"])) found.push(...(await loadOne(file, source)));
    } catch (error) {
      problems.push(toProblem(error, file, root));
    }
  }
  return found;
}
