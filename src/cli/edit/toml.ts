import { getStaticTOMLValue, ParseError, parseTOML, type AST } from "toml-eslint-parser";
import { isRecord } from "../../core/json.ts";
import { cut, lineStart, splice, syntaxError, type Format, type Path } from "./format.ts";

type Table = AST.TOMLTopLevelTable | AST.TOMLTable | AST.TOMLInlineTable;

/** A table or a `key = value`, with its whole path however the file spells it. */
interface TomlNode {
  readonly node: Table | AST.TOMLKeyValue;
  readonly path: Path;
}

/** Edits TOML. The library toml-patch is not used, because it drops the comments next to a table that it removes. */
export const toml: Format = {
  parse: (text) => getStaticTOMLValue(parseTree(text)),

  set(text, path, value) {
    const { node, path: reached } = partsOf(text)
      .filter((part) => startsWith(path, part.path))
      .reduce((deepest, part) => (part.path.length >= deepest.path.length ? part : deepest));
    if (node.type === "TOMLKeyValue") return splice(text, ...node.value.range, printValue(value));

    const pair = printPair(path.slice(reached.length), value);
    const last = node.body.findLast(({ type }) => type === "TOMLKeyValue");
    if (node.type === "TOMLInlineTable") {
      const at = last?.range[1] ?? node.range[0] + 1;
      return splice(text, at, at, last ? `, ${pair}` : ` ${pair} `);
    }
    if (isRecord(value)) {
      const gap = text.trim() === "" ? "" : text.endsWith("\n") ? "\n" : "\n\n";
      return splice(text, text.length, text.length, gap + printTable(path, value));
    }
    const at = lineEnd(text, (last ?? node).range[1]);
    return splice(text, at, at, `\n${pair}`);
  },

  remove(text, path) {
    const node = partsOf(text).find((part) => startsWith(part.path, path))?.node;
    return node ? toml.remove(removeNode(text, node), path) : text;
  },
};

function parseTree(text: string): AST.TOMLProgram {
  try {
    return parseTOML(text, { tomlVersion: "1.1" });
  } catch (error) {
    throw error instanceof ParseError ? syntaxError("TOML", error.message, text, error.index) : error;
  }
}

/** Lists all tables and pairs. A table comes before its contents. */
function partsOf(text: string): TomlNode[] {
  const within = (table: Table, path: Path): TomlNode[] => [
    { node: table, path },
    ...table.body.flatMap((node) => {
      if (node.type === "TOMLTable") return within(node, node.resolvedKey.map(String));
      const own = [...path, ...getStaticTOMLValue(node.key)];
      return [{ node, path: own }, ...(node.value.type === "TOMLInlineTable" ? within(node.value, own) : [])];
    }),
  ];
  return within(parseTree(text).body[0], []);
}

function removeNode(text: string, node: TomlNode["node"]): string {
  const [start, end] = node.range;
  if (node.parent.type === "TOMLInlineTable") {
    const siblings: readonly TomlNode["node"][] = node.parent.body;
    const previous = siblings[siblings.indexOf(node) - 1];
    const next = siblings[siblings.indexOf(node) + 1];
    return next ? splice(text, start, next.range[0]) : splice(text, previous?.range[1] ?? start, end);
  }
  const rest = cut(text, start, lineEnd(text, end));
  if (node.type !== "TOMLTable") return rest;
  // The blank line that set the table apart goes with it.
  const at = lineStart(text, start);
  const isLast = /^(\r?\n|$)/.test(rest.slice(at));
  return isLast ? rest.slice(0, at).replace(/(?<=\n)\r?\n$/, "") + rest.slice(at) : rest;
}

const startsWith = (path: Path, start: Path): boolean => start.every((key, index) => key === path[index]);
const lineEnd = (text: string, offset: number): number => offset + text.slice(offset).search(/\r?\n|$/);

function printTable(path: Path, table: Record<string, unknown>): string {
  const pairs: string[] = [];
  const tables: string[] = [];
  for (const [key, value] of Object.entries(table)) {
    if (isRecord(value)) tables.push(`\n${printTable([...path, key], value)}`);
    else pairs.push(`${printPair([key], value)}\n`);
  }
  return [`[${printKey(path)}]\n`, ...pairs, ...tables].join("");
}

function printPair(path: Path, value: unknown): string {
  return `${printKey(path)} = ${printValue(value)}`;
}

function printKey(path: Path): string {
  return path.map((key) => (/^[\w-]+$/.test(key) ? key : printValue(key))).join(".");
}

function printValue(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(printValue).join(", ")}]`;
  if (isRecord(value)) {
    const pairs = Object.entries(value).map(([key, inner]) => printPair([key], inner));
    return `{ ${pairs.join(", ")} }`;
  }
  // A JSON string is also a TOML string, except that TOML requires DEL to be escaped.
  return JSON.stringify(value).replaceAll("\x7f", String.raw`\u007f`);
}
