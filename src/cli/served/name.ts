import { existsSync } from "node:fs";
import { isWebUrl, type Location } from "../../sources/locations.ts";
import { hasKeyInPath, hideSecrets } from "../secrets/hide.ts";
import { wordsOf, type Served } from "./sources.ts";

/** Parts of a path, a host or a command that say nothing about which server it is. */
const GENERIC =
  /^(\.?mcp|index|main|master|head|refs|heads|raw|dist|build|src|bin|server|www|api|run|exec|node|npx|bunx?|deno|uvx?|python[\d.]*|docker|\d*)$/i;

/** A name that every client accepts. Finding it runs nothing, and works for a folder that is gone. */
export function defaultName(served: Served): string {
  if (served === "gramps") return served;
  const telling = nameParts(served[0]!)
    .filter((part) => !/^manifest\./i.test(part))
    .map((part) => part.replace(/(?<=.)(\.([cm]?[jt]s|py|ya?ml|json|exe|cmd)|@[\w.^~-]+)$/i, ""))
    .find((part) => !GENERIC.test(part));
  // Gemini CLI's rules mistake an underscore for the end of the name.
  return (
    (telling ?? "")
      .normalize("NFKD")
      .replace(/\p{M}/gu, "")
      .match(/[a-z\d]+/gi)
      ?.join("-")
      .slice(0, 64) ?? "tools"
  );
}

/** The most telling first. */
function nameParts(location: Location): string[] {
  if ("url" in location)
    return new URL(location.url).hostname
      .replace(/(?<=[a-z])\.[a-z]+$/, "")
      .split(".")
      .toReversed();
  const [first = "", ...rest] = wordsOf(location);
  const parts = (word: string): string[] =>
    (isWebUrl(word) ? new URL(word).pathname : word)
      .split(/[\\/]/)
      .filter((part) => !isWebUrl(word) || !hasKeyInPath(`https://host/${part}`))
      .toReversed();
  if (!("command" in location)) return parts(first);
  // The name is shown, so no secret may become it.
  const shown = hideSecrets(rest).filter((word, index) => word === rest[index]);
  return [parts(first)[0]!, ...shown.filter((word) => !/^-|=|:/.test(word) || existsSync(word)).flatMap(parts)];
}
