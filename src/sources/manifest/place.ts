import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { SetupError } from "../../core/errors.ts";
import { displayPath } from "../display-path.ts";
import { isWebUrl } from "../locations.ts";

/** A URL on the web, or an absolute path. */
export type Place = URL | string;

/** Whether a manifest may name it. One letter before a colon is a Windows drive, not a scheme. */
export function isLocation(text: string): boolean {
  return isWebUrl(text) ? URL.canParse(text) : !/^[a-z][a-z\d+.-]+:/i.test(text);
}

/** Paths start at `folder`. A remote manifest has none, and so can name no file. */
export function toPlace(location: string, folder: string | undefined): Place {
  if (isWebUrl(location) && URL.canParse(location)) return new URL(location);
  if (folder === undefined) throw new SetupError(`A remote manifest cannot read local files, such as ${location}.`);
  if (/^file:/i.test(location)) return fileURLToPath(location);
  if (isLocation(location)) return resolve(folder, location);
  throw new SetupError(`${location} is neither an http or https URL nor a file's path.`);
}

/** For messages. A URL's query and credentials are left out, as they may hold a token. */
export function labelOf(place: Place): string {
  return place instanceof URL ? `${place.origin}${place.pathname}` : displayPath(place);
}
