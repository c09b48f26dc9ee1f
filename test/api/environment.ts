// The environment variables that the source reads.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { repository } from "../support/process.ts";

/** The ways in which a variable is named. The first group of each holds one name or several. */
const mentions = [
  /\benv\??(?:\.|\[")([A-Z][A-Z_]+)\b/g,
  /\{([^{}]+)\} = (?:process\.)?env\b/g,
  /"((?:TOOLWRIGHT|GRAMPS|MCP)_[A-Z_]+)"/g,
  /`([A-Z_]+_\$)\{/g,
];

export function describeEnvironment() {
  const src = join(repository, "src");
  const code = readdirSync(src, { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".ts"))
    .map((file) => readFileSync(join(src, file), "utf8"))
    .join("\n")
    // The examples in comments name variables of the user's own.
    .replace(/^\s*\* .*$/gm, "");
  const names = mentions.flatMap((pattern) =>
    [...code.matchAll(pattern)].flatMap(([, found]) => found.match(/\b[A-Z][A-Z_]+\$?/g) ?? []),
  );
  return [...new Set(names)]
    .map((name) => name.replace("$", "*"))
    .toSorted((a, b) => a.localeCompare(b, "en"))
    .join("\n");
}
