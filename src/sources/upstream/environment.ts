import { keyTest } from "../../core/access.ts";
import type { AppConfig } from "../../core/app-config.ts";
import { getOwn, isRecord } from "../../core/json.ts";
import type { LoadContext } from "../locations.ts";

/** Toolwright's own variables, apart from those that hold for a wrapped Toolwright too. A store's URL has its password. */
const OWN_SECRET = /^(TOOLWRIGHT_(?!(LOG|DEBUG|CLIENT_CONFIGS)$)|GIT_MCP_SECRET_)/i;
/** The fields of a source that hold what is meant for that source alone. */
const SECRET_FIELDS = ["headers", "actionHeaders", "resourceHeaders", "secrets", "credentials", "env"];
/** A shorter value is more likely a setting, such as `true` or `en-US`, than a secret. */
const MIN_SECRET_LENGTH = 8;
const SECRET_NAME = /auth|key|token|secret|pass|credential|cookie/i;

/**
 * Returns the environment of a wrapped command: this process's without Toolwright's own secrets, and then `own`. A
 * config may read a secret from any variable, so those are found by their values.
 */
export function environmentFor(
  own: Readonly<Record<string, string>> | undefined,
  context: LoadContext,
): NodeJS.ProcessEnv {
  const apps = [context.app, ...[...context.parents, ...context.earlier].map(({ app }) => app)];
  const configs = apps.filter((app) => app !== undefined).map(({ config }) => config);
  const sources = [...context.given, ...configs.flatMap((config) => config.sources ?? []), context.manifests];
  const stores = [context.store, ...configs.map(({ store }) => store)].filter((store) =>
    /^\w+:\/\//.test(String(store)),
  );
  const secrets = new Set([...stores, ...sources.flatMap(secretsOf)]);
  const isSecret = (value: string): boolean =>
    (value.length >= MIN_SECRET_LENGTH && secrets.has(value)) || configs.some((config) => isApiKey(config, value));
  const inherited = Object.entries(process.env).filter(
    ([name, value = ""]) => !OWN_SECRET.test(name) && !isSecret(value),
  );
  return { ...Object.fromEntries(inherited), ...own };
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
