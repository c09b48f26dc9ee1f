// Applies the rules in the agents' settings to the tools that a project has loaded.
import { readFileSync } from "node:fs";
import { kindOf } from "../../core/brand.ts";
import { preview } from "../../core/json.ts";
import type { Item } from "../../core/source.ts";
import { closest } from "../../core/spelling.ts";
import type { Tool } from "../../core/tool.ts";
import { LocatedError } from "../load-error.ts";
import { SCRIPT, withoutComments } from "../project/scan.ts";
import { pluginOf } from "./adapter.ts";
import { decideCalls, isAboutPaths, matches, type RuleSet } from "./permissions.ts";
import type { WrittenRule } from "./settings-format.ts";
import type { Settings } from "./settings.ts";

interface Enforcement {
  readonly settings: () => Settings;
  readonly followsSettings: (item: Item) => boolean;
  /** The stems of the project's files that were not loaded, whose tools a rule may name. */
  readonly unloaded: readonly string[];
  /** The files of the tools and of their helpers, which show the permissions that they ask for. */
  readonly files: readonly string[];
}

const builtIn = [
  ["read", "edit", "write", "patch", "apply_patch", "multiedit", "glob", "grep", "list", "bash", "shell", "task"],
  ["subagent", "external_directory", "todoread", "todowrite", "question", "webfetch", "websearch", "codesearch"],
  ["lsp", "doom_loop", "skill"],
].flat();

const PERMISSION_LITERAL = /\bpermission["']?\s*:\s*(["'`])([^"'`$\n]+)\1/g;

/** Returns the items that are still served, and the names of those switched off. Throws for a misspelt rule. */
export function enforceSettings(all: readonly Item[], enforcement: Enforcement): { items: Item[]; off: string[] } {
  const { settings, followsSettings } = enforcement;
  if (!all.some(followsSettings)) return { items: [...all], off: [] };
  const { ruleSet, written } = settings();
  checkRuleNames(written, all, enforcement);
  const served = all.map((item) => (followsSettings(item) ? underRules(item, ruleSet) : item));
  const off = all.filter((_, index) => !served[index]).map(({ name }) => name);
  return { items: served.filter((item) => item !== undefined), off };
}

/** Applies the rules for an item's name. The item stays as it is, gains a consent, or is dropped. */
function underRules(item: Item, ruleSet: RuleSet): Item | undefined {
  const plugin = pluginOf(item.definition);
  // oxlint-disable-next-line typescript/unbound-method
  const asksByName = plugin !== undefined && permissionsIn(String(plugin.execute)).includes(item.name);
  const action = decideCalls(ruleSet, item.name, asksByName);
  if (action === "deny") return undefined;
  const definition = item.definition as Tool;
  return action === "allow" || definition.consent ? item : { ...item, definition: { ...definition, consent: true } };
}

/** Throws for a rule that was meant for one of our tools, or for a permission that they ask for, but misses it. */
function checkRuleNames(rules: readonly WrittenRule[], all: readonly Item[], enforcement: Enforcement): void {
  if (rules.length === 0) return;
  const { followsSettings, files, unloaded } = enforcement;
  const ours = [...all.filter(followsSettings).map(({ name }) => name), ...askedPermissions(files)];
  const tools = all.filter(({ definition }) => kindOf(definition) === "tool").map(({ name }) => name);
  const known = [...ours, ...tools, ...unloaded, ...builtIn];
  for (const { permission, pattern, action, origin } of rules) {
    if (action !== "allow" && isAboutPaths(permission) && /\{[^{},]*,[^{}]*\}/.test(pattern)) {
      const fix = "Write one rule for each path: the only wildcards are * and ?.";
      throw new LocatedError(origin(), `A rule for ${preview(permission)} has a list in braces. ${fix}`);
    }
    if (known.some((name) => matches(name, permission))) continue;
    if (unloaded.some((stem) => permission.startsWith(`${stem}_`))) continue;
    const missed = `The rule for ${preview(permission)} matches no tool or permission.`;
    if (/[,|{}[\]]/.test(permission))
      throw new LocatedError(origin(), `${missed} Write one rule for each name: the only wildcards are * and ?.`);
    const meant = likelyMeant(permission.replace(SCRIPT, ""), ours);
    if (meant) throw new LocatedError(origin(), `${missed} Did you mean "${meant}"?`);
  }
}

/** Lists the permissions that files ask for. One that is computed at run time may be any built-in one. */
function askedPermissions(files: readonly string[]): string[] {
  return files.flatMap((file) => {
    const source = withoutComments(readFileSync(file, "utf8"));
    const named = permissionsIn(source);
    const asks = source.match(/\bask\s*(\?\.)?\(/g) ?? [];
    return asks.length > named.length ? [...named, ...builtIn] : named;
  });
}

function permissionsIn(source: string): string[] {
  return [...source.matchAll(PERMISSION_LITERAL)].map((match) => match[2]!);
}

/** Suggests the name that `written` is close to. For `file_*` or `*_delte`, it suggests a wildcard. */
function likelyMeant(written: string, names: readonly string[]): string | undefined {
  const words = names.map((name) => name.split(/(?<=[_-])|(?=[_-])/));
  const wildcards = words.flatMap((parts) =>
    parts.flatMap((_, index) => [`${parts.slice(0, index + 1).join("")}*`, `*${parts.slice(index).join("")}`]),
  );
  if (!written.includes("*")) return closest(written, names);
  // The star is left out of the comparison, since it would make a name of three letters long enough to have typos.
  const alike = wildcards.filter((one) => one.startsWith("*") === written.startsWith("*"));
  const byLetters = new Map(alike.map((one) => [one.replace("*", ""), one]));
  const letters = closest(written.replaceAll("*", ""), byLetters.keys());
  return letters === undefined ? undefined : byLetters.get(letters);
}
