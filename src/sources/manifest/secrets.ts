import { SetupError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import type { ManifestOptions } from "../../core/location.ts";
import type { Logger } from "../../core/log.ts";
import type { Source } from "../../core/source.ts";
import { closest } from "../../core/spelling.ts";
import { createStandIn, MIN_SECRET_LENGTH, scopeFault, type Secret } from "../../sandbox/secrets.ts";
import type { ManifestDocument } from "./document.ts";
import type { Manifest } from "./schema.ts";

export function secretVariable(name: string): string {
  return `GIT_MCP_SECRET_${name.toUpperCase().replaceAll("-", "_")}`;
}

/** Returns the declared secrets that have a value. Giving a secret a value counts as approving it. */
export function gatherSecrets(
  { secrets }: Manifest,
  { secrets: given, revealSecrets = [] }: ManifestOptions,
  document: ManifestDocument,
  log: Logger,
): Secret[] {
  // Undeclared names may be meant for another manifest, so they are not mistakes in themselves.
  const isUndeclared = (typed: string): boolean => !secrets.some(({ name }) => name === typed);
  const gathered: Secret[] = [];
  for (const [index, { name, required, scope: patterns }] of secrets.entries()) {
    const variable = secretVariable(name);
    const value = (getOwn(given, name) as string | undefined) ?? process.env[variable];
    const typed = value === undefined ? closest(name, Object.keys(given ?? {}).filter(isUndeclared)) : undefined;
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
    if (!value) continue;

    const isRevealed = revealSecrets.includes(name);
    const meant = isRevealed ? undefined : closest(name, revealSecrets.filter(isUndeclared));
    if (meant) log("warn", `The secret ${name} is not revealed. Is "${meant}" a misspelling of it?`);
    const secret = isRevealed
      ? { name, value, scope }
      : { name, value: cleaned(value), scope, standIn: createStandIn() };
    if (secret.value.length < MIN_SECRET_LENGTH) log("warn", tooShort(name, isRevealed));
    gathered.push(secret);
  }
  return gathered;
}

/** Removes the BOM and final line break of a value from a file. A key of several lines keeps its line break. */
function cleaned(value: string): string {
  const withoutBom = value.replace(/^\ufeff/, "");
  const line = /^([^\r\n]*)[\r\n]*$/.exec(withoutBom)?.[1];
  return line ?? withoutBom;
}

function tooShort(name: string, isRevealed: boolean): string {
  if (isRevealed)
    return `The secret ${name} is too short to recognise, so it is neither masked nor kept within its scope.`;
  const fix = `If it is only a setting, pass --reveal-secret ${name}.`;
  return `The secret ${name} is so short that replies may hold it by chance, where it is masked too. ${fix}`;
}

/**
 * Each manifest sets its own scope, so a value that was meant for one could be sent anywhere by another. `isOwn` says
 * whether a value was given for this manifest alone. `claimed` gathers the origins of all others, by their variable.
 */
export function checkSharing(
  { name: manifest, secretOrigins }: Source,
  isOwn: (secret: string) => boolean,
  claimed: Map<string, readonly string[]>,
): void {
  for (const [name, origins] of secretOrigins ?? []) {
    if (isOwn(name)) continue;
    const earlier = claimed.get(secretVariable(name)) ?? origins;
    claimed.set(secretVariable(name), earlier);
    if (earlier.join() === origins.join()) continue;
    throw new SetupError(
      `The manifest "${manifest}" would send the secret ${name} to ${origins.join(", ")}, and another to ${earlier.join(", ")}. ` +
        'Give each manifest its own "secrets" under "sources" in a config, or serve them apart.',
    );
  }
}
