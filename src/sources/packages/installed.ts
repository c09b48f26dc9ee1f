import { existsSync } from "node:fs";
import { join } from "node:path";
import { is } from "../../core/fields.ts";
import { isRecord } from "../../core/json.ts";
import { readJsonc } from "../plugin/jsonc.ts";

/** MendCode's own places, so that each of us sees what the other has installed. */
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
  /** None for a package that MendCode installed. */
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
    const isWell = isId(id) && isRecord(record) && isRecord(record["pin"] ?? {});
    if (!isWell) throw file.mistake(["installed", id], `"${id}" is not the record of a package.`);
  }
  return { ...file.value, active, installed } as State;
}

/** Those that are enabled come last, in the order of their rank. */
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

/** Whether `id` can name a package's folder. */
export function isId(id: string): boolean {
  return !/^\.*$/.test(id);
}

export function packageFolder(base: string, id: string): string {
  return join(base, PACKAGES, "installed", id.replace(/[^\w.-]/g, "_"));
}
