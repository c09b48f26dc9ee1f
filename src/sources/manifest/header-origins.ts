import { SetupError } from "../../core/errors.ts";
import { isWebUrl } from "../locations.ts";
import type { FileOrUrl } from "./place.ts";

/**
 * Who may get the user's download headers: a manifest must not be able to choose that. They go to the origins that the
 * user names, and to the manifest's own. A local manifest has none, so if all its `locations` agree on one, that is it.
 */
export function headerOrigins(
  manifest: FileOrUrl,
  locations: readonly string[],
  named: readonly string[] = [],
): string[] {
  const wrong = named.find((origin) => !isWebUrl(origin) || !URL.canParse(origin));
  if (wrong !== undefined) throw new SetupError(`"${wrong}" is not an origin. Write one as https://example.com.`);
  const chosen = named.map((origin) => new URL(origin).origin);
  if (manifest instanceof URL) return [manifest.origin, ...chosen];
  if (chosen.length > 0) return chosen;
  const urls = locations.filter((location) => isWebUrl(location) && URL.canParse(location));
  const origins = new Set(urls.map((url) => new URL(url).origin));
  return origins.size === 1 ? [...origins] : [];
}
