// Loads a project's config, and finds the lines of its settings for messages.
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { AppConfig } from "../../core/app-config.ts";
import { kindOf } from "../../core/brand.ts";
import { SetupError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import { closest } from "../../core/spelling.ts";
import { ModuleError, toProblem } from "../load-error.ts";
import { displayPath, isFolder } from "../paths.ts";
import { lineAt } from "../text-file.ts";
import { CONFIG, findConfig, folders } from "./layout.ts";
import { createImporter, type ImportFile } from "./modules.ts";
import { SCRIPT, withoutComments } from "./scan.ts";

const EXTENSION = /\.([cm]?[jt]sx?|json[c5]?|ya?ml|toml)(\.txt|\.[jt]s)?$/i;
/** Folders in which people put a config that belongs in the project's root. */
const wrongFolders = ["config", ".config", "src", ".opencode", ".mendcode", ...folders];
/** Maps the first words of an error message to the config field that the message is about. */
const holders = new Map(Object.entries({ "The policy": "policies", "The profile": "profiles" }));
const guardFields = ["policies", "profiles", "authenticate"];

/** Unlike a tool file, a config that fails stops everything: tools must not be served without its guards. */
export async function loadConfig(root: string, importFile?: ImportFile): Promise<AppConfig | undefined> {
  const file = findConfig(root);
  checkNoIgnoredConfig(root, file);
  if (!file) return undefined;
  try {
    return toApp(await (importFile ?? createImporter(root))(file), file);
  } catch (error) {
    const { origin, message } = toProblem(error, file, root);
    const isAboutField = error instanceof Error && error.name === "SetupError";
    throw new SetupError(`${isAboutField ? originOfField(origin, message) : origin}: ${message}`, { cause: error });
  }
}

/** Searches the text of a project's config for the setting `path`, and returns its file and line. */
export function locateInConfig(root: string, path: readonly string[]): string | undefined {
  const file = findConfig(root);
  if (!file) return undefined;
  const source = withoutComments(readFileSync(file, "utf8"));
  const offset = findPath(source, path, 0);
  return offset === undefined ? displayPath(file) : `${displayPath(file)}:${lineAt(source, offset)}`;
}

function toApp(exports: Record<string, unknown>, file: string): AppConfig {
  const mistake = (key: string, message: string): ModuleError => {
    const source = withoutComments(readFileSync(file, "utf8"));
    const declared = source.search(new RegExp(String.raw`\bexports?\b.*\b${key.replace(/\W/g, ".")}\b`));
    return new ModuleError(message, { file, line: lineAt(source, Math.max(declared, 0)) });
  };
  const app = exports["default"];
  if (kindOf(app) !== "app") {
    const named = Object.keys(exports).find((key) => kindOf(exports[key]) === "app");
    throw mistake(named ?? "default", "Its default export must be an app. Write: export default defineApp({ … })");
  }
  const { config } = app as AppConfig;
  const unused = guardFields.find((field) => exports[field] !== undefined && getOwn(config, field) === undefined);
  if (unused) throw mistake(unused, `The export "${unused}" would be ignored. Pass it to defineApp({ ${unused} }).`);
  return app as AppConfig;
}

/** Throws for a file that was meant as the config. To ignore it would serve the tools without its guards. */
function checkNoIgnoredConfig(root: string, config: string | undefined): void {
  const below = config ? [] : wrongFolders.map((name) => join(root, name)).filter(isPlainFolder);
  const files = [root, ...below].flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)));
  const others = files.filter((path) => path !== config && isMeantAsConfig(path));
  if (others.length === 0) return;
  // The real config may import the other file, with or without its extension.
  const source = config ? withoutComments(readFileSync(config, "utf8")) : "";
  const ignored = others.find((path) => !source.includes(basename(path).replace(SCRIPT, "")));
  if (!ignored) return;
  const fix = config
    ? `Move its settings into ${displayPath(config)}.`
    : `A config is a script named ${CONFIG}.ts, in the project's folder.`;
  throw new SetupError(`${displayPath(ignored)} would be ignored. ${fix}`);
}

/** Whether `path` is a folder that is not a project itself. */
function isPlainFolder(path: string): boolean {
  return isFolder(path) && !folders.some((name) => isFolder(join(path, name)));
}

function isMeantAsConfig(path: string): boolean {
  const name = basename(path);
  const stem = name.replace(EXTENSION, "").replace(/^\./, "");
  if (closest(stem, [CONFIG])) return !/~$|^#/.test(name) && !isFolder(path);
  const mayBeConfig = /^toolwright(rc|[._-](cfg|settings|configuration))?$/i.test(stem);
  if (!mayBeConfig || isFolder(path)) return false;
  // A file with such a name may as well be a program that starts a server, or a client's settings.
  const text = readFileSync(path, "utf8");
  if (SCRIPT.test(name)) return /\b(export\s+default|module\.exports\s*=)\s*defineApp\(/.test(text);
  return /\b(policies|profiles|authenticate)\b/.test(text);
}

/** Narrows a stack's position, the line of `defineApp(`, to the field whose names the message quotes. */
function originOfField(origin: string, message: string): string {
  const [, file, line] = /^(.+):(\d+)$/.exec(origin) ?? [];
  if (file === undefined) return origin;
  const [cause = ""] = message.split(/\. [A-Z]| must /);
  const names = [...cause.matchAll(/"([^"]+)"/g)].map((match) => match[1]!);
  const source = withoutComments(readFileSync(file, "utf8"));
  const start = source.split("\n", Number(line) - 1).join("\n").length;
  const holder = [...holders].filter(([words]) => cause.startsWith(words)).map(([, field]) => field);
  const offset = findPath(source, [...holder, ...names], start) ?? findPath(source, names, 0);
  return offset === undefined ? origin : `${file}:${lineAt(source, offset)}`;
}

/** Finds each name of `path` in turn, as a key or a string. Returns the offset of the last, if all are found. */
function findPath(source: string, path: readonly string[], start: number): number | undefined {
  let offset: number | undefined;
  for (const name of path) {
    const escaped = name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    const pattern = new RegExp(String.raw`(["'\x60])${escaped}\1|(?<![\w$.])${escaped}(?=\s*[:(=,}])`, "g");
    pattern.lastIndex = offset === undefined ? start : offset + 1;
    offset = pattern.exec(source)?.index;
    if (offset === undefined) return undefined;
  }
  return offset;
}
