import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { SetupError } from "../../core/errors.ts";
import { displayPath } from "../../sources/display-path.ts";
import { findConfig, projectAt } from "../../sources/layout.ts";
import { parseFields, toSnakeCase } from "../scaffold/fields.ts";
import { createFiles } from "../scaffold/files.ts";
import { scaffold, type Kind } from "../scaffold/templates.ts";
import { UsageError } from "../usage.ts";

const hintFlags = ["readOnly", "destructive", "idempotent", "openWorld"] as const;

type Options = Partial<Record<(typeof hintFlags)[number], boolean>> & { title?: string };

export default function generate(kind: Kind, given: string, specs: string[], options: Options): void {
  const name = toSnakeCase(given.trim());
  if (!/^[a-z][a-z\d_]{0,63}$/.test(name)) {
    throw new UsageError(`"${given}" cannot be a name. Use up to 64 letters, digits and _, starting with a letter.`);
  }
  const hints = hintFlags.filter((flag) => options[flag]);
  if (kind !== "tool" && hints.length > 0) throw new UsageError(`Only a tool has hints such as --read-only.`);
  const fields = parseFields(specs);

  const root = projectAt(process.cwd()) ?? process.cwd();
  // A file of that name in another language would give the same name to two tools.
  const twin = ["js", "mjs", "cjs", "mts", "cts"]
    .map((end) => join(root, `${kind}s`, `${name}.${end}`))
    .find(existsSync);
  if (twin) throw new SetupError(`${displayPath(twin)} already exists, so nothing was written. Choose another name.`);
  const config = findConfig(root);
  createFiles(root, scaffold(kind, { name, fields, hints, title: options.title, config: config && basename(config) }));
}
