import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Profile } from "../core/access.ts";
import { messageOf, SetupError } from "../core/errors.ts";
import { isRecord, member } from "../core/json.ts";
import type { Source } from "../core/source.ts";
import { closest } from "../core/spelling.ts";
import { displayPath } from "./display-path.ts";
import { findMiscopied } from "./miscopied.ts";
import { readTextFile } from "./text-file.ts";

const lists = ["tools", "prompts", "resources"] as const;

interface ProfilesFile extends Pick<Source, "profiles" | "defaultProfile"> {
  /** The file's name, if it has ActionMCP ask for a login. */
  readonly authentication?: string | undefined;
}

/**
 * Reads `config/mcp.yml`. ActionMCP keeps `profiles` under `shared` and under each environment's name;
 * its guide puts each profile at the top.
 */
export async function readProfiles(root: string): Promise<ProfilesFile> {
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

  for (const section of sections) checkSpelling(section, ["profiles", "profile"], name);

  const profiles = new Map<string, Profile>();
  for (const [key, fields] of [...short, ...long.flatMap(Object.entries)]) {
    profiles.set(key, { ...profiles.get(key), ...toProfile(fields, `${name}: the profile "${key}"`) });
  }
  const chosen = sections.map((section) => member(section, "profile")).findLast((value) => typeof value === "string");
  const logins = [sections.map((section) => member(section, "authentication")).findLast(Boolean) ?? []].flat();
  return {
    authentication: logins.some((login) => login !== "none") ? name : undefined,
    profiles: Object.fromEntries(profiles),
    defaultProfile: chosen ?? (profiles.has("primary") ? "primary" : undefined),
  };
}

async function parse(text: string, name: string): Promise<Record<string, unknown>> {
  const { parse: parseYaml } = await import("yaml");
  let top: unknown;
  try {
    top = parseYaml(text.replace(/\r\n?/g, "\n"), { merge: true, logLevel: "error" }) ?? {};
  } catch (error) {
    const found = findMiscopied(text);
    if (found) throw new SetupError(`${name}:${found.line}: ${found.cause}`);
    throw new SetupError(`${name} is not valid YAML: ${messageOf(error).split(":\n")[0]}.`);
  }
  if (isRecord(top)) return top;
  throw new SetupError(`${name} must be a mapping of profiles or sections.`);
}

function isProfile(value: unknown): boolean {
  return lists.some((list) => member(value, list) !== undefined);
}

/** Other fields are ActionMCP's own, and are ignored. But a limit must not be lost to a slip of the finger. */
function checkSpelling(fields: unknown, known: readonly string[], what: string): void {
  for (const [key, value] of Object.entries(isRecord(fields) ? fields : {})) {
    const meant = known.includes(key) || isProfile(value) ? undefined : closest(key, known);
    if (meant) throw new SetupError(`${what} has no field "${key}". Did you mean "${meant}"?`);
  }
}

function toProfile(fields: unknown, what: string): Profile {
  if (fields !== null && !isRecord(fields))
    throw new SetupError(`${what} must have "tools", "prompts" or "resources".`);
  checkSpelling(fields, lists, what);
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
