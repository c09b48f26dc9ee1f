import { ToolError } from "../core/errors.ts";
import { getOwn } from "../core/json.ts";
import type { Principal, TokenScopes } from "./principal.ts";

/** This is a registry symbol, since the config may have imported another copy of the package. */
const TOKEN = Symbol.for("toolwright.tokenScopes");

/** A caller may see a tool, but lacks a scope that it needs. */
export class ScopeRequired extends ToolError {
  /** All the scopes that the call needs. */
  readonly scopes: readonly string[];

  constructor(tool: string, scopes: readonly string[], principal: Principal) {
    const missing = missingScopes(scopes, scopesOf(principal));
    const fix = principal.token
      ? "Ask the user to sign in again, and to allow that."
      : `The caller does not have that.${principal.remote ? "" : ' Give the app a "localUser" with "scopes".'}`;
    super(`${tool} needs the ${missing.length === 1 ? "scope" : "scopes"} ${missing.join(" ")}. ${fix}`);
    this.scopes = scopes;
  }
}

/** Returns the scopes of a caller's token. A caller without a token has those in its user's `scopes`. */
export function scopesOf({ token, user }: Pick<Principal, "token" | "user">): TokenScopes {
  const listed = getOwn(user, "scopes");
  if (token || !Array.isArray(listed)) return token ?? { granted: [] };
  return (listed as { [TOKEN]?: TokenScopes })[TOKEN] ?? { granted: listed.filter((one) => typeof one === "string") };
}

/** Returns a user's `scopes`. The list remembers its token, for an app that calls `oauth()` from a function of its own. */
export function listScopes(token: TokenScopes): string[] {
  return Object.defineProperty([...token.granted], TOKEN, { value: token });
}

/** Returns the `needed` scopes that are not granted. A scope covers those below it, as `tickets` does `tickets:read`. */
export function missingScopes(needed: readonly string[], { granted, isShort, common }: TokenScopes): string[] {
  if (needed.length === 0) return [];
  const spell = (scope: string): string => (isShort ? scope.replace(/^\w+:\/\/.*\//, "") : scope);
  const covers = (held: string, scope: string): boolean =>
    held === scope || (scope.startsWith(`${held}:`) && !common?.map(spell).includes(held));
  return needed.filter((scope) => !granted.some((held) => covers(held, spell(scope))));
}

/** Throws unless the caller has all of a tool's scopes. */
export function checkScopes(tool: string, scopes: readonly string[], principal: Principal): void {
  if (missingScopes(scopes, scopesOf(principal)).length > 0) throw new ScopeRequired(tool, scopes, principal);
}
