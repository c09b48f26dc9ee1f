// Reads `config/mcp.yml`. ActionMCP keeps `profiles` under `shared` and under each environment's name, and its guide
// puts each profile at the top. Whatever would leave a profile without effect stops the start.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import type { Profile } from "../../core/access.ts";
import { listNames } from "../../core/context.ts";
import { SetupError } from "../../core/errors.ts";
import { getOwn, isRecord, preview } from "../../core/json.ts";
import type { Source } from "../../core/source.ts";
import { closest, didYouMean } from "../../core/spelling.ts";
import { parseYaml, type YamlFile } from "../data-file.ts";
import { displayPath, isFolder } from "../paths.ts";
import { readTextFile } from "../text-file.ts";

interface ProfilesFile extends Pick<Source, "profiles" | "defaultProfile" | "locate"> {
  /** The file and line of an `authentication` that has ActionMCP refuse anonymous callers. */
  readonly authentication?: string | undefined;
}

/** A mapping in the file: its top, `shared`, an environment's section or a profile. */
interface Section {
  readonly path: readonly string[];
  readonly fields: Record<string, unknown>;
}

const lists: readonly string[] = listNames;
const guardKeys = ["profiles", "profile", "authentication"];
/** ActionMCP's own settings that are mappings, and so could be taken for sections. */
const mappingKeys = ["connects_to", "oauth"];
const environments = ["development", "test", "staging", "production"];
/** What people write for one of the usual sections. */
const otherNames = Object.entries({
  shared: ["default", "defaults", "common", "base", "global", "all"],
  development: ["dev"],
  production: ["prod"],
});

/** Finds the project's `config/mcp.yml`. Throws for a file that was meant as that, and would be ignored. */
export function findProfilesFile(root: string): string | undefined {
  const alike = [root, join(root, "config")].filter(isFolder).flatMap((folder) =>
    readdirSync(folder)
      .filter((name) => /^(mcp|mpc)\.(ya?ml|ylm)(\.txt|\.erb)?$/i.test(name))
      .map((name) => join(folder, name)),
  );
  const file = ["mcp.yml", "mcp.yaml"].map((name) => join(root, "config", name)).find((path) => alike.includes(path));
  const ignored = alike.find((path) => path !== file && /^\s*(profiles?|primary):/m.test(readTextFile(path)));
  if (!ignored) return file;
  const only = displayPath(file ?? join(root, "config", "mcp.yml"));
  throw new SetupError(`${displayPath(ignored)} would be ignored. Profiles are read from ${only}.`);
}

export function readProfiles(root: string): ProfilesFile {
  const path = findProfilesFile(root);
  if (!path) return {};
  const file = parseYaml(readTextFile(path), displayPath(path));
  if (isEmpty(file.value))
    throw file.mistake([], "The file is empty, so it limits nothing. Add a profile, or delete it.");

  const environment = currentEnvironment();
  const top: Section = { path: [], fields: file.value };
  const named = namedSections(file, environment);
  const sections = [top, ...named];
  for (const section of sections) checkSection(file, section, sections);
  const active = [top, ...["shared", environment].flatMap((name) => named.filter(({ path }) => path[0] === name))];

  const written = active.flatMap(profilesIn);
  const profiles = new Map<string, Profile>();
  for (const profile of written)
    profiles.set(nameOf(profile), { ...profiles.get(nameOf(profile)), ...toProfile(profile) });
  const choice = lastWith(active, "profile");
  const defaultProfile =
    (choice?.fields["profile"] as string | undefined) ?? (profiles.has("primary") ? "primary" : undefined);
  const offersAll = defaultProfile === undefined || profiles.get(defaultProfile)?.tools?.includes("*");
  if (offersAll) checkEnvironment(file, environment, named, active);

  const login = lastWith(active, "authentication");
  const methods = [login?.fields["authentication"] ?? []].flat();
  const needsLogin = login && methods.length > 0 && !methods.includes("none");
  return {
    authentication: needsLogin ? file.locate([...login.path, "authentication"]) : undefined,
    profiles: Object.fromEntries(profiles),
    defaultProfile,
    locate([key, name, ...rest]) {
      if (key === "profile") return choice && file.locate([...choice.path, key]);
      const candidates = written.filter((profile) => key === "profiles" && nameOf(profile) === name);
      const profile = lastWith(candidates, rest[0] ?? "") ?? candidates.at(-1);
      return profile && file.locate([...profile.path, ...rest]);
    },
  };
}

/** Returns the file as YAML with only the keys that we read, and so without ActionMCP's credentials. */
export function usedProfiles(path: string): string {
  const file = parseYaml(readTextFile(path), displayPath(path));
  const usedIn = (fields: Section["fields"]): Section["fields"] =>
    Object.fromEntries(Object.entries(fields).filter(([key, value]) => guardKeys.includes(key) || isProfile(value)));
  const sections = namedSections(file, currentEnvironment()).map((section) => [
    nameOf(section),
    usedIn(section.fields),
  ]);
  const used = { ...usedIn(file.value), ...Object.fromEntries(sections) };
  // An empty file would stop the start. This one says outright that it asks for no login.
  return `${JSON.stringify(isEmpty(used) ? { authentication: ["none"] } : used, undefined, 2)}\n`;
}

function currentEnvironment(): string {
  return process.env["NODE_ENV"] || "development";
}

function isEmpty(value: unknown): boolean {
  return value === null || (isRecord(value) && Object.values(value).every(isEmpty));
}

function isProfile(value: unknown): boolean {
  return lists.some((list) => getOwn(value, list) !== undefined);
}

function nameOf({ path }: Section): string {
  return path.at(-1)!;
}

function lastWith(sections: readonly Section[], key: string): Section | undefined {
  return sections.findLast(({ fields }) => fields[key] !== undefined);
}

/** Returns the sections for `shared` and the environments. One that only holds an anchor is checked at its alias. */
function namedSections(file: YamlFile, environment: string): Section[] {
  const usual = ["shared", ...environments];
  const sections: Section[] = [];
  for (const [key, value] of Object.entries(file.value)) {
    const isKnown = key === environment || usual.includes(key);
    if (isKnown && value !== null && !isRecord(value))
      throw file.mistake([key], `The section "${key}" must be a mapping, such as "profiles:" and its profiles.`);
    if (isKnown && isProfile(value)) throw file.mistake([key], misplaced(key));
    const isSetting = [...guardKeys, ...mappingKeys].includes(key) || !isRecord(value);
    if (!isKnown && (isSetting || isProfile(value) || file.isAliased(key))) continue;
    const [synonym] = otherNames.find(([, names]) => names.includes(key.toLowerCase())) ?? [];
    const meant = isKnown ? undefined : (closest(key, [...usual, environment]) ?? synonym);
    if (meant) throw file.mistake([key], `The section ${preview(key)} would never apply. Did you mean "${meant}"?`);
    sections.push({ path: [key], fields: isRecord(value) ? value : {} });
  }
  return sections;
}

function misplaced(key: string): string {
  return `${preview(key)} is in the wrong place. In a section, profiles go under "profiles", and their lists under each one's name.`;
}

function profilesIn({ path, fields }: Section): Section[] {
  const short = Object.entries(fields).filter(([key, value]) => key !== "profiles" && isProfile(value));
  const long = Object.entries(isRecord(fields["profiles"]) ? fields["profiles"] : {});
  return [
    ...short.map(([name, value]) => ({ path: [...path, name], fields: value as Section["fields"] })),
    ...long.map(([name, value]) => ({ path: [...path, "profiles", name], fields: (value ?? {}) as Section["fields"] })),
  ];
}

/** Every section is checked, so that a mistake in `production` shows before it is deployed. */
function checkSection(file: YamlFile, section: Section, sections: readonly Section[]): void {
  const { path, fields } = section;
  const names = sections.flatMap(profilesIn).map(nameOf);
  const isTop = path.length === 0;
  for (const [key, value] of Object.entries(fields)) {
    const isSectionOrProfile = isTop && isRecord(value) && key !== "profile" && !closest(key, ["profiles"]);
    const message = isSectionOrProfile ? undefined : mistakeInSetting(key, value, names);
    if (message) throw file.mistake([...path, key], message);
  }
  const own = profilesIn(section);
  const shared = sections.filter((other) => other !== section && (other.path[0] ?? "shared") === "shared");
  const inherited = path[0] === "shared" || isTop ? [] : shared.flatMap(profilesIn).map(nameOf);
  for (const profile of own) {
    checkProfile(file, profile);
    checkProfileName(file, profile, ["primary", ...inherited], own.map(nameOf));
  }
}

/** Most settings are ActionMCP's own, and are ignored. */
function mistakeInSetting(key: string, value: unknown, profileNames: readonly string[]): string | undefined {
  if (key === "profiles") {
    const isMapping = value === null || (isRecord(value) && !lists.some((list) => Array.isArray(value[list])));
    return isMapping ? undefined : '"profiles" must map each profile\'s name to its lists.';
  }
  if (key === "profile" && !isRecord(value))
    return typeof value === "string" && value !== "" ? undefined : '"profile" must be the name of one profile.';
  if (key === "profile" || lists.includes(key) || isProfile(value)) return misplaced(key);
  if (key === "authentication" || mappingKeys.includes(key)) return undefined;

  const unknown = `This section has no field ${preview(key)}.`;
  const hint = didYouMean(key, [...guardKeys, ...lists]);
  if (hint) return unknown + hint;
  if (holdsProfiles(value)) return `${unknown} Profiles go under "profiles", directly in a section.`;
  const choosesProfile =
    /profile/i.test(key) || (/^(default|active|use)$/.test(key) && profileNames.includes(value as string));
  return choosesProfile ? `${unknown} Did you mean "profile"?` : undefined;
}

function holdsProfiles(value: unknown): boolean {
  if (!isRecord(value)) return false;
  return "profiles" in value || "profile" in value || Object.values(value).some(isProfile);
}

function checkProfile(file: YamlFile, profile: Section): void {
  const { path, fields } = profile;
  const what = `The profile ${preview(nameOf(profile))}`;
  if (!isRecord(fields as unknown)) throw file.mistake(path, `${what} must have "tools", "prompts" or "resources".`);
  for (const [key, value] of Object.entries(fields)) {
    if (["options", "description"].includes(key)) continue;
    if (!lists.includes(key)) {
      const hint = didYouMean(key, [...lists, "options"]) || ` It has: ${lists.join(", ")}.`;
      throw file.mistake([...path, key], `${what} has no field ${preview(key)}.${hint}`);
    }
    if (![value ?? []].flat().every((item) => typeof item === "string"))
      throw file.mistake([...path, key], `${what}: "${key}" must be a list of names.`);
  }
}

/** A misspelt `primary` is not the default, and a misspelt override leaves the shared profile as it was. */
function checkProfileName(file: YamlFile, profile: Section, others: readonly string[], own: readonly string[]): void {
  const name = nameOf(profile);
  if (others.includes(name)) return;
  const withoutDigits = (text: string): string => text.replace(/\d/g, "");
  const unset = others.filter((other) => !own.includes(other) && withoutDigits(other) !== withoutDigits(name));
  const hint = didYouMean(name, unset);
  if (hint) throw file.mistake(profile.path, `The profile ${preview(name)} looks misspelt.${hint}`);
}

/** Throws if the file limits nothing in this environment, and a wrong `NODE_ENV` may be the reason. */
function checkEnvironment(
  file: YamlFile,
  environment: string,
  named: readonly Section[],
  active: readonly Section[],
): void {
  if (active.some(({ path }) => path[0] === environment)) return;
  const hasProfiles = active.some((section) => profilesIn(section).length > 0);
  if (hasProfiles && ["development", "test"].includes(process.env["NODE_ENV"] ?? "")) return;
  const limits = (section: Section): boolean => {
    const names = profilesIn(section).map(nameOf);
    return "profile" in section.fields || names.includes("primary") || (!hasProfiles && names.length > 0);
  };
  const unused = named.find((section) => !active.includes(section) && limits(section));
  if (!unused) return;
  const cause = process.env["NODE_ENV"] ? `NODE_ENV is "${environment}"` : "NODE_ENV is not set";
  const fix = `Set NODE_ENV=${nameOf(unused)}, move its profiles to "shared", or add a section "${environment}".`;
  throw file.mistake(
    unused.path,
    `The section "${nameOf(unused)}" does not apply, since ${cause}, and so every tool would be offered. ${fix}`,
  );
}

function toProfile({ fields }: Section): Profile {
  const given = lists.filter((list) => fields[list] !== undefined);
  const namesIn = (list: string): string[] =>
    [fields[list] ?? []].flat().map((name) => (name === "all" ? "*" : (name as string)));
  return Object.fromEntries(given.map((list) => [list, namesIn(list)]));
}
