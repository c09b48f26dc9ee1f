import { isAbsolute, posix, resolve } from "node:path";
import { matchesParts } from "../../core/glob.ts";
import { pathIn } from "../paths.ts";

export const actions = ["allow", "deny", "ask"] as const;
export type Action = (typeof actions)[number];

export interface Rule {
  readonly permission: string;
  readonly pattern: string;
  readonly action: Action;
}

/** The rules that a project's tools follow. In each list, the last rule that matches decides. */
export interface RuleSet {
  readonly rules: readonly Rule[];
  /** Lists that can turn the outcome of `rules` into a stricter one, but never into a laxer one. */
  readonly restrictions: readonly (readonly Rule[])[];
  /** A relative path in a rule may start at this folder or at `worktree`. One in a request starts here. */
  readonly directory: string;
  readonly worktree: string;
}

export function isAboutPaths(permission: string): boolean {
  return ["read", "edit", "list", "external_directory"].includes(permissionOf(permission));
}

/** Decides a tool's request for `permission`. If no rule matches, the user is asked. */
export function decide(ruleSet: RuleSet, permission: string, pattern: string): Action {
  const covers = (rule: Rule): boolean => {
    if (rule.action === "allow") return allows(rule.pattern, permission, pattern);
    return matches(pattern, rule.pattern) || (isAboutPaths(permission) && coversFile(rule.pattern, pattern, ruleSet));
  };
  const actionOf = (list: readonly Rule[]): Action | undefined =>
    list.findLast((rule) => matches(permission, rule.permission) && covers(rule))?.action;
  return strictest([actionOf(ruleSet.rules) ?? "ask", ...ruleSet.restrictions.map(actionOf)]);
}

/** Whether allowing `wildcard` covers `pattern`. For example, `public/*` does not cover `public/../private/a`. */
export function allows(wildcard: string, permission: string, pattern: string): boolean {
  if (!matches(pattern, wildcard)) return false;
  const path = normalise(pattern);
  const goesUp = isAboutPaths(permission) && path.split("/").includes("..");
  return !goesUp || matches(posix.normalize(path), wildcard);
}

/** The model chooses how a path is spelt, so a rule that restricts is also matched against the file that is meant. */
function coversFile(written: string, path: string, { directory, worktree }: RuleSet): boolean {
  const wildcard = written.replace(/\/$/, "/*");
  const file = resolve(directory, path);
  if (isAbsolute(wildcard)) return matches(file, wildcard);
  const atTop = wildcard.replace(/^(\.|\*\*)\//, "");
  return [directory, worktree]
    .map((folder) => pathIn(folder, file))
    .some((relative) => matches(relative, wildcard) || matches(relative, atTop));
}

/**
 * Decides every call of a tool, by the rules for its name. Exceptions for some patterns can be judged only if
 * the tool `asksByName`, that is, if it calls `ask()` with its own name as the permission.
 */
export function decideCalls({ rules, restrictions }: RuleSet, tool: string, asksByName: boolean): Action {
  const isForTool = ({ permission, action }: Rule): boolean =>
    matches(permissionOf(tool), permission) || (permission === tool && action !== "allow");
  const actionOf = (list: readonly Rule[]): Action | undefined => {
    const own = list.filter(isForTool);
    const index = own.findLastIndex(({ pattern }) => /^\*+$/.test(pattern));
    const general = own[index]?.action;
    const exceptions = own.slice(index + 1).filter(({ action }) => action !== general);
    if (asksByName) return exceptions.length > 0 ? undefined : general;
    // Nothing tells which calls such a rule is about, so the user has to judge each.
    const hasLimits = exceptions.some(({ permission, action }) => permission !== "*" && action !== "allow");
    return strictest([general, hasLimits ? "ask" : undefined]);
  };
  return strictest([rules, ...restrictions].map(actionOf));
}

function strictest(outcomes: readonly (Action | undefined)[]): Action {
  if (outcomes.includes("deny")) return "deny";
  return outcomes.includes("ask") ? "ask" : "allow";
}

/** The tools that change files share one permission. */
export function permissionOf(tool: string): string {
  return ["write", "patch", "apply_patch", "multiedit"].includes(tool) ? "edit" : tool;
}

/** Matches the agents' wildcards, which unlike ours have `?` for one character, and in which `ls *` matches `ls`. */
export function matches(text: string, wildcard: string): boolean {
  const pattern = normalise(wildcard);
  const globs = pattern.endsWith(" *") ? [pattern, pattern.slice(0, -2)] : [pattern];
  return globs.some((glob) => matchesParts(glob.split("*"), normalise(text), findPart));
}

/** macOS can give a path with its accents apart from their letters, which must not slip past a rule that denies it. */
function normalise(text: string): string {
  const slashed = text.normalize().replaceAll("\\", "/");
  return process.platform === "win32" ? slashed.toLowerCase() : slashed;
}

/** Works as `indexOf` does, except that a `?` in `part` stands for any character. */
function findPart(text: string, part: string, from: number): number {
  const characters = part.split("");
  for (let at = from; at + part.length <= text.length; at++) {
    if (characters.every((character, index) => character === "?" || character === text[at + index])) return at;
  }
  return -1;
}
