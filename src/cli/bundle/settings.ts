import { SetupError } from "../../core/errors.ts";
import type { Location } from "../../sources/locations.ts";
import type { Manifest } from "../../sources/manifest/schema.ts";
import { secretVariable } from "../../sources/manifest/secrets.ts";
import { toHeader } from "../flags/locations.ts";
import { isHeaderFlag } from "../flags/sources.ts";
import { hasKeyInPath, looksSecret } from "../secrets.ts";
import { asArguments, toAssignment, wordsOf, type Flag } from "../server-spec.ts";
import { UsageError } from "../terminal.ts";
import type { Argument } from "./launch.ts";
import type { Setting } from "./plan.ts";

/** Matches the names of variables that are not secret. Any other variable is treated as a secret. */
const HARMLESS = /(^|_)(USER|USERNAME|NAME|EMAIL|HOST|PORT|REGION|ID|DIR|FOLDER|PATH|LANG|MODE|LEVEL)$/i;

/** Turns `--env NAME` or `--env NAME?` into a setting. */
export function variableSetting(text: string): Setting {
  const [, variable, optional] = /^([A-Za-z_]\w*)(\?)?$/.exec(text) ?? [];
  if (variable === undefined)
    throw new UsageError("Write --env NAME, with no value. A bundle asks its user for the value, and never holds one.");
  return {
    variable,
    type: /(^|_)(DIR|FOLDER)$/i.test(variable) ? "directory" : "string",
    title: variable,
    description: `The server gets this as the variable ${variable}.`,
    required: !optional,
    sensitive: !HARMLESS.test(variable),
  };
}

export function secretSettings(secrets: Manifest["secrets"]): Setting[] {
  return secrets.map(({ name, description, scope, required }) => ({
    variable: secretVariable(name),
    type: "string",
    title: name,
    description: [description?.replace(/\.?$/, "."), `It is sent only to ${[scope].flat().join(", ")}`]
      .filter(Boolean)
      .join(" "),
    required,
    sensitive: true,
  }));
}

/** The server's flags after their secrets have been taken out. */
interface ExtractedSecrets {
  readonly words: Argument[];
  readonly settings: Setting[];
  /** The secrets that were taken out, by the name of their variable. */
  readonly values: Record<string, string>;
}

/** Takes the secrets out of the server's flags. Each header becomes a setting. A manifest's secrets are settings already. */
export function extractSecrets(flags: readonly Flag[]): ExtractedSecrets {
  const words: Argument[] = [];
  const settings: Setting[] = [];
  const values: Record<string, string> = {};
  for (const [flag, text] of flags) {
    if (text === undefined) words.push(flag);
    else if (flag === "--secret") {
      const [name, value] = toAssignment(text, flag);
      // A name alone keeps the value in the environment, which the files are searched for.
      if (value !== undefined) values[secretVariable(name)] = value;
    } else if (isHeaderFlag(flag)) {
      const [name, value] = toHeader(text, flag);
      const variable = `${flag.slice(2)}_${name}`.replaceAll("-", "_").toUpperCase();
      const description = `The whole value of the HTTP header ${name}.`;
      values[variable] = value;
      words.push(flag, { start: `${name}: `, variable });
      settings.push({ variable, type: "string", title: name, description, required: true, sensitive: true });
    } else words.push(flag, text);
  }
  return { words, settings, values };
}

/** Returns the arguments for a source that is a URL. Throws if the URL may hold a secret. */
export function publicAddress(location: Location): string[] {
  const { href, username, password, search } = new URL(wordsOf(location)[0]!);
  // In a manifest's URL, a long part is the hash of a commit.
  const hasKey = ("url" in location && hasKeyInPath(href)) || looksSecret(href);
  if (!(username || password || search || hasKey)) return asArguments(location);
  throw new SetupError(
    'A URL with a login, a query or a key may be a secret, and is not packed. Pass that as a header, or name the URL under "sources" in a config.',
  );
}
