import { createRequire } from "node:module";
import type * as Yaml from "yaml";
import { messageOf } from "../core/errors.ts";
import { isRecord } from "../core/json.ts";
import { LocatedError } from "./load-error.ts";
import { findMiscopied } from "./miscopied.ts";
import type { DataFile, KeyPath } from "./plugin/jsonc.ts";
import { lineAt } from "./text-file.ts";

export interface YamlFile extends DataFile {
  /** Whether the top-level member `key` has an anchor that an alias uses elsewhere. */
  isAliased(key: string): boolean;
}

/** Parses a YAML mapping. `name` is the file's name, for messages. */
export function parseYaml(written: string, name: string): YamlFile {
  const yaml = createRequire(import.meta.url)("yaml") as typeof Yaml;
  const text = written.replace(/\r\n?/g, "\n");
  const originAt = (offset: number): string => `${name}:${lineAt(text, offset)}`;
  const invalid = (offset: number, cause: string): LocatedError => {
    const found = findMiscopied(text);
    if (found) return new LocatedError(`${name}:${found.line}`, found.cause);
    return new LocatedError(originAt(offset), `This is not valid YAML: ${cause}.`);
  };

  // YAML takes "key: value" with a no-break space for one word, which is valid and means something else.
  const joined = text.search(/^[ \w"-]+:\u00a0/m);
  if (joined >= 0) throw invalid(joined, "A plain space has to follow the colon");

  const document = yaml.parseDocument(text, { merge: true, logLevel: "error", prettyErrors: false });
  const [error] = document.errors;
  if (error) throw invalid(error.pos[0], error.code === "MULTIPLE_DOCS" ? 'Remove the "---"' : error.message);
  const aliases: Yaml.Alias[] = [];
  yaml.visit(document, { Alias: (_, alias) => void aliases.push(alias) });
  let value: unknown;
  try {
    value = document.toJS() ?? {};
  } catch (cause) {
    throw invalid(aliases.find((alias) => !alias.resolve(document))?.range?.[0] ?? 0, messageOf(cause));
  }
  if (!isRecord(value)) throw invalid(document.contents?.range[0] ?? 0, "It must be a mapping of names to values");

  /** The node that names the member `key` of `parent`, and the node of its value. */
  const childOf = (parent: unknown, key: string | number): { named: unknown; node: unknown } | undefined => {
    if (yaml.isAlias(parent)) return childOf(parent.resolve(document), key);
    if (yaml.isSeq(parent)) {
      const node = parent.items.find((item, index) => index === key || (yaml.isScalar(item) && item.value === key));
      return node ? { named: node, node } : undefined;
    }
    if (!yaml.isMap(parent)) return undefined;
    const withKey = (wanted: string) =>
      parent.items.find((pair) => yaml.isScalar(pair.key) && pair.key.source === wanted);
    const pair = withKey(String(key));
    return pair ? { named: pair.key, node: pair.value } : childOf(withKey("<<")?.value, key);
  };
  const locate = (path: KeyPath): string => {
    let node: unknown = document.contents;
    let offset = 0;
    for (const key of path) {
      const child = childOf(node, key);
      if (!child) break;
      node = child.node;
      if (yaml.isNode(child.named)) offset = child.named.range?.[0] ?? offset;
    }
    return originAt(offset);
  };
  return {
    value,
    locate,
    mistake: (path, message) => new LocatedError(locate(path), message),
    isAliased(key) {
      const node = document.get(key, true);
      return yaml.isNode(node) && aliases.some(({ source }) => source === node.anchor);
    },
  };
}
