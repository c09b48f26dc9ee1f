import { existsSync } from "node:fs";
import { isAbsolute } from "node:path";
import { keyTest } from "../../core/access.ts";
import type { AppConfig } from "../../core/app-config.ts";
import { getOwn, isRecord } from "../../core/json.ts";
import type { ServerLocation } from "../../core/location.ts";
import type { LoadContext } from "../locations.ts";

/** Toolwright's own variables, apart from those that hold for a wrapped Toolwright too. A store's URL has its password. */
const OWN_SECRET = /^(TOOLWRIGHT_(?!(LOG|DEBUG|CLIENT_CONFIGS)$)|GIT_MCP_SECRET_)/i;
/** The fields of a source that hold what is meant for that source alone. */
const SECRET_FIELDS = ["headers", "actionHeaders", "resourceHeaders", "secrets", "credentials", "env"];
/** A shorter value is more likely a setting, such as `true` or `en-US`, than a secret. */
const MIN_SECRET_LENGTH = 8;
const SECRET_NAME = /auth|key|token|secret|pass|credential|cookie|(^|_)(pat|dsn)$/i;
const URL_WITH_PASSWORD = /^[\w+.-]+:\/\/[^/@]*:[^/@]+@/;
/** The variables that programs expect, and that a file of servers may well name too. */
const USUAL_NAME = /^(\w*PATH|PATHEXT|USER|USERNAME|LOGNAME|TERM|LANG|LC_\w+|TZ|(HTTPS?|NO|ALL)_PROXY)$/i;

/**
 * Returns the environment of a wrapped command: this process's without the secrets of Toolwright and of other sources,
 * and then the command's own `env`. A config may read a secret from any variable, so those are found by their values.
 */
export function environmentFor(
  location: Extract<ServerLocation, { command: unknown }>,
  context: LoadContext,
): NodeJS.ProcessEnv {
  const apps = [context.app, ...[...context.parents, ...context.earlier].map(({ app }) => app)];
  const configs = apps.filter((app) => app !== undefined).map(({ config }) => config);
  const sources = [...context.given, ...configs.flatMap((config) => config.sources ?? []), context.manifests];
  const stores = [context.store, ...configs.map(({ store }) => store)].filter((store) =>
    /^\w+:\/\//.test(String(store)),
  );
  const secrets = new Set([...stores, ...sources.flatMap(secretsOf)]);
  const addresses = sources.flatMap(addressOf);
  const isForAnother = (name: string, value: string): boolean => {
    if (context.namedVariables.has(name)) return true;
    if (!SECRET_NAME.test(name) && !URL_WITH_PASSWORD.test(value)) return false;
    const holdsValue = (text: string): boolean => text.includes(value) || text.includes(encodeURIComponent(value));
    return addresses.some(holdsValue) && !location.command.some(holdsValue) && !isSetting(name, value);
  };
  const isSecret = (name: string, value: string): boolean => {
    if (OWN_SECRET.test(name) || configs.some((config) => isApiKey(config, value))) return true;
    return value.length >= MIN_SECRET_LENGTH && (secrets.has(value) || isForAnother(name, value));
  };
  const inherited = Object.entries(process.env).filter(([name, value = ""]) => !isSecret(name, value));
  return { ...Object.fromEntries(inherited), ...location.env };
}

/** Whether a variable describes this machine, as `HOME` and `SSH_AUTH_SOCK` do. */
export function isSetting(name: string, value: string): boolean {
  return USUAL_NAME.test(name) || (isAbsolute(value) && existsSync(value));
}

/** Returns a source's URL, or the words of its command. */
function addressOf(source: unknown): string[] {
  const parts = [source, ...["url", "openapi", "manifest", "command"].map((field) => getOwn(source, field))].flat();
  return parts.filter((part) => typeof part === "string" || part instanceof URL).map(String);
}

/** Returns the secrets that a source is given, each also without a scheme such as `Bearer`. */
function secretsOf(source: unknown): string[] {
  return SECRET_FIELDS.flatMap((field) => {
    const values = getOwn(source, field);
    // Another command's variables include plain ones, such as PATH.
    const entries = Object.entries(isRecord(values) ? values : {}).filter(
      ([name]) => field !== "env" || SECRET_NAME.test(name),
    );
    const texts = entries.map(([, value]) => value).filter((value) => typeof value === "string");
    return texts.flatMap((text) => [text, text.replace(/^\w+ /, "")]);
  });
}

function isApiKey(config: AppConfig["config"], value: string): boolean {
  const authenticate = config.authenticate as { [keyTest]?: (text: string) => boolean } | undefined;
  return authenticate?.[keyTest]?.(value) === true;
}
