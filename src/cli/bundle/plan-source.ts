import { existsSync, readFileSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import type { AppConfig } from "../../core/app-config.ts";
import { SetupError } from "../../core/errors.ts";
import { getOwn, omitUndefined } from "../../core/json.ts";
import { checkViewSizes } from "../../features/views/extension.ts";
import { createRuntime } from "../../server/runtime.ts";
import { toLocation } from "../../sources/kinds.ts";
import type { Location } from "../../sources/locations.ts";
import { packageOfManifest } from "../../sources/packages/manifest.ts";
import { displayPath, isFolder, isInside, packageRoot, pathIn } from "../../sources/paths.ts";
import { baseOfToolFile } from "../../sources/plugin/folders.ts";
import { isAgentProject } from "../../sources/plugin/layers.ts";
import { pluginPackages } from "../../sources/plugin/module.ts";
import { ruleFiles } from "../../sources/plugin/settings.ts";
import { findConfig, projectAround } from "../../sources/project/layout.ts";
import { findProfilesFile } from "../../sources/project/profiles-file.ts";
import { findScripts, importsAny } from "../../sources/project/scan.ts";
import { findHome } from "../../sources/project/source.ts";
import { prebuiltName, prebuiltViews, type PrebuiltViews } from "../../sources/views/index.ts";
import { readJsonFile } from "../files.ts";
import { toManifestOptions, type ManifestFlags } from "../flags/locations.ts";
import { guardProcess, toServingOptions, type OpenFlags } from "../open/sources.ts";
import { checkPresent, defaultName, type Flag } from "../server-spec.ts";
import { reportProblems, UsageError } from "../terminal.ts";
import { ownFiles, type CollectOptions } from "./own-files.ts";
import { manifestOfFolder, namedFiles, planManifest, readManifest } from "./plan-manifest.ts";
import {
  NO_FILES,
  SOURCE_FOLDER,
  type BundlePlan,
  type Metadata,
  type Setting,
  type SourceFiles,
  type SourcePlan,
} from "./plan.ts";
import { extractSecrets, publicAddress, secretSettings } from "./settings.ts";

/** The placeholder for a required setting that has no value on this machine. */
const PLACEHOLDER = "not-set-while-bundling";
/** Files are not searched for a shorter secret, since most would contain it by chance. */
const MIN_SECRET_LENGTH = 8;

export async function planSource(
  location: Location,
  flags: OpenFlags,
  passed: readonly Flag[],
  asked: readonly Setting[],
): Promise<BundlePlan> {
  if ("command" in location)
    throw new UsageError(
      'A bundle cannot hold the program after "--". To add that to a client, use "toolwright install".',
    );
  if (flags.home) throw new UsageError("--home would pack your own settings. Copy the tools into the project instead.");
  checkPresent(location);
  guardProcess();

  const extracted = extractSecrets(passed);
  // A config may read these variables as it loads.
  Object.assign(process.env, extracted.values);
  setPlaceholders(asked);
  const sourcePlan = await planFor(location, flags);
  const all = [...asked, ...extracted.settings, ...sourcePlan.settings];
  const settings = [...new Map(all.map((setting) => [setting.variable, setting])).values()];
  setPlaceholders(settings);
  const secrets = settings
    .filter(({ sensitive }) => sensitive)
    .map(({ variable }) => process.env[variable] ?? "")
    .filter((value) => value.length >= MIN_SECRET_LENGTH && !value.startsWith(PLACEHOLDER));

  const { tools, views, ...served } = await describe(location, flags);
  const about = { name: defaultName([location]), ...omitUndefined(sourcePlan.about), ...omitUndefined(served) };
  return {
    ...withViews(sourcePlan.gather(secrets), views),
    about,
    tools,
    settings,
    secrets,
    start: {
      words: ["serve", ...extracted.words, ...sourcePlan.words],
      stateName: sourcePlan.needsStore ? about.name : undefined,
    },
  };
}

/** Adds the bundled views beside their tools' files, so that serving them needs no bundler. */
function withViews(files: SourceFiles, views: PrebuiltViews): SourceFiles {
  const contents = new Map(files.contents);
  for (const [path, packed] of files.contents) {
    const documents = "file" in packed && views.get(packed.file);
    if (documents) contents.set(path.replace(/[^/]+$/, prebuiltName), { text: JSON.stringify(documents) });
  }
  return { ...files, contents };
}

/** Gives each required setting a distinct value in this process and its children, so that the source can load. */
function setPlaceholders(settings: readonly Setting[]): void {
  for (const { variable, required } of settings) if (required) process.env[variable] ||= `${PLACEHOLDER}-${variable}`;
}

/** Loads the source, and returns its tools with the metadata that it gives itself. */
async function describe(
  source: Location,
  flags: OpenFlags,
): Promise<Partial<Metadata> & Pick<BundlePlan, "tools"> & { views: PrebuiltViews }> {
  const options = { ...toServingOptions(flags), manifests: toManifestOptions(flags) };
  const runtime = await createRuntime({ ...options, source, audit: false, isEphemeral: true });
  const user = await runtime.users.local().finally(() => runtime.close());
  const { app, name, version, problems } = runtime.catalog;
  if (reportProblems(problems)) throw new SetupError("Nothing was packed, since not all of the source loads.");
  checkViewSizes(runtime);
  const { tools, prompts, resources, resourceTemplates } = runtime.visibleTo({ remote: false, user });
  if ([tools, prompts, resources, resourceTemplates].flat().length === 0)
    throw new SetupError("Nothing was packed, since the source has no tools, prompts or resources.");
  const isOwnName = app.config.name !== undefined || "url" in source;
  return {
    tools,
    views: prebuiltViews(runtime.catalog.sources),
    name: isOwnName ? name : undefined,
    title: app.config.title,
    version: version === "0.0.0" ? undefined : version,
  };
}

async function planFor(location: Location, flags: OpenFlags): Promise<SourcePlan> {
  if ("manifest" in location) return planManifest(location, flags);
  if ("openapi" in location)
    throw new SetupError('To pack an OpenAPI document, name it under "sources" in a project, and pack that project.');
  if (!("path" in location)) return { words: publicAddress(location), settings: [], about: {}, gather: () => NO_FILES };
  const path = realpathSync(packageOfManifest(location.path) ?? location.path);
  const manifest = manifestOfFolder(path);
  return manifest
    ? planManifest({ manifest, prefix: location.prefix }, flags)
    : planProject(path, location.prefix, flags);
}

/** A project is packed whole even if only one of its files is served, because that file runs under the project's config. */
export async function planProject(path: string, prefix: string | undefined, flags: ManifestFlags): Promise<SourcePlan> {
  const project = isFolder(path) ? path : (baseOfToolFile(path) ?? projectAround(path));
  const root = project ?? dirname(path);
  const config = project && findConfig(project) ? (await findHome(project)).app?.config : undefined;
  const packageJson = join(root, "package.json");

  return {
    words: [{ start: prefix ? `${prefix}=` : "", path: `${SOURCE_FOLDER}/${pathIn(root, path)}` }],
    settings: await includedSettings(path, root, flags),
    about: project && existsSync(packageJson) ? aboutPackage(readJsonFile(packageJson)) : {},
    needsStore: config?.store === undefined,
    gather: (secrets) =>
      project ? collectProject(root, { state: stateOf(root, config), secrets }) : collectSingleFile(path, secrets),
  };
}

/** Collects a project's files. Throws if one that restricts its tools would be left out, since the bundle would run unrestricted. */
function collectProject(root: string, choice: CollectOptions): SourceFiles {
  const settings = followsAgentSettings(root) ? ruleFiles(root) : [];
  const guards = [findConfig(root), findProfilesFile(root), ...settings].filter((file) => file !== undefined);
  const files = ownFiles(root, SOURCE_FOLDER, {
    ...choice,
    only: [root, ...guards.filter((file) => isInside(root, file))],
  });
  const lost = guards.find((file) => !files.contents.has(`${SOURCE_FOLDER}/${pathIn(root, file)}`));
  if (!lost) return files;
  const cause = isInside(root, lost)
    ? "is never packed. Put them in another file"
    : "is outside the project. Move it in";
  throw new SetupError(`${displayPath(lost)} has rules for these tools, and ${cause}.`);
}

function followsAgentSettings(root: string): boolean {
  const usesPlugin = (file: string): boolean => importsAny(readFileSync(file, "utf8"), pluginPackages);
  return isAgentProject(root) || findScripts(join(root, "tools")).some(usesPlugin);
}

/** Collects a file outside any project, with only the modules that it has loaded. Its folder may hold anything, such as downloads. */
function collectSingleFile(file: string, secrets: readonly string[]): SourceFiles {
  const root = dirname(file);
  const loaded = Object.keys(createRequire(import.meta.url).cache).map((id) => resolve(id));
  const helpers = loaded.filter((id) => isInside(root, id) && !isInside(packageRoot, id));
  const files = ownFiles(root, SOURCE_FOLDER, { only: [file, ...helpers], secrets });
  return { ...files, dependents: existsSync(join(root, "package.json")) ? [{ folder: root, at: SOURCE_FOLDER }] : [] };
}

/** Returns settings for the secrets of the manifests that the config in `folder` includes. Throws for a source outside `root`. */
async function includedSettings(
  folder: string,
  root: string,
  flags: ManifestFlags,
  seen: readonly string[] = [],
): Promise<Setting[]> {
  const mustBeInside = (file: string): void => {
    if (isInside(root, file)) return;
    throw new SetupError(`The config's sources need ${displayPath(file)}, which is outside the project. Move it in.`);
  };
  const settingsOf = async (location: Location): Promise<Setting[]> => {
    if ("path" in location) {
      mustBeInside(location.path);
      const manifest = manifestOfFolder(location.path);
      return manifest ? settingsOf({ manifest }) : includedSettings(location.path, root, flags, [...seen, folder]);
    }
    if ("openapi" in location && !/^(https?|file):/i.test(String(location.openapi)))
      mustBeInside(String(location.openapi));
    if (!("manifest" in location)) return [];
    const opened = await readManifest(location, flags);
    if (opened.folder !== undefined) [opened.folder, ...namedFiles(opened)].forEach(mustBeInside);
    // A secret that the config passes comes from a variable of the author's choosing, so it gets no setting here.
    return secretSettings(opened.manifest.secrets.filter(({ name }) => !Object.hasOwn(location.secrets ?? {}, name)));
  };

  if (seen.includes(folder) || !isFolder(folder) || !findConfig(folder)) return [];
  const { sources = [] } = (await findHome(folder)).app!.config;
  return (await Promise.all(sources.map((given) => settingsOf(toLocation(given, folder))))).flat();
}

function stateOf(root: string, config: AppConfig["config"] | undefined): string[] {
  const audit = typeof config?.audit === "object" ? config.audit.file : config?.audit;
  return [config?.store, process.env["TOOLWRIGHT_STORE"], audit]
    .filter((file): file is string => typeof file === "string" && file !== "")
    .map((file) => resolve(root, file));
}

function aboutPackage(json: unknown): Partial<Metadata> {
  const text = (value: unknown): string | undefined => (typeof value === "string" && value.trim()) || undefined;
  const author = getOwn(json, "author");
  return {
    name: text(getOwn(json, "name"))?.replace(/^@.*\//, ""),
    version: text(getOwn(json, "version")),
    description: text(getOwn(json, "description")),
    author: text(text(getOwn(author, "name") ?? author)?.replace(/\s*[<(].*/, "")),
    license: text(getOwn(json, "license")),
  };
}
