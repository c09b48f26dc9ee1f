// The server's variables, whether they come from the process or from a file of settings.
import { closest } from "../index.ts";
import { didYouMean } from "./wording.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

const variables = [
  "GRAMPS_API_URL",
  "GRAMPS_USERNAME",
  "GRAMPS_PASSWORD",
  "GRAMPS_TREE_ID",
  "GRAMPS_READ_ONLY",
  "GRAMPS_PROFILE",
  "GRAMPS_DATE_ORDER",
  "GRAMPS_MEDIA_MAX_BYTES",
  "GRAMPS_MEDIA_ALLOWED_TYPES",
  "GRAMPS_MEDIA_ALLOW_PRIVATE",
  "GRAMPS_MEDIA_UPLOAD_DIR",
  "MCP_TRANSPORT",
  "MCP_HOST",
  "MCP_PORT",
  "MCP_PATH",
  "MCP_API_KEY",
  "MCP_ALLOWED_HOSTS",
];

/** Undefined if it is unset or blank. */
export function textOf(env: Environment, name: string): string | undefined {
  return env[name]?.trim() || undefined;
}

/** What `read` makes of a variable that is set. If it makes nothing of it, this throws and says what is `allowed`. */
export function valueOf<Value>(
  env: Environment,
  name: string,
  allowed: string,
  read: (text: string) => Value | undefined,
): Value | undefined {
  const text = textOf(env, name);
  if (text === undefined) return undefined;
  const value = read(text);
  if (value === undefined) throw new Error(`${name} is "${text}". It has to be ${allowed}.`);
  return value;
}

/** A near spelling counts too, such as another server's `GRAMPS_READONLY`: to overlook one would let an assistant write. */
export function meansReadOnly(name: string): boolean {
  return /^GRAMPS_.*READ_?ONLY/.test(name) || closest(name, ["GRAMPS_READ_ONLY"]) !== undefined;
}

/** A sentence for each variable that looks like a setting and is none. Gramps has some of its own, so it is no error. */
export function ignoredVariables(env: Environment): string[] {
  return Object.keys(env)
    .filter((name) => name.startsWith("GRAMPS_") && !variables.includes(name) && !meansReadOnly(name))
    .map((name) => `${name} is not a setting of this server, and is ignored.${didYouMean(name, variables)}`);
}

/** Unlike in a shell's file, a value is the whole rest of its line, so that no character of a password needs care. */
export function parseSettings(text: string, path: string): Environment {
  const settings: Record<string, string> = {};
  for (const [index, line] of text.split(/\r\n?|\n/).entries()) {
    if (/^\s*(?:#|$)/.test(line)) continue;
    const [, given = "", value = ""] = /^\s*(?:export )?(\w+)\s*=(.*)$/.exec(line) ?? [];
    const name = given.toUpperCase();
    // The line is not quoted, since it may hold the password.
    if (!variables.includes(name)) {
      const hint = name ? didYouMean(name, variables) : " The file has to be plain text, with lines of NAME=value.";
      throw new Error(`Line ${index + 1} of ${path} is not a known setting.${hint || " Take it out."}`);
    }
    settings[name] = value.trim().replace(/^(?:"(.*)"|'(.*)'|“(.*)”)$/, "$1$2$3");
  }
  return settings;
}
