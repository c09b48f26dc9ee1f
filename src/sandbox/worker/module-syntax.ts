// Rewrites a script that is written as a module into a function that the engine can run.
import { parse, tokTypes, type ModuleDeclaration, type Node, type Program, type Token } from "acorn";
import { ScriptError } from "../protocol.ts";

interface Edit {
  readonly start: number;
  readonly end: number;
  readonly text: string;
}

const DEFAULT = "$toolwright$default";
const META = "$toolwright$meta";
const ODD_SPACE = /(?! )[\p{Zs}\ufeff]/gu;

/**
 * Turns a script into an expression: a function that takes `ctx`, runs the top level, and returns the default export.
 *
 * Scripts are written as modules, yet many rely on what no module allows, such as assigning to an undeclared name.
 * That shows only as they run, and a script is never run twice. So the `export`s are taken out, and the rest runs as
 * the body of an async function, which allows both. Every line keeps its number.
 */
export function toFunction(script: string, file: string): string {
  const source = script.replace(/^\ufeff?#!/, "//");
  const edits: Edit[] = [];
  const fault = (message: string, { loc }: Node): ScriptError =>
    new ScriptError(`${message} (${file}:${loc!.start.line})`);
  let exported: string | undefined;

  const takeOut = (node: ModuleDeclaration): void => {
    const { start, end } = node;
    if (node.type === "ImportDeclaration" || node.type === "ExportAllDeclaration" || ("source" in node && node.source))
      throw fault("An action cannot import anything. Bundle what it needs into the script", node);

    if (node.type === "ExportNamedDeclaration") {
      const named = node.specifiers.find(({ exported: as }) => ("name" in as ? as.name : as.value) === "default");
      if (named && "name" in named.local) exported = named.local.name;
      edits.push({ start, end: node.declaration?.start ?? end, text: ";" });
    } else if (node.declaration.type.endsWith("Declaration") && "id" in node.declaration && node.declaration.id) {
      exported = node.declaration.id.name;
      edits.push({ start, end: node.declaration.start, text: ";" });
    } else {
      // The edit ends at the keyword, since the expression may be in brackets that its node leaves out.
      const keyword = tokens.find((token) => token.start > start)!;
      exported = DEFAULT;
      edits.push({ start, end: keyword.end, text: `;const ${DEFAULT} =` }, { start: end, end, text: ";" });
    }
  };

  const { body, tokens } = read(source, file);
  for (const node of body) if (/^(Import|Export)/.test(node.type)) takeOut(node as ModuleDeclaration);
  if (exported === undefined) {
    throw new ScriptError(`${file} has no default export. Write: export default async function (input, ctx) { … }`);
  }
  for (const [index, { type, start }] of tokens.entries()) {
    if (type === tokTypes._import && tokens[index + 1]?.type === tokTypes.dot)
      edits.push({ start, end: tokens[index + 2]!.end, text: META });
  }
  const code = apply(edits, withPlainSpaces(source, tokens));
  return `((ctx, ${META} = {}) => (async function () {${code}\n;return [${exported}];})())`;
}

function read(source: string, file: string): Pick<Program, "body"> & { tokens: Token[] } {
  const tokens: Token[] = [];
  try {
    const { body } = parse(source, {
      ecmaVersion: "latest",
      sourceType: "script",
      allowImportExportEverywhere: true,
      allowAwaitOutsideFunction: true,
      locations: true,
      onToken: tokens,
    });
    return { body, tokens };
  } catch (error) {
    const { message, loc } = error as SyntaxError & { loc?: { line: number; column: number } };
    const column = loc ? ` at column ${loc.column + 1}` : "";
    throw new ScriptError(`SyntaxError: ${message.replace(/ \(\d+:\d+\)$/, "")}${column} (${file}:${loc?.line ?? 1})`);
  }
}

/** Code from a web page has no-break spaces. The language allows them, but the engine misreads one after `async`. */
function withPlainSpaces(source: string, tokens: readonly Token[]): string {
  if (!source.match(ODD_SPACE)) return source;
  return tokens
    .map(({ start, end }, index) => {
      const gap = source.slice(tokens[index - 1]?.end ?? 0, start);
      return gap.replace(ODD_SPACE, " ") + source.slice(start, end);
    })
    .join("");
}

function apply(edits: readonly Edit[], source: string): string {
  let result = "";
  let done = 0;
  for (const { start, end, text } of edits.toSorted((a, b) => a.start - b.start)) {
    result += source.slice(done, start) + text + source.slice(start, end).replace(/[^\r\n]/g, "");
    done = end;
  }
  return result + source.slice(done);
}
