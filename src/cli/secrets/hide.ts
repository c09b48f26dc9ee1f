import { looksSecret } from "./leaks.ts";

export const HIDDEN = "***";
const SECRET_FLAG = /^-(e|H|-env|[\w-]*(key|token|secret|pass(word|wd)?|-pat|auth|bearer|credentials?|headers?))$/i;
/** Its name looks like a flag for a secret, but its value is only a secret's name. */
const NAME_FLAG = "--reveal-secret";

/** A command line without what may be a secret, going by a word's shape and by the flag before it. */
export function hideSecrets(words: readonly string[]): string[] {
  const start = words.indexOf("--");
  return words.map((word, index) => {
    const [, flag, value = word] = /^(-[\w-]+)=(.*)$/s.exec(word) ?? [];
    const owner = flag ?? words[index - 1] ?? "";
    const isSecret = SECRET_FLAG.test(owner) && (owner !== NAME_FLAG || value.includes("="));
    // Before "--", NAME=… is a source with a prefix.
    const isAssignment = start >= 0 && index > start && /^[\w-]+=/.test(value);
    const shown = isSecret || isAssignment ? (/^[\w-]+(: |=(?=[^=]))/.exec(value)?.[0] ?? "") + HIDDEN : hideIn(value);
    return flag === undefined ? shown : `${flag}=${shown}`;
  });
}

export function hasKeyInPath(url: string): boolean {
  return hideKeyInPath(url) !== url;
}

function hideIn(word: string): string {
  const shown = hideInUrl(word).replace(/((?:key|token|secret|password)["']?\s*[=:]).*/is, `$1${HIDDEN}`);
  return looksSecret(shown) ? HIDDEN : shown;
}

/** Hides a URL's login, its query and a key in its path. Each pattern is tried once, which keeps the time linear. */
function hideInUrl(word: string): string {
  const start = word.indexOf("://");
  if (start === -1) return word;
  const rest = word
    .slice(start)
    .replace(/^:\/\/.*@/s, `://${HIDDEN}@`)
    .replace(/([?#]).*/s, `$1${HIDDEN}`);
  return word.slice(0, start) + hideKeyInPath(rest);
}

/** Some services put the key in the server's URL, as a long part of its path with letters and digits mixed. */
function hideKeyInPath(url: string): string {
  const hideKey = (part: string): string => (/\d[a-z]+\d/i.test(part) ? part.replace(/^[\w=+%-]{20,}/, HIDDEN) : part);
  return url.replace(
    /(:\/\/[^/]+\/)([^?#]*)/,
    (_whole, origin: string, path: string) => origin + path.split("/").map(hideKey).join("/"),
  );
}
