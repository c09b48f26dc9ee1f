import { existsSync } from "node:fs";
import { SetupError } from "../../core/errors.ts";
import { isRecord, getOwn } from "../../core/json.ts";
import { closest } from "../../core/spelling.ts";
import type { FieldError, FieldPath } from "./document.ts";
import type { OpenedManifest } from "./open.ts";
import { toFileOrUrl } from "./place.ts";
import { optionalFields, type Manifest } from "./schema.ts";

/** What the format allows, but its author can hardly have meant. Each is a sentence with its line and field. */
export function findWarnings({ manifest, document, folder }: OpenedManifest): string[] {
  return [
    ...misspeltFields(document.toData(), manifest, []),
    ...missingScripts(manifest, folder),
    ...misspeltPlaceholders(manifest),
  ].map(([path, complaint]) => document.describe(path, complaint));
}

/** A misspelt `destructiveHint` would read as false, and the guards for destructive tools would pass the tool over. */
export function checkHints({ manifest, document }: OpenedManifest): void {
  const faults = misspeltFields(document.toData(), manifest, []);
  const fault = faults.find(([path]) => path[0] === "tools" && closest(String(path.at(-1)), ["destructiveHint"]));
  if (fault)
    throw new SetupError(document.describe(fault[0], 'is not known. Write "destructiveHint" under "annotations".'));
}

/** The fields that were dropped on the way from `written` to `read`. */
function misspeltFields(written: unknown, read: unknown, path: FieldPath): FieldError[] {
  if (Array.isArray(written))
    return written.flatMap((item, index) => misspeltFields(item, getOwn(read, index), [...path, index]));
  if (!isRecord(written) || !isRecord(read)) return [];
  return Object.entries(written).flatMap(([key, value]): FieldError[] => {
    if (Object.hasOwn(read, key)) return misspeltFields(value, read[key], [...path, key]);
    const meant = closest(key, optionalFields);
    return meant && meant !== key ? [[[...path, key], `is ignored. Did you mean "${meant}"?`]] : [];
  });
}

function missingScripts({ tools }: Manifest, folder: string | undefined): FieldError[] {
  return tools.flatMap(({ action }, index): FieldError[] => {
    const target = toFileOrUrl(action, folder);
    return target instanceof URL || existsSync(target)
      ? []
      : [[["tools", index, "action"], "names no file that exists."]];
  });
}

/** Only what is close to an argument's name, since a prompt may well quote a template. */
function misspeltPlaceholders({ prompts }: Manifest): FieldError[] {
  return prompts.flatMap(({ args, messages = [] }, prompt) => {
    const names = args.map(({ name }) => name).filter((name) => /^\w+$/.test(name));
    return messages.flatMap(({ content }, message) =>
      [...JSON.stringify(content).matchAll(/\{\{([\w -]{1,64})\}\}/g)].flatMap(([written, name]): FieldError[] => {
        const meant = names.includes(name!) ? undefined : closest(name!, names);
        const path = ["prompts", prompt, "messages", message, "content"];
        return meant ? [[path, `has ${written}, which is never filled in. Did you mean {{${meant}}}?`]] : [];
      }),
    );
  });
}
