// Reads the rules and limits for tools from one MendCode or opencode document, in each form that they accept.
import { homedir } from "node:os";
import type { TextLimits } from "../../core/content.ts";
import { isRecord, getOwn, preview } from "../../core/json.ts";
import { closest, didYouMean } from "../../core/spelling.ts";
import { valueAt } from "../../schema/values.ts";
import type { DataFile, KeyPath } from "../data-file.ts";
import { actions, permissionOf, type Action, type Rule } from "./permissions.ts";

export interface SettingsDocument extends DataFile {
  /** Fills in the `{env:…}` and `{file:…}` of a text that is written at `path`. */
  fillIn(text: string, path: KeyPath): string;
  readonly filledFrom: ReadonlySet<string>;
  /** Whether the document can only deny or ask, because it is neither the project's nor named by the user. */
  readonly onlyRestricts?: boolean;
}

export interface WrittenRule extends Rule {
  /** The file and line that name its permission. */
  readonly origin: () => string;
  /** Whether the rule is written as `"name": "deny"`, and so replaces all earlier rules for that name. */
  readonly isWhole?: boolean;
}

/** The rules of a document or of one agent in it, by the key that holds them, the weakest first. */
export type RuleLists = Readonly<Record<(typeof ruleKeys)[number], readonly WrittenRule[]>>;

export const ruleKeys = ["tools", "permission", "permissions"] as const;
/** The keys that map an agent's name to its own settings. */
const agentKeys = ["agent", "mode", "agents"] as const;
const limitNames = { max_lines: "textLines", max_bytes: "textBytes" } as const;
const policyPaths = [["experimental", "policies"], ["policies"]] as const;
const topKeys = [...ruleKeys, "tool_output", "policies", "default_agent"];
/** The actions of a policy that are about tools. Others are about providers, skills and the like. */
const toolActions = ["tool.use", "permission"];
/** The keys whose values go to a model's provider, where "deny" is no rule for a tool. */
const providerKeys = ["provider", "options"];

/** Returns the path of each member of a document that we read. Its other members may hold logins. */
export function usedPaths({ value }: DataFile): KeyPath[] {
  const ofAgents = agentKeys.flatMap((key) =>
    Object.keys(isRecord(value[key]) ? value[key] : {}).flatMap((name) => ruleKeys.map((rules) => [key, name, rules])),
  );
  const paths = [...topKeys.map((key) => [key]), policyPaths[0], ...ofAgents];
  return paths.filter((path) => valueAt(value, path) !== undefined);
}

/** Returns the rules at the top of `document`, or those of the agent at the path `at`. */
export function readRules(document: SettingsDocument, at: KeyPath = []): RuleLists {
  checkKeys(document, at, at.length === 0 ? [...topKeys, "agent", "agents"] : ruleKeys);
  return {
    tools: readSwitches(document, [...at, "tools"]),
    permission: readPermissionMap(document, [...at, "permission"]),
    permissions: readRuleList(document, [...at, "permissions"], actions),
  };
}

/** Returns the rules of the agent `name`, under each of `agentKeys`. Throws for rules that were meant for it but miss it. */
export function readAgentRules(document: SettingsDocument, name: string): RuleLists[] {
  for (const key of agentKeys) checkAgentNames(document, key, name);
  return agentKeys.map((key) => readRules(document, [key, name]));
}

function checkAgentNames(document: SettingsDocument, key: string, wanted: string): void {
  const agents = document.value[key];
  if (!isRecord(agents)) return;
  for (const [name, settings] of Object.entries(agents)) {
    if (/^permissions?$/.test(name) && holdsDenial(settings)) {
      const fix = `Put it under an agent's name, such as ${preview(wanted)}.`;
      throw document.mistake([key, name], `The denial in "${name}" has no effect. ${fix}`);
    }
    // A digit marks an alternative that the user switches to, such as build2.
    const isMisspelt = !Object.hasOwn(agents, wanted) && !/\d/.test(name) && closest(name, [wanted]) !== undefined;
    if (isMisspelt && ruleKeys.some((rules) => getOwn(settings, rules) !== undefined)) {
      const fix = `Did you mean ${preview(wanted)}? If not, add ${preview(wanted)}: {} beside it.`;
      throw document.mistake([key, name], `The rules of the agent ${preview(name)} would be ignored. ${fix}`);
    }
  }
}

/** Returns the policies of opencode 2 that are about tools. Each names its resource as `permission:pattern`. */
export function readPolicies(document: SettingsDocument): WrittenRule[] {
  checkKeys(document, ["experimental"], ["policies"]);
  const policies = policyPaths.flatMap((path) => readRuleList(document, path, ["allow", "deny"]));
  return policies
    .filter(({ permission }) => closest(permission, toolActions))
    .map((policy) => {
      const [permission = "", ...pattern] = policy.pattern.split(":");
      return { ...policy, permission, pattern: withHome(pattern.join(":") || "*") };
    });
}

export function readLimits(document: SettingsDocument): TextLimits {
  checkKeys(document, ["tool_output"], Object.keys(limitNames));
  const limits: TextLimits = {};
  for (const [theirs, ours] of Object.entries(limitNames)) {
    const path = ["tool_output", theirs];
    const value = valueAt(document.value, path);
    if (value === undefined) continue;
    if (typeof value !== "number" || !Number.isInteger(value) || value <= 0)
      throw document.mistake(path, `"${theirs}" must be a whole number above 0, not ${preview(value)}.`);
    limits[ours] = value;
  }
  return limits;
}

/** Throws for an unknown key that is close to a `known` one, or that holds a denial. Other keys are ignored. */
function checkKeys(document: SettingsDocument, at: KeyPath, known: readonly string[]): void {
  const fields = valueAt(document.value, at);
  for (const [key, value] of Object.entries(isRecord(fields) ? fields : {})) {
    if (known.includes(key)) continue;
    const hint = didYouMean(key, known);
    if (hint) throw document.mistake([...at, key], `There is no setting ${preview(key)}.${hint}`);
    if (!providerKeys.includes(key) && holdsDenial(value))
      throw document.mistake([...at, key], `The denial in ${preview(key)} has no effect. Put it under "permission".`);
  }
}

/** Whether a value denies something in one of the forms of a rule: everything, a name, a name's pattern, or in a list. */
function holdsDenial(value: unknown): boolean {
  const deniesPart = (rule: object): boolean =>
    Object.entries(rule).some(([key, action]) => action === "deny" && (key === "effect" || /[^\w-]/.test(key)));
  const members: unknown[] = typeof value === "object" ? Object.values(value ?? {}) : [value];
  return members.some((member) => member === "deny" || (isRecord(member) && deniesPart(member)));
}

/** `tools` is the oldest form: `{ "deploy": false }`. */
function readSwitches(document: SettingsDocument, at: KeyPath): WrittenRule[] {
  const given = valueAt(document.value, at) ?? {};
  if (!isRecord(given)) throw document.mistake(at, '"tools" must be an object, such as { "deploy": false }.');
  return Object.entries(given).map(([tool, isOn]) => {
    const path = [...at, tool];
    if (typeof isOn !== "boolean") throw document.mistake(path, `${preview(tool)} must be true or false.`);
    const rule = toRule(document, path, { permission: tool, pattern: "*", action: isOn ? "allow" : "deny" });
    return { ...rule, permission: permissionOf(rule.permission), isWhole: true };
  });
}

/** `permission` is one action, or maps each permission to an action or to an action for each pattern. */
function readPermissionMap(document: SettingsDocument, at: KeyPath): WrittenRule[] {
  const ruleAt = (path: KeyPath, permission: string, pattern: string): WrittenRule =>
    toRule(document, path, { permission, pattern, action: readAction(document, path, actions) });
  const given = valueAt(document.value, at) ?? {};
  if (Array.isArray(given)) throw document.mistake(at, 'A list of rules goes under "permissions".');
  if (!isRecord(given)) return [{ ...ruleAt(at, "*", "*"), isWhole: true }];
  return Object.entries(given).flatMap(([permission, value]) =>
    isRecord(value)
      ? Object.keys(value).map((pattern) => ({
          ...ruleAt([...at, permission, pattern], permission, pattern),
          origin: () => document.locate([...at, permission]),
        }))
      : [{ ...ruleAt([...at, permission], permission, "*"), isWhole: true }],
  );
}

/** Reads opencode 2's list of `{ action, resource, effect }`, whose `action` is what we call the permission. */
function readRuleList(document: SettingsDocument, at: KeyPath, effects: readonly Action[]): WrittenRule[] {
  const given = valueAt(document.value, at) ?? [];
  if (!Array.isArray(given)) {
    const hint = at.at(-1) === "permissions" ? ' Did you mean "permission"?' : "";
    throw document.mistake(at, `"${at.at(-1)}" must be a list of { "action", "resource", "effect" }.${hint}`);
  }
  return given.map((rule: unknown, index) => {
    const path = [...at, index];
    const textOf = (field: string): string => {
      const value = getOwn(rule, field);
      if (typeof value === "string" && value !== "") return value;
      const misspelt = closest(field, Object.keys(isRecord(rule) ? rule : {}));
      const hint = misspelt && misspelt !== field ? ` It has ${preview(misspelt)}.` : "";
      throw document.mistake([...path, misspelt ?? field], `A rule needs a text as its "${field}".${hint}`);
    };
    const permission = textOf("action");
    const pattern = textOf("resource");
    textOf("effect");
    return toRule(document, path, { permission, pattern, action: readAction(document, [...path, "effect"], effects) });
  });
}

function readAction(document: SettingsDocument, path: KeyPath, allowed: readonly Action[]): Action {
  const written = valueAt(document.value, path);
  const filled = typeof written === "string" ? document.fillIn(written, path) : written;
  const action = allowed.find((candidate) => candidate === filled);
  if (action) return action;
  const choices = allowed.includes("ask") ? '"allow", "deny" or "ask"' : '"allow" or "deny"';
  // The message quotes what is written, since what is filled in may be a secret.
  throw document.mistake(path, `A permission must be ${choices}, not ${preview(written)}.`);
}

function toRule(document: SettingsDocument, path: KeyPath, { permission, pattern, action }: Rule): WrittenRule {
  return {
    permission: document.fillIn(permission, path),
    pattern: withHome(document.fillIn(pattern, path)),
    action,
    origin: () => document.locate(path),
  };
}

function withHome(pattern: string): string {
  return pattern.replace(/^(~(?=[/\\]|$)|\$HOME)/, () => homedir());
}
