import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { SetupError } from "../core/errors.ts";
import { checkFields, is } from "../core/fields.ts";
import { member } from "../core/json.ts";
import type { PathLocation, ServerLocation, SourceLocation } from "../core/location.ts";

export type Location = { readonly prefix?: string } & (PathLocation | ServerLocation);

const prefix = ["letters, digits and _", (value: unknown) => typeof value === "string" && /^\w+$/.test(value)] as const;

const rules = {
  path: { prefix, path: is.name },
  url: {
    prefix,
    url: ["an http or https URL", (value: unknown) => isWebUrl(value) && URL.canParse(String(value))],
    headers: is.object,
  },
  command: {
    prefix,
    command: [
      "a list of a program and its arguments",
      (value: unknown) => is.strings[1](value) && Boolean(member(value, 0)),
    ],
    env: is.object,
    cwd: is.name,
  },
} as const;

export function isWebUrl(value: unknown): boolean {
  return (typeof value === "string" || value instanceof URL) && /^https?:\/\//i.test(String(value));
}

/** A location written out and checked. With a `base`, paths and commands are taken from that folder. */
export function toLocation(given: SourceLocation, base?: string): Location {
  const location = typeof given === "string" || given instanceof URL ? expand(given) : given;
  const kind = (["path", "url", "command"] as const).find((name) => member(location, name) !== undefined);
  if (!kind) throw new SetupError('A source needs a "path", a "url" or a "command".');
  checkFields("A source", location, rules[kind]);
  if (base === undefined || "url" in location) return location;
  if ("path" in location) return { ...location, path: resolve(base, location.path) };
  return { ...location, cwd: resolve(base, location.cwd ?? ".") };
}

function expand(given: string | URL): Location {
  if (isWebUrl(given)) return { url: given };
  return { path: given instanceof URL ? fileURLToPath(given) : given };
}
