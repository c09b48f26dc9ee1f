export const actions = ["allow", "deny", "ask"] as const;
export type Action = (typeof actions)[number];

export interface Rule {
  readonly permission: string;
  readonly pattern: string;
  readonly action: Action;
}

/** The last rule that matches decides. With none, the user is asked. */
export function decide(rules: readonly Rule[], permission: string, pattern: string): Action {
  return (
    rules.findLast((rule) => matches(permission, rule.permission) && matches(pattern, rule.pattern))?.action ?? "ask"
  );
}

/** The agents hide a tool if the last rule for its name denies every pattern. */
export function deniesTool(rules: readonly Rule[], name: string): boolean {
  const rule = rules.findLast(({ permission }) => matches(permissionOf(name), permission));
  return rule?.pattern === "*" && rule.action === "deny";
}

/** The tools that change files share one permission. */
export function permissionOf(tool: string): string {
  return ["write", "patch", "apply_patch", "multiedit"].includes(tool) ? "edit" : tool;
}

/** `*` is any run of characters and `?` any one. A last ` *` is optional, so that `ls *` matches `ls` too. */
export function matches(text: string, wildcard: string): boolean {
  const [subject, pattern] = [normalise(text), normalise(wildcard)];
  return fits(subject, pattern) || (pattern.endsWith(" *") && fits(subject, pattern.slice(0, -2)));
}

/** macOS can give a path with its accents apart from their letters, which must not slip past a rule that denies it. */
function normalise(text: string): string {
  const slashed = text.normalize().replaceAll("\\", "/");
  return process.platform === "win32" ? slashed.toLowerCase() : slashed;
}

/** Goes back only to the last `*`. A regular expression would try them all, and a model can choose both texts. */
function fits(text: string, pattern: string): boolean {
  let next = 0;
  let star: { next: number; at: number } | undefined;
  for (let at = 0; at < text.length;) {
    if (pattern[next] === "*") star = { next: ++next, at };
    else if (pattern[next] === "?" || pattern[next] === text[at]) [next, at] = [next + 1, at + 1];
    else if (star) [next, at] = [star.next, ++star.at];
    else return false;
  }
  return /^\**$/.test(pattern.slice(next));
}
