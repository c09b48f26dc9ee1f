import { existsSync, realpathSync } from "node:fs";
import { dirname, isAbsolute, relative, sep } from "node:path";
import { SetupError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import { toFileOrUrl, type FileOrUrl } from "./place.ts";

export type PromptArguments = Readonly<Record<string, string>>;

const PLACEHOLDER = /\{\{(\w+)\}\}/g;

/** In one pass, so that a value is never read as a placeholder. One without a value stays as written. */
export function fill(template: string, values: PromptArguments): string {
  return template.replace(PLACEHOLDER, (written, name: string) => (getOwn(values, name) as string) ?? written);
}

/**
 * Where a prompt's resource is. The arguments come from a caller, so they may choose only within the folder that the
 * manifest's own words lead to: `docs/{{page}}.md` stays in `docs`.
 */
export function resolveFilled(template: string, values: PromptArguments, folder: string | undefined): FileOrUrl {
  const filled = fill(template, values);
  const target = toFileOrUrl(filled, folder);
  if (filled === template) return target;
  const fixed = template.slice(0, template.search(PLACEHOLDER));
  // The "x" stands for the rest of the name, of which `fixed` may hold a part.
  const isWithin =
    target instanceof URL
      ? isUrlWithin(target, fixed)
      : isPathWithin(target, dirname(String(toFileOrUrl(`${fixed}x`, folder))));
  if (isWithin) return target;
  throw new SetupError(`The arguments lead to ${filled}, which is hidden or outside the folder of ${template}.`);
}

/** If the manifest leaves even the host open, only the guard restricts it. */
function isUrlWithin(url: URL, fixed: string): boolean {
  // Many servers decode a slash before they look for the way up.
  if (url.pathname.split(/\/|%2f|%5c/i).some((name) => /^(\.|%2e){2}$/i.test(name))) return false;
  return !/^https?:\/\/[^/]+\//i.test(fixed) || url.href.startsWith(new URL(".", fixed).href);
}

function isPathWithin(path: string, folder: string): boolean {
  // A name with a dot in front is either the way up, or something like .env.
  const isPlain = (way: string): boolean => !isAbsolute(way) && !way.split(sep).some((name) => name.startsWith("."));
  if (!isPlain(relative(folder, path))) return false;
  return !existsSync(path) || isPlain(relative(realpathSync(folder), realpathSync(path)));
}
