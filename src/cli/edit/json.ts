import {
  createScanner,
  parse,
  parseTree,
  printParseErrorCode,
  visit,
  type JSONVisitor,
  type Node,
  type ParseError,
} from "jsonc-parser";
import { isRecord } from "../../core/json.ts";
import { lineAt } from "../../sources/text-file.ts";
import { cut, FormatError, lineStart, nest, splice, syntaxError, type Format, type Path } from "./format.ts";

const LENIENT = { allowTrailingComma: true, allowEmptyContent: true };

/** Edits JSON with comments. The parser's own `modify` is not used, because it drops the comments next to what it removes. */
export const json: Format = {
  parse(text) {
    const errors: ParseError[] = [];
    const value: unknown = parse(text, errors, LENIENT);
    if (errors[0]) {
      const words = printParseErrorCode(errors[0].error).replace(/\B[A-Z]/g, " $&");
      throw syntaxError("JSON", words, text, errors[0].offset);
    }
    if (value === undefined) return {};
    if (isRecord(value)) return value;
    throw new FormatError("The file must hold a JSON object.", 1);
  },

  set(text, path, value) {
    const root = parseTree(text, [], LENIENT);
    if (!root)
      return json.set(splice(text, text.length, text.length, /[^\n]$/.test(text) ? "\n{}\n" : "{}\n"), path, value);
    const { node, rest } = descend(root, path);
    const [key, ...inner] = rest;
    if (key !== undefined && node.type === "object") return addMember(text, node, key, nest(inner, value));
    return splice(text, node.offset, endOf(node), print(nest(rest, value), text, indentAt(text, node.offset)));
  },

  remove(text, path) {
    const root = parseTree(text, [], LENIENT);
    const found = root && descend(root, path);
    // The removal is repeated, because an earlier member of the same name would now take effect.
    return found?.rest.length === 0 ? json.remove(removeMember(text, found.node.parent!), path) : text;
  },
};

/** Returns a format that refuses what the program `reader` cannot parse. An edit never adds a comment or a trailing comma. */
export function jsonFor(reader: string, { comments = false } = {}): Format {
  return {
    ...json,
    parse(text) {
      const value = json.parse(text);
      const refuse = (what: string, offset: number): never => {
        throw new FormatError(`${reader} cannot read a file with ${what}. Remove it.`, lineAt(text, offset));
      };
      let lastComma = 0;
      const visitor: JSONVisitor = {
        onComment: (offset) => (comments ? undefined : refuse("a comment", offset)),
        onSeparator: (_, offset) => (lastComma = offset),
        // The text has parsed with trailing commas, so any error without them is one of them.
        onError: () => refuse("a trailing comma", lastComma),
      };
      visit(text, visitor, { ...LENIENT, allowTrailingComma: false });
      return value;
    },
  };
}

/** Returns the deepest value on `path`, and the keys that are left. Of two members with one name, the last counts. */
function descend(node: Node, rest: Path): { node: Node; rest: Path } {
  const members = node.type === "object" && rest.length > 0 ? node.children! : [];
  const value = members.findLast(({ children }) => children![0]!.value === rest[0])?.children![1];
  return value ? descend(value, rest.slice(1)) : { node, rest };
}

function addMember(text: string, object: Node, key: string, value: unknown): string {
  const last = object.children!.at(-1);
  const outer = indentAt(text, object.offset);
  const isOnOwnLine = last && lineStart(text, last.offset) > object.offset;
  const indent = isOnOwnLine ? indentAt(text, last.offset) : outer + indentStep(text);
  const hasTrailingComma = last && commaAfter(text, last) !== undefined;
  const member = `\n${indent}${JSON.stringify(key)}: ${print(value, text, indent)}${hasTrailingComma ? "," : ""}`;

  // The member is added after any comments, so that each comment stays with the member that it describes.
  const brace = endOf(object) - 1;
  const at = text.slice(0, brace).trimEnd().length;
  const added = text.slice(at, brace).includes("\n")
    ? splice(text, at, at, member)
    : splice(text, at, brace, `${member}\n${outer}`);
  return last && !hasTrailingComma ? splice(added, endOf(last), endOf(last), ",") : added;
}

function removeMember(text: string, member: Node): string {
  const own = commaAfter(text, member);
  if (own !== undefined) return cut(splice(text, own, own + 1), member.offset, endOf(member));
  const rest = cut(text, member.offset, endOf(member));
  const previous = member.parent!.children!.at(-2);
  const spare = previous && commaAfter(text, previous);
  return spare === undefined ? rest : splice(rest, spare, spare + 1);
}

function commaAfter(text: string, node: Node): number | undefined {
  const scanner = createScanner(text, true);
  scanner.setPosition(endOf(node));
  scanner.scan();
  return text[scanner.getTokenOffset()] === "," ? scanner.getTokenOffset() : undefined;
}

const endOf = (node: Node): number => node.offset + node.length;
const indentAt = (text: string, offset: number): string => /^[ \t]*/.exec(text.slice(lineStart(text, offset)))![0];
const indentStep = (text: string): string => /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";

function print(value: unknown, text: string, indent: string): string {
  return JSON.stringify(value, null, indentStep(text)).replaceAll("\n", `\n${indent}`);
}
