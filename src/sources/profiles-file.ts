import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Profile } from "../core/access.ts";
import { messageOf, SetupError } from "../core/errors.ts";
import { isRecord, member } from "../core/json.ts";
import type { Source } from "../core/source.ts";
import { displayPath } from "./display-path.ts";
import { readTextFile } from "./text-file.ts";

const lists = ["tools", "prompts", "resources"] as const;

/**
 * Reads `config/mcp.yml`. ActionMCP keeps `profiles` under `shared` and under each environment's name;
 * its guide puts each profile at the top.
 */
export async function readProfiles(root: string): Promise<Pick<Source, "profiles" | "defaultProfile">> {
  const file = ["yml", "yaml"]
    .map((extension) => join(root, "config", `mcp.${extension}`))
    .find((path) => existsSync(path));
  if (!file) return {};
  const name = displayPath(file);
  const top = await parse(readTextFile(file), name);
  const sections = [top, member(top, "shared"), member(top, process.env["NODE_ENV"] || "development")];
  const short = Object.entries(top).filter(([key, value]) => key !== "profiles" && isProfile(value));
  const long = sections.map((section) => member(section, "profiles") ?? {});
  if (!long.every(isRecord)) throw new SetupError(`${name}: "profiles" must map each profile's name to its lists.`);

  // A profile in the wrong place would be ignored, and everything offered instead.
  const isMisplaced = (section: unknown): boolean =>
    Object.entries(isRecord(section) ? section : {}).some(
      ([key, value]) => key !== "profiles" && (isProfile(value) || (key === "profile" && isRecord(value))),
    );
  if (sections.slice(1).some(isMisplaced) || isRecord(top["profile"]))
    throw new SetupError(`${name}: in a section, profiles go under "profiles".`);

  const profiles = new Map<string, Profile>();
  for (const [key, fields] of [...short, ...long.flatMap(Object.entries)]) {
    profiles.set(key, { ...profiles.get(key), ...toProfile(fields, `${name}: the profile "${key}"`) });
  }
  const chosen = sections.map((section) => member(section, "profile")).findLast((value) => typeof value === "string");
  return {
    profiles: Object.fromEntries(profiles),
    defaultProfile: chosen ?? (profiles.has("primary") ? "primary" : undefined),
  };
}

async function parse(text: string, name: string): Promise<Record<string, unknown>> {
  const { parse: parseYaml } = await import("yaml");
  let top: unknown;
  try {
    top = parseYaml(text, { merge: true, logLevel: "error" }) ?? {};
  } catch (error) {
    throw new SetupError(`${name} is not valid YAML: ${messageOf(error).split(":\n")[0]}.`);
  }
  if (isRecord(top)) return top;
  throw new SetupError(`${name} must be a mapping of profiles or sections.`);
}

function isProfile(value: unknown): boolean {
  return lists.some((list) => member(value, list) !== undefined);
}

function toProfile(fields: unknown, what: string): Profile {
  if (fields !== null && !isRecord(fields))
    throw new SetupError(`${what} must have "tools", "prompts" or "resources".`);
  const entries = lists.flatMap((list) => {
    const value = member(fields, list);
    if (value === undefined) return [];
    const names: unknown[] = [value ?? []].flat();
    if (!names.every((item) => typeof item === "string"))
      throw new SetupError(`${what}: "${list}" must be a list of names.`);
    return [[list, names.map((item) => (item === "all" ? "*" : item))] as const];
  });
  return Object.fromEntries(entries);
}
