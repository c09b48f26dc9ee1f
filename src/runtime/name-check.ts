// A config names tools in strings that no compiler checks, and a slip there is silent.
import { globMatcher } from "../access/glob.ts";
import type { Profile } from "../core/access.ts";
import { SetupError } from "../core/errors.ts";
import type { Problem } from "../core/source.ts";
import { didYouMean } from "../core/spelling.ts";
import { namesOf, type Entry } from "./entries.ts";

const ORIGIN = "The config";

/**
 * The policies that match nothing. One that is misspelt would leave its tool unguarded, so it throws, unless the tool
 * that it names may be among those that failed to load. Any other may be for a tool that a source has yet to offer.
 */
export function checkPolicyNames(globs: readonly string[], entries: readonly Entry[], isWhole: boolean): Problem[] {
  const names = entries.flatMap((entry) => entry.names);
  return globs.flatMap((glob) => {
    if (names.some(globMatcher([glob]))) return [];
    const message = `the policy "${glob}" matches no tool, prompt or resource.`;
    const hint = didYouMean(glob, names);
    if (hint && isWhole) throw new SetupError(`In the config, ${message}${hint}`);
    return { origin: ORIGIN, message };
  });
}

/** The names in profiles that look misspelt. Such a slip only hides something, so the server still starts. */
export function checkProfileNames(profiles: readonly [string, Profile][], entries: readonly Entry[]): Problem[] {
  return (["tool", "prompt", "resource"] as const).flatMap((kind) => {
    const names = entries.flatMap((entry) => (entry.kind === kind ? namesOf(entry.name, entry.definition) : []));
    return profiles.flatMap(([profile, lists]) =>
      (lists[`${kind}s`] ?? []).flatMap((glob) => {
        const hint = names.some(globMatcher([glob])) ? "" : didYouMean(glob, names);
        return hint ? { origin: ORIGIN, message: `the profile "${profile}" has no ${kind} "${glob}".${hint}` } : [];
      }),
    );
  });
}
