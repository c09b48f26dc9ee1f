import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { isRecord, member, preview } from "../../core/json.ts";
import type { TextLimits } from "../../core/result.ts";
import type { Problem } from "../../core/source.ts";
import { orProblem } from "../load-error.ts";
import { agentFolders, agents, basesOf, homeFolders } from "./folders.ts";
import { readJsonc, type JsoncFile } from "./jsonc.ts";
import { actions, deniesTool, permissionOf, type Action, type Rule } from "./permissions.ts";

/** What the agents' own settings files say about tools. */
export interface Settings {
  /** Undefined if a file is broken, since what it denies is then unknown. */
  readonly rules: readonly Rule[] | undefined;
  readonly limits: TextLimits;
  readonly isSwitchedOff: (tool: string) => boolean;
}

/** By permission: one action, or an action for each pattern. */
type Permissions = Map<string, Action | Map<string, Action>>;

const names = agents.flatMap((agent) => [`${agent}.json`, `${agent}.jsonc`]);
const limitNames = { max_lines: "textLines", max_bytes: "textBytes" } as const;

export function readSettings(root: string, home: boolean, problems: Problem[]): Settings {
  const bases = basesOf(root);
  const folders = [...(home ? homeFolders() : []), ...bases, ...bases.flatMap(agentFolders)];
  const files = folders.flatMap((folder) => names.map((name) => join(folder, name))).filter((file) => existsSync(file));

  const switches: Permissions = new Map();
  const permissions: Permissions = new Map();
  const limits: TextLimits = {};
  const read = files.flatMap((path) =>
    orProblem(problems, () => {
      const file = readJsonc(path);
      mergeSwitches(switches, file);
      mergePermissions(permissions, file);
      mergeLimits(limits, file);
      return [file];
    }),
  );
  const rules = toRules(new Map([...switches, ...permissions]));
  return {
    rules: read.length === files.length ? rules : undefined,
    limits,
    isSwitchedOff: (tool) => deniesTool(rules, tool),
  };
}

/** `tools` is the agents' older way to write a permission, and gives way to the newer. */
function mergeSwitches(merged: Permissions, file: JsoncFile): void {
  const given = file.value["tools"] ?? {};
  if (!isRecord(given)) throw file.mistake(["tools"], '"tools" must be an object, such as { "deploy": false }.');
  for (const [tool, isOn] of Object.entries(given)) {
    if (typeof isOn !== "boolean") throw file.mistake(["tools", tool], `"${tool}" must be true or false.`);
    merged.set(permissionOf(tool), isOn ? "allow" : "deny");
  }
}

/** As the agents merge them: a key that is set again keeps its place, and so its rank. */
function mergePermissions(merged: Permissions, file: JsoncFile): void {
  const toAction = (value: unknown, ...path: string[]): Action => {
    if (actions.includes(value as Action)) return value as Action;
    throw file.mistake(
      ["permission", ...path],
      `A permission must be "allow", "deny" or "ask", not ${preview(value)}.`,
    );
  };
  const given = file.value["permission"] ?? {};
  if (!isRecord(given)) return void merged.set("*", toAction(given));
  for (const [permission, value] of Object.entries(given)) {
    if (!isRecord(value)) {
      merged.set(permission, toAction(value, permission));
      continue;
    }
    const earlier = merged.get(permission);
    const patterns = new Map(earlier instanceof Map ? earlier : []);
    for (const [pattern, action] of Object.entries(value)) patterns.set(pattern, toAction(action, permission, pattern));
    merged.set(permission, patterns);
  }
}

function toRules(permissions: Permissions): Rule[] {
  return [...permissions].flatMap(([permission, value]) =>
    [...(value instanceof Map ? value : [["*", value] as const])].map(([pattern, action]) => ({
      permission,
      pattern: pattern.replace(/^(~(?=\/|$)|\$HOME)/, () => homedir()),
      action,
    })),
  );
}

function mergeLimits(merged: TextLimits, file: JsoncFile): void {
  for (const [theirs, ours] of Object.entries(limitNames)) {
    const value = member(file.value["tool_output"], theirs);
    if (value === undefined) continue;
    if (typeof value === "number" && Number.isInteger(value) && value > 0) merged[ours] = value;
    else
      throw file.mistake(["tool_output", theirs], `"${theirs}" must be a whole number above 0, not ${preview(value)}.`);
  }
}
