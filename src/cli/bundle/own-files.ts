import { closeSync, existsSync, openSync, readdirSync, readFileSync, readSync, realpathSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { SetupError } from "../../core/errors.ts";
import { isManifest } from "../../sources/locations.ts";
import { displayPath, isFile, isInside, pathIn } from "../../sources/paths.ts";
import { referencedFiles, usedSettings } from "../../sources/plugin/settings-files.ts";
import { usedProfiles } from "../../sources/project/profiles-file.ts";
import { BACKUP } from "../install/config-file.ts";
import { findLeaks, privateKind } from "../secrets.ts";
import { IgnoreFiles } from "./ignore-files.ts";
import { checkSize, type SourceFiles, type BundleContents, type Dependent, type BundleFile } from "./plan.ts";

/** These paths are never packed, whatever an ignore file says. */
const NEVER_PACKED = /(^|\/)(\.git|\.hg|\.svn|node_modules|\.toolwright|\.git-doc-mcp|[^/]*\.mcpb)(\/|$)/i;
const LOGINS = /(^|\/)(\.npmrc|\.yarnrc(\.yml)?|\.pypirc|\.ssh|\.aws)$/i;
const CLIENT_SETTINGS =
  /(^|\/)(\.(claude|codex|cursor|gemini|vscode|kiro|roo)|(\.?mcp|\.claude|(mcp|claude_desktop)_config)\.json)$/i;

const LIKELY_STATE = /\.(db|sqlite3?)(-wal|-shm|-journal)?$|\.log(\.\d+)?$|(^|\/)audit[^/]*\.jsonl(\.\d+)?$/i;
const AGENT_SETTINGS = /(^|\/)(opencode|mendcode)\.jsonc?$/i;
/** Matches the agents' settings files that Toolwright does not read, such as `opencode.local.json`. */
const OTHER_AGENT_SETTINGS = /(^|\/)(\.(opencode|mendcode)(\/config)?|(opencode|mendcode)\.[^/]+)\.jsonc?$/i;
const PROFILES = /(^|\/)config\/mcp\.ya?ml$/;

/** Lists the files that `toolwright build` wrote into its folder. Such a folder is never packed. */
export const BUILD_RECORD = ".toolwright-build.json";

const STATE = "the server's state";

export interface CollectOptions {
  /** The files and folders to pack. The default is the whole root. Ignore files do not apply to a path that is listed here. */
  readonly only?: readonly string[];
  /** The paths of the server's store and audit log. Files such as `store.db-wal` that extend these paths are left out too. */
  readonly state?: readonly string[];
  /** Packing fails if a file contains one of these values. */
  readonly secrets?: readonly string[];
  /** Returns false for a file that the source could not serve, which is then left out. */
  readonly mayPack?: (file: string) => boolean;
}

/** Collects the files of a user's folder, and places them under the path `at` in the bundle. Throws if one holds a secret. */
export function ownFiles(root: string, at: string, choice: CollectOptions = {}): SourceFiles {
  const { only = [root], state = [], secrets = [], mayPack } = choice;
  const contents: BundleContents = new Map();
  const withheld: string[] = [];
  const dependents: Dependent[] = [];
  const leaks: string[] = [];
  const rules = new IgnoreFiles(root);
  const keyFiles = referencedFiles(root);
  let size = 0;

  const whyWithheld = (path: string, real: string, isWanted: boolean): string | undefined => {
    if (!isInside(root, real)) return "a link that leads out of the folder";
    if (state.some((kept) => real.startsWith(kept) && /^($|[.-])/.test(real.slice(kept.length)))) return STATE;
    const reason = whyPrivate(path, real) ?? whyPrivate(pathIn(root, real), real);
    if (reason) return reason;
    if (mayPack?.(join(root, path)) === false) return "a file that the manifest may not serve";
    const kind = stateKind(real);
    if (kind === "own") return STATE;
    if (isWanted) return undefined;
    const override = `"!${path}" in .mcpbignore packs it`;
    if (keyFiles.has(real)) return `an agent's settings read it, perhaps as a key; ${override}`;
    return kind || LIKELY_STATE.test(path) ? `a database or log; ${override}` : undefined;
  };

  const visit = (file: string, ancestors: readonly string[]): void => {
    const path = pathIn(root, file);
    if (NEVER_PACKED.test(path) || !existsSync(file) || contents.has(`${at}/${path}`)) return;
    if (path !== "" && existsSync(join(file, BUILD_RECORD))) return;
    const real = realpathSync(file);
    const stats = statSync(file);
    const verdict = only.includes(file) ? "wanted" : rules.decide(file, stats.isDirectory());
    if (verdict === "ignored" || ancestors.includes(real)) return;
    const reason = whyWithheld(path, real, verdict === "wanted");
    if (reason) return void withheld.push(`${displayPath(file)}: ${reason}`);

    if (stats.isDirectory()) {
      if (existsSync(join(file, "package.json")) && (path === "" || existsSync(join(file, "node_modules"))))
        dependents.push({ folder: real, at: path ? `${at}/${path}` : at });
      for (const name of readdirSync(file).toSorted()) visit(join(file, name), [...ancestors, real]);
    } else if (stats.isFile()) {
      size += stats.size;
      checkSize(contents.size + 1, size);
      const packed = toPacked(file, [path, pathIn(root, real)]);
      const bytes = "text" in packed ? Buffer.from(packed.text) : readFileSync(file);
      leaks.push(...leaksIn(file, bytes, secrets));
      contents.set(`${at}/${path}`, packed);
    }
  };
  for (const file of only) visit(file, []);

  if (leaks.length === 0) return { contents, withheld, dependents };
  const fix =
    'Read a secret from the environment (for a bundle, with --env NAME), list its file in .mcpbignore, or mark a harmless line "toolwright: shareable".';
  throw new SetupError(`Nothing was packed, since secrets would have been.\n${leaks.join("\n")}\n${fix}`);
}

function whyPrivate(path: string, file: string): string | undefined {
  if (NEVER_PACKED.test(path)) return "a link to what is never packed";
  const isSettings = OTHER_AGENT_SETTINGS.test(path) || (CLIENT_SETTINGS.test(path) && !isManifest(file));
  const mayHoldLogins = isSettings || LOGINS.test(path) || path.endsWith(BACKUP);
  return mayHoldLogins ? "settings that may hold logins" : privateKind(path);
}

function leaksIn(file: string, bytes: Buffer, secrets: readonly string[]): string[] {
  const found = findLeaks(basename(file), bytes).filter(({ isSecret }) => isSecret);
  const lines = found.map(({ line, message }) => `  ${displayPath(file)}:${line}: ${message}`);
  if (secrets.some((secret) => bytes.includes(secret)))
    lines.push(`  ${displayPath(file)}: This holds the value of a setting.`);
  return lines;
}

/**
 * Reduces another program's settings file to the rules that Toolwright reads, because the rest may hold logins. `paths`
 * has the file's path and, for a link, that of its target.
 */
function toPacked(file: string, paths: readonly string[]): BundleFile {
  if (paths.some((path) => AGENT_SETTINGS.test(path))) return { text: usedSettings(file) };
  return paths.some((path) => PROFILES.test(path)) ? { text: usedProfiles(file) } : { file };
}

const AUDIT_RECORD = /^\{"time":"[^"]+","event":"(call|refusal|consent)"/;

/** Tells from a file's contents whether it is Toolwright's own store or audit log, or some other database. */
function stateKind(file: string): "own" | "database" | undefined {
  const main = file.replace(/-(wal|shm|journal)$/, "");
  const start = startOf(main);
  if (AUDIT_RECORD.test(start)) return "own";
  if (!start.startsWith("SQLite format 3\0")) return undefined;
  // The tables of a new store may exist only in its write-ahead log.
  const parts = [main, `${main}-wal`].filter(isFile);
  return parts.some(hasOwnTables) ? "own" : "database";
}

/** A file of 1 GiB or more is not read. It is too large to pack in any case. */
function hasOwnTables(file: string): boolean {
  return statSync(file).size < 2 ** 30 && readFileSync(file).includes("CREATE TABLE toolwright_");
}

function startOf(file: string): string {
  if (!isFile(file)) return "";
  const descriptor = openSync(file, "r");
  const bytes = Buffer.alloc(100);
  try {
    return bytes.toString("latin1", 0, readSync(descriptor, bytes));
  } finally {
    closeSync(descriptor);
  }
}
