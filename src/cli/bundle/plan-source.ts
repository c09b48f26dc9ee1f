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
import { NO_CARGO, type About, type Plan, type Setting, type Survey } from "./plan.ts";
import { liftSecrets, publicAddress } from "./settings.ts";
import { manifestOfFolder, surveyManifest } from "./survey-manifest.ts";
import { surveyProject } from "./survey-project.ts";

/** The placeholder for a required setting that has no value on this machine. */
const STAND_IN = "not-set-while-bundling";
/** Files are not searched for a shorter secret, since most would contain it by chance. */
const TELLING_LENGTH = 8;

export async function planSource(
  location: Location,
  flags: OpenFlags,
  passed: readonly Flag[],
  asked: readonly Setting[],
): Promise<Plan> {
  if ("command" in location)
    throw new UsageError(
      'A bundle cannot hold the program after "--". To add that to a client, use "toolwright install".',
    );
  if (flags.home) throw new UsageError("--home would pack your own settings. Copy the tools into the project instead.");
  checkPresent(location);
  guardProcess();

  const lifted = liftSecrets(passed);
  // A config may read these variables as it loads.
  fillIn(asked, lifted.values);
  const survey = await surveyOf(location, flags);
  const settings = [
    ...new Map([...asked, ...lifted.settings, ...survey.settings].map((it) => [it.variable, it])).values(),
  ];
  fillIn(settings);
  const secrets = settings
    .flatMap(({ variable, sensitive }) => (sensitive && process.env[variable]) || [])
    .filter((value) => value.length >= TELLING_LENGTH && !value.startsWith(STAND_IN));

  const { about: served, tools } = await describe(location, flags);
  const about = { name: defaultName([location]), ...omitUndefined(survey.about), ...omitUndefined(served) };
  return {
    ...survey.gather(secrets),
    about,
    tools,
    settings,
    secrets,
    start: {
      words: ["serve", ...lifted.words, ...survey.words],
      stateName: survey.needsStore ? about.name : undefined,
    },
  };
}

/** Gives each required setting a distinct value in this process and its children, so that the source can load. */
function fillIn(settings: readonly Setting[], given: Record<string, string> = {}): void {
  Object.assign(process.env, given);
  for (const { variable, required } of settings) if (required) process.env[variable] ||= `${STAND_IN}-${variable}`;
}

async function describe(source: Location, flags: OpenFlags): Promise<{ about: Partial<About>; tools: Plan["tools"] }> {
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

async function surveyOf(location: Location, flags: OpenFlags): Promise<Survey> {
  if ("manifest" in location) return surveyManifest(location, flags);
  if (!("path" in location)) return { words: publicAddress(location), settings: [], about: {}, gather: () => NO_CARGO };
  const path = realpathSync(packageOfManifest(location.path) ?? location.path);
  const manifest = manifestOfFolder(path);
  return manifest
    ? surveyManifest({ manifest, prefix: location.prefix }, flags)
    : surveyProject(path, location.prefix, flags);
}
