import { realpathSync } from "node:fs";
import { SetupError } from "../../core/errors.ts";
import { omitUndefined } from "../../core/json.ts";
import { createRuntime } from "../../server/runtime.ts";
import type { Location } from "../../sources/locations.ts";
import { packageOfManifest } from "../../sources/packages/manifest.ts";
import { toManifestOptions } from "../flags/locations.ts";
import { guardProcess, type OpenFlags } from "../open/sources.ts";
import { checkPresent, defaultName, type Flag } from "../server-spec.ts";
import { reportProblems, UsageError } from "../terminal.ts";
import { manifestOfFolder, planManifest } from "./plan-manifest.ts";
import { planProject } from "./plan-project.ts";
import { NO_FILES, type Metadata, type BundlePlan, type Setting, type SourcePlan } from "./plan.ts";
import { extractSecrets, publicAddress } from "./settings.ts";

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
  setPlaceholders(asked, extracted.values);
  const sourcePlan = await planFor(location, flags);
  const settings = [
    ...new Map([...asked, ...extracted.settings, ...sourcePlan.settings].map((it) => [it.variable, it])).values(),
  ];
  setPlaceholders(settings);
  const secrets = settings
    .filter(({ sensitive }) => sensitive)
    .map(({ variable }) => process.env[variable] ?? "")
    .filter((value) => value.length >= MIN_SECRET_LENGTH && !value.startsWith(PLACEHOLDER));

  const { about: served, tools } = await describe(location, flags);
  const about = { name: defaultName([location]), ...omitUndefined(sourcePlan.about), ...omitUndefined(served) };
  return {
    ...sourcePlan.gather(secrets),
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

/** Gives each required setting a distinct value in this process and its children, so that the source can load. */
function setPlaceholders(settings: readonly Setting[], given: Record<string, string> = {}): void {
  Object.assign(process.env, given);
  for (const { variable, required } of settings) if (required) process.env[variable] ||= `${PLACEHOLDER}-${variable}`;
}

async function describe(
  source: Location,
  flags: OpenFlags,
): Promise<{ about: Partial<Metadata>; tools: BundlePlan["tools"] }> {
  const { target, profile } = flags;
  const manifests = toManifestOptions(flags);
  const runtime = await createRuntime({ source, manifests, target, profile, audit: false, isEphemeral: true });
  const user = await runtime.users.local().finally(() => runtime.close());
  const { app, name, version, problems } = runtime.catalog;
  if (reportProblems(problems)) throw new SetupError("Nothing was packed, since not all of the source loads.");
  const { tools, prompts, resources, resourceTemplates } = runtime.visibleTo({ remote: false, user });
  if ([tools, prompts, resources, resourceTemplates].flat().length === 0)
    throw new SetupError("Nothing was packed, since the source has no tools, prompts or resources.");
  const isOwnName = app.config.name !== undefined || "url" in source;
  return {
    about: {
      name: isOwnName ? name : undefined,
      title: app.config.title,
      version: version === "0.0.0" ? undefined : version,
    },
    tools,
  };
}

async function planFor(location: Location, flags: OpenFlags): Promise<SourcePlan> {
  if ("manifest" in location) return planManifest(location, flags);
  if (!("path" in location)) return { words: publicAddress(location), settings: [], about: {}, gather: () => NO_FILES };
  const path = realpathSync(packageOfManifest(location.path) ?? location.path);
  const manifest = manifestOfFolder(path);
  return manifest
    ? planManifest({ manifest, prefix: location.prefix }, flags)
    : planProject(path, location.prefix, flags);
}
