import { looksSecret } from "./leaks.ts";

export const HIDDEN = "***";
const SECRET_FLAG = /^-(e|H|-env|[\w-]*(key|token|secret|pass(word|wd)?|-pat|auth|bearer|credentials?|headers?))$/i;
/** Some services put the key in the server's URL, as a long part of its path with letters and digits mixed. */
const KEY_IN_PATH = /(?<=:\/\/[^/]+\/(?:[^?#]*\/)?)(?=[^/]*\d[a-z]+\d)[\w=+%-]{20,}/gi;

/** A command line without what may be a secret, going by a word's shape and by the flag before it. */
export function hideSecrets(words: readonly string[]): string[] {
  const start = words.indexOf("--");
  return words.map((word, index) => {
    const [, flag, value = word] = /^(-[\w-]+)=(.*)$/s.exec(word) ?? [];
    const isSecret = SECRET_FLAG.test(flag ?? words[index - 1] ?? "");
    // Before "--", NAME=… is a source with a prefix.
    const isAssignment = start >= 0 && index > start && /^[\w-]+=/.test(value);
    const shown = isSecret || isAssignment ? (/^[\w-]+(: |=(?=[^=]))/.exec(value)?.[0] ?? "") + HIDDEN : hideIn(value);
    return flag === undefined ? shown : `${flag}=${shown}`;
  });
}

export function hasKeyInPath(url: string): boolean {
  return url.match(KEY_IN_PATH) !== null;
}

function hideIn(word: string): string {
  const shown = word
    .replace(/:\/\/.*@/s, `://${HIDDEN}@`)
    .replace(/(:\/\/[^?#]*[?#]).*/s, `$1${HIDDEN}`)
    .replace(KEY_IN_PATH, HIDDEN)
    .replace(/((?:key|token|secret|password)["']?\s*[=:]).*/is, `$1${HIDDEN}`);
  return looksSecret(shown) ? HIDDEN : shown;
}
