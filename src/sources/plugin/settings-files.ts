// Where MendCode and opencode keep their settings, and how a document from each of those places is read.
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, realpathSync } from "node:fs";
import { homedir, userInfo } from "node:os";
import { dirname, join, resolve } from "node:path";
import { messageOf, SetupError } from "../../core/errors.ts";
import { isRecord } from "../../core/json.ts";
import { closest } from "../../core/spelling.ts";
import { valueAt } from "../../schema/values.ts";
import { parseJsonc, parseYaml, readLocated, type JsoncFile, type KeyPath } from "../data-file.ts";
import { LocatedError } from "../load-error.ts";
import { ancestry, displayPath, isFolder } from "../paths.ts";
import { lineAt, readTextFile } from "../text-file.ts";
import { agentFolders, agents, basesOf, globalFolders, homeFolders } from "./folders.ts";
import { ruleKeys, usedPaths, type SettingsDocument } from "./settings-format.ts";

const REFERENCE = /\{(env|file):([^{}\n]+)\}/g;
const STRING_COMMENT_OR_REFERENCE = new RegExp(
  String.raw`"(?:\\.|[^"\\\n])*"|//.*|/\*[^]*?\*/|${REFERENCE.source}`,
  "g",
);
const YAML_DENIAL = /:\s*["']?deny["']?\s*([,}#]|$)/m;

/** Returns every settings document that an agent would read if it were started in `root`, the weakest first. */
export function findSettings(root: string, home: boolean): SettingsDocument[] {
  const bases = basesOf(root);
  const above = ancestry(bases[0]!).slice(1).toReversed();
  const own = projectSettingsFiles(root);
  checkNoneIgnored([...bases, ...bases.flatMap(agentFolders)], [...own, ...namedPaths("CONFIG")]);
  const ofHome = [
    ...globalFolders().flatMap((folder) => [...existing([join(folder, "config.json")]), ...filesIn([folder])]),
    ...filesIn(agentFolders(homedir())),
  ];
  const seen = new Set([...own, ...ofHome].map((file) => realpathSync(file)));
  const ofAbove = filesIn([...above, ...above.flatMap(agentFolders)]).filter((file) => !seen.has(realpathSync(file)));

  const restrict = (document: SettingsDocument): SettingsDocument => ({ ...document, onlyRestricts: true });
  return [
    ...ofHome.map(readSettingsFile).map((document) => (home ? document : restrict(document))),
    ...namedPaths("CONFIG").map(readSettingsFile),
    ...ofAbove.map(readSettingsFile).map(restrict),
    ...own.map(readSettingsFile),
    ...filesIn(namedPaths("CONFIG_DIR")).map(readSettingsFile),
    ...variables("CONFIG_CONTENT").map(({ name, text }) => readText(text, name, root)),
    ...filesIn([managedFolder()]).map(readSettingsFile).map(restrict),
    ...managedPreferences().map(restrict),
    ...variables("PERMISSION").map(({ name, text }) => readText(`{ "permission": ${text}\n}`, name, root)),
  ];
}

/** Throws for a file in `folders` that was meant as settings with rules, but is not among those that are `read`. */
function checkNoneIgnored(folders: readonly string[], read: readonly string[]): void {
  const realPaths = new Set(read.map((file) => realpathSync.native(file)));
  for (const folder of folders) {
    for (const name of readdirSync(folder)) {
      // A digit marks an alternative that the user switches to, such as opencode2.json.
      const stem = /^\.?(\D+?)\.(json[c5]?|ya?ml|toml)(\.txt|\.json)?$/i.exec(name)?.[1];
      const agent = stem && closest(stem, agents);
      const file = join(folder, name);
      if (!agent || !existsSync(file) || isFolder(file) || realPaths.has(realpathSync.native(file))) continue;
      if (!/\b(deny|ask)\b|\btools\b[^]{0,1000}\bfalse\b/.test(readTextFile(file))) continue;
      throw new SetupError(
        `${displayPath(file)} would be ignored. Rules are read from ${agent}.json or ${agent}.jsonc.`,
      );
    }
  }
}

/** Returns the settings files from the worktree's root down to `root`, the weakest first. */
export function projectSettingsFiles(root: string): string[] {
  const bases = basesOf(root);
  const beside = agents.flatMap((agent) => filesIn(bases, [agent]));
  return [...beside, ...filesIn(bases.flatMap(agentFolders))];
}

/** Returns the Markdown files that define the agent `name`, the weakest first. Their front matter may hold rules. */
export function agentFiles(root: string, name: string): string[] {
  const folders = [...homeFolders(), ...basesOf(root).flatMap(agentFolders), ...namedPaths("CONFIG_DIR")];
  const kinds = ["agent", "agents", "mode", "modes"];
  return existing(folders.flatMap((folder) => kinds.map((kind) => join(folder, kind, `${name}.md`))));
}

/** Only the keys that may hold rules are parsed, since the agents accept a `description` that is not valid YAML. */
export function readAgentFile(file: string): SettingsDocument {
  const [, frontMatter = ""] = /^---[ \t]*(\r?\n[^]*?)\r?\n---/.exec(readTextFile(file)) ?? [];
  const blocks = frontMatter.split(/^(?=["']?\w)/m).map((block) => {
    const key = /\w+/.exec(block)?.[0] ?? "";
    const mayHoldRules = closest(key, ruleKeys) !== undefined || (key !== "description" && YAML_DENIAL.test(block));
    return mayHoldRules ? block : block.replace(/.+/g, "");
  });
  return { ...parseYaml(blocks.join(""), displayPath(file)), fillIn: (text) => text, filledFrom: new Set() };
}

/** Returns a settings file as JSON with only the keys that we read, and so without the agents' credentials. */
export function usedSettings(file: string): string {
  const document = readSettingsFile(file);
  const used: Record<string, unknown> = Object.create(null);
  for (const path of usedPaths(document)) {
    let holder = used;
    for (const key of path.slice(0, -1)) {
      if (!isRecord(holder[key])) holder[key] = Object.create(null);
      holder = holder[key] as Record<string, unknown>;
    }
    holder[path.at(-1)!] = valueAt(document.value, path);
  }
  return `${JSON.stringify(used, undefined, 2)}\n`;
}

/** Returns the real paths of the files that settings name in a `{file:…}`. Such files usually hold a key. */
export function referencedFiles(root: string): Set<string> {
  const paths = projectSettingsFiles(root).flatMap((file) => {
    const references = [...readTextFile(file).matchAll(REFERENCE)].filter(([, kind]) => kind === "file");
    return references.map(([, , target]) => toPath(target!, dirname(file)));
  });
  return new Set(existing(paths).map((path) => realpathSync(path)));
}

function existing(paths: readonly string[]): string[] {
  return paths.filter((path) => existsSync(path));
}

function filesIn(folders: readonly string[], owners: readonly string[] = agents): string[] {
  const names = owners.flatMap((agent) => [`${agent}.json`, `${agent}.jsonc`]);
  return existing(folders.flatMap((folder) => names.map((name) => join(folder, name))));
}

/** Returns those of the variables `OPENCODE_<suffix>` and `MENDCODE_<suffix>` that are set. */
function variables(suffix: string): { name: string; text: string }[] {
  return agents
    .map((agent) => `${agent.toUpperCase()}_${suffix}`)
    .map((name) => ({ name, text: process.env[name] ?? "" }))
    .filter(({ text }) => text.trim() !== "");
}

function namedPaths(suffix: string): string[] {
  return variables(suffix).map(({ name, text }) => {
    const path = toPath(text, ".");
    if (!existsSync(path)) throw new SetupError(`${name} names ${path}, which does not exist. Correct it or unset it.`);
    return path;
  });
}

function toPath(written: string, folder: string): string {
  const expanded = written.replace(/^~(?=[/\\])/, () => homedir());
  return resolve(folder, expanded);
}

function managedFolder(): string {
  if (process.platform === "darwin") return "/Library/Application Support/opencode";
  if (process.platform === "win32") return join(process.env["ProgramData"] || "C:\\ProgramData", "opencode");
  return "/etc/opencode";
}

function managedPreferences(): SettingsDocument[] {
  const folder = "/Library/Managed Preferences";
  if (!existsSync(folder)) return [];
  const folders = [folder, join(folder, userInfo().username)];
  const files = folders.flatMap((one) => agents.map((agent) => join(one, `ai.${agent}.managed.plist`)));
  return existing(files).map((file) => {
    const text = execFileSync("plutil", ["-convert", "json", "-o", "-", file], { encoding: "utf8" });
    return readText(text, file, folder);
  });
}

export function readSettingsFile(file: string): SettingsDocument {
  return readText(readLocated(file), displayPath(file), dirname(file));
}

/** Parses a document. The paths in its `{file:…}` start at `folder`. */
function readText(written: string, name: string, folder: string): SettingsDocument {
  const filledFrom = new Set<string>();

  const readReferenced = (target: string, origin: () => string): string => {
    const path = toPath(target, folder);
    filledFrom.add(path);
    try {
      return readTextFile(path).trim();
    } catch (error) {
      throw new LocatedError(origin(), `{file:${target}} cannot be filled in. ${messageOf(error)}`);
    }
  };

  // The agents take a missing value as empty. We refuse, since a client may start us without the user's variables.
  const lookUp = (kind: string, target: string, origin: () => string): string => {
    const value = kind === "env" ? process.env[target] : readReferenced(target, origin);
    if (value) return value;
    const cause = kind === "env" ? "the variable is not set. Set it for this server" : "the file is empty";
    throw new LocatedError(origin(), `{${kind}:${target}} cannot be filled in, since ${cause}.`);
  };

  // The agents fill references in before they parse, so one can stand for a whole value. Those inside strings are left
  // until a rule needs them, so that a provider's key is never read.
  const filled = written.replace(STRING_COMMENT_OR_REFERENCE, (token, kind: string, target: string, at: number) =>
    kind ? lookUp(kind, target, () => `${name}:${lineAt(written, at)}`).replace(/[\r\n]/g, " ") : token,
  );
  const file = parseJsonc(filled, name);
  checkRepeatedKeys(file);
  const fillIn = (text: string, path: KeyPath): string =>
    text.replace(REFERENCE, (_, kind: string, target: string) => lookUp(kind, target, () => file.locate(path)));
  return { ...file, fillIn, filledFrom };
}

function checkRepeatedKeys(file: JsoncFile): void {
  const used = usedPaths(file);
  for (const { path, origin } of file.repeatedKeys()) {
    const isUsed = used.some((other) => other.every((key, index) => index >= path.length || key === path[index]));
    if (isUsed)
      throw new LocatedError(origin, `"${path.at(-1)}" is set twice, and the first would be lost. Join them.`);
  }
}
