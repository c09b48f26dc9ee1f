import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

const folder = join(import.meta.dirname, "../../../shared/data");

/**
 * Whether the reference data (other people's work, kept outside the repository) lies beside the checkout.
 * Suites that need it skip without it, unless REQUIRE_SHARED_DATA is set.
 */
export const hasSharedData = existsSync(folder);

if (!hasSharedData) {
  if (process.env.REQUIRE_SHARED_DATA) throw new Error(`The reference data is missing from ${folder}.`);
  console.warn("Skipping the checks that need the reference data in ../shared/data.");
}

export const sharedPath = (path) => join(folder, path);

export function sharedJson(path) {
  return JSON.parse(readFileSync(join(folder, path), "utf8"));
}
