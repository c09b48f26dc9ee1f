import { SetupError } from "../../core/errors.ts";
import { member } from "../../core/json.ts";
import type { ManifestOptions } from "../../core/location.ts";
import type { Logger } from "../../core/log.ts";
import { closest } from "../../core/spelling.ts";
import { scopeFault } from "../../sandbox/scope.ts";
import { SHORTEST_SECRET, type Secret } from "../../sandbox/secrets.ts";
import type { ManifestDocument } from "./document.ts";
import type { Manifest } from "./schema.ts";

/** The environment variable that gives a secret its value. */
export function secretVariable(name: string): string {
  return `GIT_MCP_SECRET_${name.toUpperCase().replaceAll("-", "_")}`;
}

/** The declared secrets that have a value. To give one is to approve it. */
export function gatherSecrets(
  { secrets }: Manifest,
  given: ManifestOptions["secrets"],
  document: ManifestDocument,
  log: Logger,
): Secret[] {
  // They may be for another manifest, so they are no mistake in themselves.
  const strangers = Object.keys(given ?? {}).filter((typed) => !secrets.some(({ name }) => name === typed));
  return secrets.flatMap(({ name, required, scope: patterns }, index) => {
    const variable = secretVariable(name);
    const value = (member(given, name) as string | undefined) ?? process.env[variable];
    const typed = value === undefined ? closest(name, strangers) : undefined;
    if (typed) log("warn", `The secret ${name} has no value. Is "${typed}" a misspelling of it?`);
    if (value === undefined && required) {
      const fix = `Set ${variable}, or pass --secret ${name}=VALUE.`;
      throw new SetupError(`${document.where(["secrets", index])}: The required secret ${name} is missing. ${fix}`);
    }
    const scope = [patterns].flat();
    for (const pattern of scope) {
      const fault = scopeFault(pattern);
      if (fault) log("warn", document.describe(["secrets", index, "scope"], `"${pattern}" will not match: ${fault}.`));
    }
    if (!value) return [];
    if (value.length < SHORTEST_SECRET)
      log("warn", `The secret ${name} is too short to recognise, so it is neither masked nor kept within its scope.`);
    return { name, value, scope };
  });
}
