import { readSize, SIZE, type Size } from "../core/units.ts";
import { closest } from "../index.ts";
import { toDateOrder, type DateOrder } from "./dates/day.ts";
import { didYouMean } from "./wording.ts";

/** Limits on the files that the tools may show and upload. */
export interface MediaOptions {
  /** The largest file to show or upload, as bytes or as text such as `"20MB"`. The default is `"5MB"`. */
  maxBytes?: Size;
  /** The allowed MIME types, or families such as `image/*`. The default is pictures, sound, PDF and plain text. */
  allowedTypes?: readonly string[];
  /** Whether the files of media marked private may be read. */
  allowPrivate?: boolean;
  /** The folder that holds the media of a tree in a `file`. No file outside it or the package is ever shown. */
  dir?: string;
  /** A folder from which files may be uploaded by name. Without it, no local file is ever uploaded. */
  uploadDir?: string;
}

/** `show-living` still hides what is marked private. */
export type PrivacyLevel = "strict" | "show-living" | "show-all";

/** The options of `gramps()`. An option that is left out is read from its environment variable. */
export interface GrampsOptions {
  /** A tree to read with no server: a `.gramps` file, a `.gpkg` package, or a desktop tree's folder or name. */
  file?: string;
  /** The largest `file` to read, also once it is unpacked. The default is 256 MB of XML, 1 GB of database or 4 GB of package. */
  fileMaxBytes?: Size;
  /** Serves a small invented family, in place of any tree of yours. */
  demo?: boolean;
  /** The address of Gramps Web, with or without `/api`. */
  url?: string;
  /** A user of Gramps Web, whose role decides what the tools can do. */
  username?: string;
  /** That user's password. */
  password?: string;
  /** Offers no tool that writes, whatever the profile. */
  readOnly?: boolean;
  /** What the model sees: nothing private and only the names of the living (`strict`, the default), or more. */
  privacy?: PrivacyLevel;
  /** How to read a date such as 3/4/1850. Without it, such a date is refused. */
  dateOrder?: DateOrder;
  /** Which files the tools may show and upload. */
  media?: MediaOptions;
  /** Which tools are offered: all (`full`, the default), those that only read, or a `compact` set of fifteen. */
  profile?: "full" | "read" | "compact";
  /** Makes HTTP callers send this key. */
  apiKey?: string;
  /** The environment variables to read. The default is `process.env`. */
  env?: Readonly<Record<string, string | undefined>>;
}

export interface Settings extends Required<Omit<GrampsOptions, "media" | "dateOrder" | "fileMaxBytes">> {
  /** The address, ending in `/api`. Like the other strings, it is empty if it is not set. */
  url: string;
  treeId: string;
  fileMaxBytes: number | undefined;
  dateOrder: DateOrder | undefined;
  media: MediaSettings;
}

export interface MediaSettings extends Required<MediaOptions> {
  maxBytes: number;
}

const optionTypes: Record<keyof GrampsOptions, string> = {
  file: "string",
  fileMaxBytes: "number or string",
  demo: "boolean",
  url: "string",
  username: "string",
  password: "string",
  readOnly: "boolean",
  privacy: "string",
  dateOrder: "string",
  media: "object",
  profile: "string",
  apiKey: "string",
  env: "object",
};
const mediaTypes: Record<keyof MediaOptions, string> = {
  maxBytes: "number or string",
  allowedTypes: "list",
  allowPrivate: "boolean",
  dir: "string",
  uploadDir: "string",
};
const profiles = ["full", "read", "compact"] as const;
const privacyLevels: Readonly<Record<PrivacyLevel, string>> = {
  strict: "What is marked private is hidden, and people who may be alive show only their name and relatives.",
  "show-living": "What is marked private is hidden, but people who may be alive are shown in full.",
  "show-all": "Everything is shown, including what is marked private and people who may be alive.",
};
const DEFAULT_TYPES = ["image/*", "audio/*", "application/pdf", "text/plain"];
const DEFAULT_MAX_BYTES = 5 * 1024 ** 2;

/** Combines the options and the environment. It throws for an invalid value; `missingSettings` reports absent ones. */
export function resolveSettings(given: GrampsOptions): Settings {
  const { env = process.env, media = {} } = given;
  checkOptions(given, optionTypes);
  checkOptions(media, mediaTypes);
  const text = (name: string): string => textOf(env, name) ?? "";
  const flag = (name: string): boolean => valueOf(env, name, "true or false", toBoolean) ?? false;

  const wanted = given.profile ?? (text("GRAMPS_PROFILE").toLowerCase() || "full");
  const profile = profiles.find((name) => name === wanted);
  if (!profile) throw new Error(`There is no profile "${wanted}". Use full, read or compact.`);
  const privacy = given.privacy ?? ((text("GRAMPS_PRIVACY").toLowerCase() || "strict") as PrivacyLevel);
  if (!Object.hasOwn(privacyLevels, privacy)) {
    throw new Error(`GRAMPS_PRIVACY is "${privacy}". It has to be strict, show-living or show-all.`);
  }
  const apiKey = given.apiKey ?? text("MCP_API_KEY");
  if (!/^(?:[!-~]{16,})?$/.test(apiKey)) {
    throw new Error("MCP_API_KEY needs 16 or more ASCII characters, and no spaces.");
  }

  const { demo = false } = given;
  const { file, url } = chooseTree(given, env);

  return {
    file,
    fileMaxBytes: resolveSize(given.fileMaxBytes, "fileMaxBytes", env, "GRAMPS_FILE_MAX_BYTES"),
    demo,
    url: toApiUrl(url),
    username: given.username ?? text("GRAMPS_USERNAME"),
    password: given.password ?? env["GRAMPS_PASSWORD"] ?? "",
    treeId: text("GRAMPS_TREE_ID"),
    readOnly:
      demo ||
      file !== "" ||
      profile === "read" ||
      (given.readOnly ?? Object.keys(env).filter(meansReadOnly).some(flag)),
    dateOrder: given.dateOrder ?? valueOf(env, "GRAMPS_DATE_ORDER", "DMY, MDY or YMD", toDateOrder),
    profile,
    privacy,
    apiKey,
    env,
    media: {
      maxBytes: resolveSize(media.maxBytes, "maxBytes", env, "GRAMPS_MEDIA_MAX_BYTES") ?? DEFAULT_MAX_BYTES,
      allowedTypes:
        media.allowedTypes ??
        valueOf(env, "GRAMPS_MEDIA_ALLOWED_TYPES", "a list such as image/*,application/pdf", toTypes) ??
        DEFAULT_TYPES,
      allowPrivate: media.allowPrivate ?? flag("GRAMPS_MEDIA_ALLOW_PRIVATE"),
      dir: toPath(media.dir ?? text("GRAMPS_MEDIA_DIR"), env),
      uploadDir: media.uploadDir ?? text("GRAMPS_MEDIA_UPLOAD_DIR"),
    },
  };
}

/** Returns the one of `file` and `url` that is meant, and the other as empty. An option wins over the variables. */
function chooseTree({ file = "", url = "", demo }: GrampsOptions, env: Environment): { file: string; url: string } {
  const given = [file, url, demo].filter(Boolean).length;
  if (given > 1) throw new Error("Give only one of a file, the demo and the address of Gramps Web.");
  if (given === 1) return { file: toPath(file, env), url };
  const named = { file: toPath(textOf(env, "GRAMPS_FILE") ?? "", env), url: textOf(env, "GRAMPS_API_URL") ?? "" };
  if (named.file && named.url) throw new Error("GRAMPS_FILE and GRAMPS_API_URL are both set. Take one of them out.");
  return named;
}

/** No shell has seen a path from a settings file or a form, so it may start with `~`, or have the quotes that Windows copies. */
function toPath(text: string, env: Environment): string {
  const home = textOf(env, "HOME") ?? textOf(env, "USERPROFILE") ?? "~";
  return text.replace(/^"(.*)"$/, "$1").replace(/^~(?=[\\/])/, () => home);
}

/** Says what the model is shown. */
export function describePrivacy({ privacy }: Settings): string {
  return `Privacy: ${privacyLevels[privacy]} (GRAMPS_PRIVACY=${privacy})`;
}

/** Checks the options' names and types. A misspelt `readOnly` that went unnoticed would let an assistant write. */
function checkOptions(given: object, types: Readonly<Record<string, string>>): void {
  const names = Object.keys(types);
  for (const [name, value] of Object.entries(given)) {
    if (!names.includes(name)) throw new Error(`gramps() has no option "${name}".${didYouMean(name, names)}`);
    const type = Array.isArray(value) ? "list" : typeof value;
    if (value !== undefined && !types[name]!.split(" or ").includes(type))
      throw new Error(`The option "${name}" of gramps() has to be of type ${types[name]}.`);
  }
}

function toApiUrl(text: string): string {
  if (text === "") return "";
  // The text is never quoted, since it may hold a password.
  const url = /^https?:\/\//i.test(text) && URL.canParse(text) ? new URL(text) : undefined;
  if (!url) throw new Error("GRAMPS_API_URL has to be a web address that starts with https:// or http://.");
  if (url.username || url.password) {
    throw new Error("GRAMPS_API_URL cannot hold a login. Use GRAMPS_USERNAME and GRAMPS_PASSWORD.");
  }
  return `${url.origin}${url.pathname.replace(/(?:\/api)?\/*$/, "")}/api`;
}

function toBoolean(text: string): boolean | undefined {
  return /^(?:true|yes|on|1)$/i.test(text) ? true : /^(?:false|no|off|0)$/i.test(text) ? false : undefined;
}

function resolveSize(given: Size | undefined, option: string, env: Environment, variable: string): number | undefined {
  if (given === undefined) return valueOf(env, variable, "a size such as 5000000 or 5MB", toBytes);
  const bytes = readSize(given);
  if (bytes === undefined) throw new Error(`The option "${option}" of gramps() has to be ${SIZE}.`);
  return bytes;
}

/** A variable may leave out the final B, as in 5000000 or 5M. A size of 0 is refused. */
function toBytes(text: string): number | undefined {
  return readSize(text.replace(/b?$/i, "B")) || undefined;
}

function toTypes(text: string): string[] | undefined {
  const types = text.toLowerCase().match(/[^\s,;]+/g) ?? [];
  return types.every((type) => /^(?:\*|[\w*-]+\/[\w*.+-]+)$/.test(type)) ? types : undefined;
}

export type Environment = Readonly<Record<string, string | undefined>>;

const variables = [
  "GRAMPS_FILE",
  "GRAMPS_FILE_MAX_BYTES",
  "GRAMPS_API_URL",
  "GRAMPS_USERNAME",
  "GRAMPS_PASSWORD",
  "GRAMPS_TREE_ID",
  "GRAMPS_READ_ONLY",
  "GRAMPS_PROFILE",
  "GRAMPS_PRIVACY",
  "GRAMPS_DATE_ORDER",
  "GRAMPS_MEDIA_MAX_BYTES",
  "GRAMPS_MEDIA_ALLOWED_TYPES",
  "GRAMPS_MEDIA_ALLOW_PRIVATE",
  "GRAMPS_MEDIA_DIR",
  "GRAMPS_MEDIA_UPLOAD_DIR",
  "MCP_TRANSPORT",
  "MCP_HOST",
  "MCP_PORT",
  "MCP_PATH",
  "MCP_API_KEY",
  "MCP_ALLOWED_HOSTS",
];

/** Returns a variable's trimmed text, or undefined if it is unset or blank. */
export function textOf(env: Environment, name: string): string | undefined {
  return env[name]?.trim() || undefined;
}

/** Parses a variable with `read`, if it is set. If `read` returns undefined, this throws and says what is `allowed`. */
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

/** Near spellings count too, such as `GRAMPS_READONLY`, because ignoring one would let an assistant write. */
function meansReadOnly(name: string): boolean {
  return /^GRAMPS_.*READ_?ONLY/.test(name) || closest(name, ["GRAMPS_READ_ONLY"]) !== undefined;
}

/** Returns a warning for each unknown `GRAMPS_` variable. It is not an error, since Gramps has variables of its own. */
export function ignoredVariables(env: Environment): string[] {
  return Object.keys(env)
    .filter((name) => name.startsWith("GRAMPS_") && !variables.includes(name) && !meansReadOnly(name))
    .map((name) => `${name} is not a setting of this server, and is ignored.${didYouMean(name, variables)}`);
}

/** Parses a settings file. Unlike in a shell, a value is the whole rest of its line, so a password needs no escaping. */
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
