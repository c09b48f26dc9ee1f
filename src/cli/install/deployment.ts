import { scryptSync } from "node:crypto";
import { isAbsolute } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { canonicalJson } from "../../core/json.ts";
import { isManifest } from "../../sources/locations.ts";
import { headerVariableIn, isHeaderFlag } from "../flags/sources.ts";
import { DEPLOYMENT, isOwnVariable, isSecretName } from "./entry.ts";
import type { Launch } from "./machine.ts";
import { parseServerArguments } from "./slot.ts";

/** The settings that decide which system an entry's tools act on. */
interface EntrySettings {
  /** The entry's flags, variables, and sources other than `folders`. Each is a list of words. */
  readonly items: readonly (readonly string[])[];
  /** The projects and tool files that the entry serves. Their state moves with them. */
  readonly folders: readonly string[];
  readonly sources: readonly (readonly string[])[];
  readonly deployment: string | undefined;
}

/** An entry that is being written, and what is installed already. */
export interface Candidate {
  /** The client's file, and the entry's name there. */
  readonly file: string;
  readonly name: string;
  /** The new launch, including the variables that are kept from `previous`. */
  readonly launch: Launch;
  /** The entry that is being replaced. */
  readonly previous: Launch | undefined;
  /** Returns all other entries, in every client. */
  readonly others: () => Launch[];
  /** The flags that take a value. */
  readonly valued: readonly string[];
}

/** Two keys that differ in these words, such as `sk_test_…` and `sk_live_…`, are for different systems. */
const ENVIRONMENT_WORD = /(?<![a-z\d])(test|live|prod|production|staging|stage|sandbox|dev)(?![a-z\d])/gi;
const URL_PASSWORD = /(?<=:\/\/[^:/@]*:)[^@]*(?=@)/g;
const NAMED_VALUE = /(?<![\w-])([\w-]+)(=|: )([^&;]*)/g;

/**
 * Names the deployment whose tasks and consents an entry uses. Returns undefined for an entry that shares them with a
 * plain `toolwright serve`. An entry keeps its deployment as long as only its secrets change.
 */
export function chooseDeployment({ file, name, launch, previous, others, valued }: Candidate): string | undefined {
  const now = settingsOf(launch, valued)!;
  const before = previous && settingsOf(previous, valued);
  // The digest is slow to compute, so that it does not help to guess a secret that has an unusual name.
  const ownName = (): string =>
    `${name.replace(/[^\w-]/g, "-").slice(0, 64)}-${scryptSync(withoutSecrets(now), `${file}\n${name}`, 6).toString("hex")}`;

  const isSame = before !== undefined && withoutSecrets(before) === withoutSecrets(now);
  if (isSame && before.deployment !== undefined) return before.deployment;
  if (!isSame) {
    const isPlain = now.items.length === 0 && now.folders.length <= 1;
    const leavesShared = before !== undefined && before.deployment === undefined;
    if (!isPlain || leavesShared) return ownName();
  }

  const conflicts = (other: EntrySettings | undefined): boolean =>
    other !== undefined &&
    other.deployment === undefined &&
    isSameServer(other, now) &&
    ![now, before].some((own) => isDeepStrictEqual(own?.items, other.items));
  return others().some((other) => conflicts(settingsOf(other, valued))) ? ownName() : undefined;
}

/** Returns undefined for an entry that does not start Toolwright. */
function settingsOf(launch: Launch, valued: readonly string[]): EntrySettings | undefined {
  const parsed = parseServerArguments(launch, valued);
  if (!parsed) return undefined;
  const { sources } = parsed;
  const isFolder = ([first = "", ...rest]: readonly string[]): boolean =>
    rest.length === 0 && isAbsolute(first) && !isManifest(first);
  const flags = parsed.flags
    // Entries that name different stores have separate state already.
    .filter(([flag]) => flag !== "--store")
    .map(([flag, value = ""]) => [flag, isHeaderFlag(flag) ? withHeaderValue(value, launch) : value]);
  const variables = Object.entries(launch.env).filter(([variable]) => !isOwnVariable(variable));
  const items = [...flags, ...variables, ...sources.filter((source) => !isFolder(source))];
  return {
    items: items.toSorted((a, b) => (a.join("\0") < b.join("\0") ? -1 : 1)),
    folders: sources.filter(isFolder).flat(),
    sources,
    deployment: launch.env[DEPLOYMENT] || undefined,
  };
}

function withHeaderValue(header: string, { env }: Launch): string {
  const reference = headerVariableIn(header);
  return reference ? `${reference.header}: ${env[reference.variable]}` : header;
}

function isSameServer(one: EntrySettings, other: EntrySettings): boolean {
  return one.folders.some((folder) => other.folders.includes(folder)) || isDeepStrictEqual(one.sources, other.sources);
}

/** Returns the settings as a text that stays the same when a secret is rotated. */
function withoutSecrets({ items }: EntrySettings): string {
  const mask = (secret: string): string => (secret.match(ENVIRONMENT_WORD) ?? []).join();
  const maskIn = (word: string): string =>
    word
      .replace(URL_PASSWORD, mask)
      .replace(NAMED_VALUE, (whole, name: string, sign: string, value: string) =>
        isSecretName(name) ? name + sign + mask(value) : whole,
      );
  const masked = items.map((words) =>
    words.map((word, index) => (isSecretName(words[index - 1] ?? "") ? mask(word) : maskIn(word))),
  );
  return canonicalJson(masked);
}
