import type { TextLimits } from "../../core/content.ts";
import { isInside } from "../paths.ts";
import { worktreeOf } from "./folders.ts";
import { permissionOf, type Rule, type RuleSet } from "./permissions.ts";
import { agentFiles, findSettings, projectSettingsFiles, readAgentFile, readSettingsFile } from "./settings-files.ts";
import {
  readAgentRules,
  readLimits,
  readPolicies,
  readRules,
  ruleKeys,
  type RuleLists,
  type SettingsDocument,
  type WrittenRule,
} from "./settings-format.ts";

export interface Settings {
  readonly ruleSet: RuleSet;
  readonly limits: TextLimits;
  /** The rules that are written for this project, whose names can be checked against its tools. */
  readonly written: readonly WrittenRule[];
}

/** The permissions that opencode 2 has renamed, each with its other name. */
const synonyms = new Map(Object.entries({ bash: "shell", shell: "bash", task: "subagent", subagent: "task" }));

/** Reads the settings for the project at `root`. Throws if one is broken, since what it denies is then unknown. */
export function readSettings(root: string, home: boolean): Settings {
  const documents = findSettings(root, home);
  const agent = defaultAgent(documents);
  const all = documents.map((document) => ({
    onlyRestricts: document.onlyRestricts,
    rules: readRules(document),
    agentRules: readAgentRules(document, agent),
    policies: readPolicies(document),
    limits: readLimits(document),
  }));
  const own = all.filter(({ onlyRestricts }) => !onlyRestricts);
  const inFiles = agentFiles(root, agent).map((file) => ({ file, rules: readRules(readAgentFile(file)) }));
  const agentRules = [...all.flatMap((one) => one.agentRules), ...inFiles.map(({ rules }) => rules)];
  const ownFiles = inFiles.filter(({ file }) => home || isInside(worktreeOf(root), file));
  const ownLists = [...own.flatMap((one) => [one.rules, ...one.agentRules]), ...ownFiles.map(({ rules }) => rules)];

  return {
    ruleSet: {
      rules: combine(own.map(({ rules }) => rules)),
      restrictions: [
        [...combine(all.map(({ rules }) => rules)), ...combine(agentRules)],
        // Among policies, those of the earliest document win.
        withSynonyms(all.toReversed().flatMap(({ policies }) => policies)),
      ],
      directory: root,
      worktree: worktreeOf(root),
    },
    limits: Object.assign({}, ...own.map(({ limits }) => limits)) as TextLimits,
    written: [...ownLists.flatMap(inOrder), ...own.flatMap(({ policies }) => policies)],
  };
}

/** Returns the files that a project's own rules come from. A copy of the project that lacks one would lack its rules. */
export function ruleFiles(root: string): string[] {
  const files = projectSettingsFiles(root);
  const documents = files.map(readSettingsFile);
  const agent = defaultAgent(documents);
  const filledIn = documents.flatMap((document) => {
    readRules(document);
    readAgentRules(document, agent);
    readPolicies(document);
    return [...document.filledFrom];
  });
  const ofAgent = agentFiles(root, agent).filter((file) => isInside(worktreeOf(root), file));
  return [...files, ...filledIn, ...ofAgent];
}

/** Returns the agent that a session starts with. The rules of the others apply only once a user switches to them. */
function defaultAgent(documents: readonly SettingsDocument[]): string {
  const document = documents.findLast(({ value }) => typeof value["default_agent"] === "string");
  return document ? document.fillIn(document.value["default_agent"] as string, ["default_agent"]) : "build";
}

/** Combines rules as opencode 2 does if any file has its key `permissions`, and else as opencode 1 does. */
function combine(lists: readonly RuleLists[]): Rule[] {
  if (lists.some(({ permissions }) => permissions.length > 0)) return withSynonyms(lists.flatMap(inOrder));
  const switches = merge(lists.flatMap(({ tools }) => tools));
  const permissions = merge(lists.flatMap(({ permission }) => permission));
  return [...new Map([...switches, ...permissions]).values()].flatMap((patterns) => [...patterns.values()]);
}

function inOrder(lists: RuleLists): WrittenRule[] {
  return ruleKeys.flatMap((key) => lists[key]);
}

/** Merges by permission and pattern, as MendCode and opencode 1 do. A key that is set again keeps its position. */
function merge(rules: readonly WrittenRule[]): Map<string, Map<string, WrittenRule>> {
  const merged = new Map<string, Map<string, WrittenRule>>();
  for (const rule of rules) {
    const earlier = merged.get(rule.permission);
    const patterns = earlier && !rule.isWhole && !earlier.get("*")?.isWhole ? earlier : new Map<string, WrittenRule>();
    patterns.set(rule.pattern, rule);
    merged.set(rule.permission, patterns);
  }
  return merged;
}

/** A tool may ask for a permission under its name in either version. */
function withSynonyms(rules: readonly Rule[]): Rule[] {
  return rules.flatMap((rule) => {
    const other = synonyms.get(rule.permission) ?? permissionOf(rule.permission);
    return other === rule.permission ? [rule] : [rule, { ...rule, permission: other }];
  });
}
