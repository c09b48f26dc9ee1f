import { textOrUndefined } from "../sources/text-file.ts";

/** Something in a file that should not be shared. The message describes it, and never quotes it. */
export interface Leak {
  readonly line: number;
  readonly message: string;
  /** False for something that is harmless but works on one machine only. */
  readonly isSecret: boolean;
}

/** A line that contains this marker is not checked. */
const ALLOW_MARKER = "toolwright: shareable";

const privateFiles: readonly (readonly [what: string, path: RegExp])[] = [
  ["an environment file", /(^|\/)(\.(env|dev\.vars)(rc|[.-](?!(.*\.)?(example|sample|template)$)[^/]+)?|[^/]+\.env)$/i],
  ["a private key", /(^|\/)id_(rsa|dsa|ecdsa|ed25519)$|\.(key|p12|pfx|jks|ppk)$/i],
  ["a file of credentials", /(^|\/)((mcp-)?auth\.json|\.?credentials(\.json)?|[._]netrc|\.git-credentials|\.pgpass)$/i],
];

/** Matches ahead of a value that could be real: it has a digit, and no word such as "example". */
const REAL = String.raw`(?![^\s"'\`@]{0,200}(?:example|your|xxx|dummy|placeholder|changeme))(?=[^\s"'\`@]{0,200}\d)`;
const SECRET_NAME = String.raw`(?:(?:api|access|private|secret)[_-]?key|secret|token|passw(?:or)?d)(?:["']\]?)?[ \t]{0,40}(?:: ?string ?=|[:=]|\?\?=?|\|\|=?)[ \t]{0,40}`;

const secrets: readonly (readonly [what: string, text: RegExp])[] = [
  ["a private key", /-----BEGIN [A-Z ]{0,20}PRIVATE KEY/],
  ["an AWS access key", /\b(AKIA|ASIA)[A-Z\d]{16}\b/],
  ["a GitHub token", /\b(gh[pousr]_[A-Za-z\d]{20}|github_pat_\w{20})/],
  ["a GitLab token", /\bglpat-[\w-]{20}/],
  ["a Slack token", /\bxox[abeprs]-[\w-]{10}|hooks\.slack\.com\/services\/\w+\/\w+\/\w{20}/],
  ["a Google API key", /\bAIza[\w-]{35}/],
  ["an npm or Hugging Face token", /\b(npm|hf)_[A-Za-z\d]{30}/],
  ["an API key", /(?<![\w-])(sk-(?=[\w-]{0,200}[A-Z\d])[\w-]{20}|[rs]k_live_\w{16})/],
  ["a JSON web token", /(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8}/],
  ["a bearer token", new RegExp(String.raw`\bBearer ${REAL}[\w.~+/-]{16}`, "i")],
  ["a password in a URL", /:\/\/[\w.%-]{0,100}:(?!(?:pass|password|secret)@)[^\s/@"'`${}<>]{3,200}@/],
  ["a key, token or password", new RegExp(String.raw`${SECRET_NAME}["'\`]${REAL}[^\s"'\`$<{]{8,200}["'\`]`, "i")],
  ["a key, token or password", new RegExp(String.raw`${SECRET_NAME}${REAL}[\w+/=-]{16,200}$`, "i")],
];

const MACHINE_PATH =
  /(?<![\w.)}~-])(\/(home|Users|Volumes|var\/folders|mnt\/[a-z]\/Users)\/\w|\/root\/|[A-Za-z]:(\\{1,2}|\/)[Uu]sers(\\{1,2}|\/)\w)/;
const MACHINE_PATH_ADVICE = "This path holds on one machine only. Start from context.directory or homedir().";

/** Describes a file whose name says that it holds secrets, and returns undefined for any other. */
export function privateKind(path: string): string | undefined {
  return privateFiles.find(([, pattern]) => pattern.test(path))?.[0];
}

export function findLeaks(path: string, bytes: Buffer): Leak[] {
  const kind = privateKind(path);
  const leaks = kind
    ? [{ line: 1, message: `This is ${kind}. Move it out of the package, or have git ignore it.`, isSecret: true }]
    : [];
  // A binary file is searched too, byte by byte.
  const lines = (textOrUndefined(bytes) ?? bytes.toString("latin1")).split(/\r\n?|\n/);
  for (const [index, text] of lines.entries()) {
    if (text.includes(ALLOW_MARKER)) continue;
    const line = index + 1;
    const [secret] = secrets.find(([, pattern]) => pattern.test(text)) ?? [];
    if (secret)
      leaks.push({ line, message: `This looks like ${secret}. Read it from the environment instead.`, isSecret: true });
    if (MACHINE_PATH.test(text)) leaks.push({ line, message: MACHINE_PATH_ADVICE, isSecret: false });
  }
  return leaks;
}

export function looksSecret(text: string): boolean {
  return findLeaks("", Buffer.from(text)).some(({ isSecret }) => isSecret);
}

export const HIDDEN = "***";
const SECRET_FLAG = /^-(e|H|-env|[\w-]*(key|token|secret|pass(word|wd)?|-pat|auth|bearer|credentials?|headers?))$/i;
/** This flag looks as if it took a secret, but its value is only a secret's name. */
const NAME_FLAG = "--reveal-secret";

/** Hides the words of a command line that may be secrets, judging by each word's shape and by the flag before it. */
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
