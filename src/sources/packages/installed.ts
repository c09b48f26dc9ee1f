import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { is } from "../../core/fields.ts";
import { getOwn, isRecord } from "../../core/json.ts";
import { readJsonc } from "../data-file.ts";
import { LocatedError } from "../load-error.ts";
import { displayPath, isFolder } from "../paths.ts";

/** This is MendCode's own folder, so that each program sees what the other has installed. */
const PACKAGES = ".mendcode/packages";
export const STATE_FILE = `${PACKAGES}/state.json`;

/** MendCode's record of a project's packages. Members that we do not know are kept. */
export interface State {
  readonly active: readonly string[];
  readonly installed: Readonly<Record<string, Record<string, unknown>>>;
}

/** The SHA-256 of each file that was approved, by its path in the package. */
type Pin = Readonly<Record<string, string>>;

export interface Installed {
  readonly id: string;
  readonly isEnabled: boolean;
  /** A package that MendCode installed has no pin. */
  readonly pin: Pin | undefined;
  readonly record: Readonly<Record<string, unknown>>;
}

export function readState(base: string): State {
  const path = join(base, STATE_FILE);
  if (!existsSync(path)) return { active: [], installed: {} };
  const file = readJsonc(path);
  const { active = [], installed = {} } = file.value;
  if (!is.strings[1](active)) throw file.mistake(["active"], '"active" must be a list of ids.');
  if (!isRecord(installed)) throw file.mistake(["installed"], '"installed" must be an object.');
  for (const [id, record] of Object.entries(installed)) {
    const isValid = isId(id) && isRecord(record) && isRecord(record["pin"] ?? {});
    if (!isValid) throw file.mistake(["installed", id], `"${id}" is not the record of a package.`);
  }
  return { ...file.value, active, installed } as State;
}

/** Lists a project's packages. The enabled ones come last, in the order of their precedence. */
export function installedPackages(base: string): Installed[] {
  const { active, installed } = readState(base);
  return Object.entries(installed)
    .toSorted(([one], [other]) => active.indexOf(one) - active.indexOf(other))
    .map(([id, record]) => ({
      id,
      isEnabled: active.includes(id) && record["enabled"] !== false,
      pin: record["pin"] as Pin | undefined,
      record,
    }));
}

export function isId(id: string): boolean {
  return !/^\.*$/.test(id);
}

export function packageFolder(base: string, id: string): string {
  return join(base, PACKAGES, "installed", id.replace(/[^\w.-]/g, "_"));
}

/** Files that run, or that decide what runs. */
const CODE = /\.([cm]?[jt]sx?|node)$|(^|\/)(mend-package|package|tsconfig)\.json$/;

/** Hashes a file with its line endings normalised, so that git's conversion of them does not count as a change. */
export function fingerprint(bytes: Buffer): string {
  return createHash("sha256").update(bytes.toString("latin1").replaceAll("\r\n", "\n"), "latin1").digest("hex");
}

/** Throws unless the package is there, and as it was approved. A tool may keep data beside itself, but not code. */
export function verifyPin(base: string, { id, pin }: Installed): void {
  const root = packageFolder(base, id);
  const refuse = (path: string, what: string): never => {
    const fix = `No tool of the package "${id}" is served. Add it again, or remove it.`;
    throw new LocatedError(displayPath(join(root, path)), `${what} ${fix}`);
  };
  if (!isFolder(root)) refuse(".", "This folder is missing.");
  if (!pin) return;
  const present = new Set(filesUnder(root));
  for (const [path, approved] of Object.entries(pin)) {
    if (!present.has(path)) refuse(path, "This file was removed after it was approved.");
    if (fingerprint(readFileSync(join(root, path))) !== approved)
      refuse(path, "This file has changed since it was approved.");
  }
  for (const path of present) if (CODE.test(path) && !getOwn(pin, path)) refuse(path, "This file was never approved.");
}

/** Lists files as sorted paths with forward slashes. Links are not followed, and excluded paths are left out. */
export function filesUnder(root: string, folder = ""): string[] {
  return readdirSync(join(root, folder), { withFileTypes: true })
    .map((entry) => ({ path: folder + entry.name, isFolder: entry.isDirectory() }))
    .filter(({ path }) => !isExcluded(path))
    .flatMap(({ path, isFolder }) => (isFolder ? filesUnder(root, `${path}/`) : path))
    .toSorted();
}

/** Whether a path is no part of the package that it lies in. */
export function isExcluded(path: string): boolean {
  return /(^|\/)(\.git|node_modules|\.toolwright|\.mendcode\/packages)(\/|$)/i.test(path);
}
