// Policies and profiles name tools in strings that no compiler checks, so they are checked against the catalog.
import type { Policy, Profile } from "../../core/access.ts";
import type { AppConfig } from "../../core/app-config.ts";
import { SetupError } from "../../core/errors.ts";
import { globMatcher, hasForeignSyntax } from "../../core/glob.ts";
import type { Problem, Source } from "../../core/source.ts";
import { didYouMean } from "../../core/spelling.ts";
import { namesOf, type Entry } from "./entries.ts";

/** A policy, or a name in a profile, that matches nothing. */
export interface UnmatchedGuard {
  readonly glob: string;
  /** The file and line that it is written in, where that is known. */
  readonly origin: string;
  readonly message: string;
  /** Whether it is close to the name of something that is served. */
  readonly looksMisspelt: boolean;
}

const KINDS = ["tool", "prompt", "resource"] as const;

/** Returns the policies of `app` that match none of `entries`, which are the entries that the app governs. */
export function findUnmatchedPolicies(
  app: AppConfig,
  entries: readonly Entry[],
  source: Source | undefined,
): UnmatchedGuard[] {
  const unmatched: UnmatchedGuard[] = [];
  for (const [glob, policy] of Object.entries(app.config.policies ?? {})) {
    const forTools = needsTool(policy);
    const names = entries.filter(({ kind }) => kind === "tool" || !forTools).flatMap((entry) => entry.names);
    if (matchesAny(glob, names)) continue;
    const message = `the policy "${glob}" matches no ${forTools ? "tool" : "tool, prompt or resource"}.`;
    unmatched.push(toGuard(glob, names, source?.locate?.(["policies", glob]), message));
  }
  return unmatched;
}

/** Returns the names in `profiles` that match none of `entries`. */
export function findUnmatchedProfileNames(
  profiles: Readonly<Record<string, Profile>>,
  entries: readonly Entry[],
  source: Source | undefined,
): UnmatchedGuard[] {
  const unmatched: UnmatchedGuard[] = [];
  for (const kind of KINDS) {
    const names = entries.filter((entry) => entry.kind === kind).flatMap((one) => namesOf(one.name, one.definition));
    for (const [profile, lists] of Object.entries(profiles)) {
      for (const glob of lists[`${kind}s`] ?? []) {
        if (matchesAny(glob, names)) continue;
        const origin = source?.locate?.(["profiles", profile, `${kind}s`, glob]);
        unmatched.push(toGuard(glob, names, origin, `"${glob}" in the profile "${profile}" matches no ${kind}.`));
      }
    }
  }
  return unmatched;
}

/**
 * Throws for the first guard that may have been meant for something that is served. A guard may name what a source
 * has but does not serve, such as a tool whose file failed to load. `rejected` are the items that the catalog refused.
 */
export function refuseUnmatched(
  guards: readonly UnmatchedGuard[],
  sources: readonly Source[],
  rejected: readonly string[],
  problems: readonly Problem[],
): void {
  const absent = [...rejected, ...sources.flatMap(({ absentNames = [] }) => absentNames)];
  const isPartial = sources.some((source) => source.isPartial);
  for (const guard of guards) {
    const { glob, origin, message, looksMisspelt } = guard;
    if (hasForeignSyntax(glob))
      throw new SetupError(`${origin}: "${glob}" cannot be used as a name or glob: only * has a meaning.`);
    if (matchesAny(glob, absent) || mayBeForDownServer(guard, sources)) continue;
    const mayBeAbsent = isPartial || absent.some((stem) => glob.startsWith(`${stem}_`));
    if (mayBeAbsent && !looksMisspelt) continue;
    const [problem] = problems;
    const cause = problem ? ` It may be for something that failed to load: ${problem.origin}: ${problem.message}` : "";
    throw new SetupError(`${origin}: ${message}${looksMisspelt ? "" : cause || " Correct it, or remove it."}`);
  }
}

/** Whether a guard may be for a wrapped server that has not been reached. It is checked again when one is. */
export function mayBeForDownServer({ glob, looksMisspelt }: UnmatchedGuard, sources: readonly Source[]): boolean {
  const owners = sources.filter(({ prefix }) => prefix && glob.startsWith(prefix));
  if (owners.length > 0) return owners.some(({ isDown }) => isDown);
  return !looksMisspelt && sources.some(({ isDown }) => isDown);
}

function toGuard(glob: string, names: string[], origin: string | undefined, message: string): UnmatchedGuard {
  const hint = didYouMean(glob, names);
  return { glob, origin: origin ?? "The config", message: message + hint, looksMisspelt: hint !== "" };
}

/** `*` always counts as matching, even when there are no names. */
function matchesAny(glob: string, names: readonly string[]): boolean {
  return glob === "*" || names.some(globMatcher([glob]));
}

/** Consent, scopes and rate limits apply to tools alone, so a policy that sets one does nothing unless it matches a tool. */
function needsTool({ consent, scopes, rateLimit }: Policy): boolean {
  return Boolean(consent) || scopes !== undefined || rateLimit !== undefined;
}
