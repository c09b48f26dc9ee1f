import { isRecord, preview } from "../../core/json.ts";
import { BunFile, isBinary, toBuffer, type Body } from "./file.ts";

/** Stands for an interpolated value in a template. */
const HOLE = "\0";

/** A template as bash runs it. No interpolated value is in `text`: it reads them from `input`, into variables. */
interface BashScript {
  readonly text: string;
  readonly input: Buffer;
}

/** Bash's builtins that evaluate their arguments. Bun has none of them, and looks for a program of that name. */
const BUILTINS =
  "[ alias compgen declare eval fc getopts jobs let local mapfile printf read readarray readonly test trap typeset unset wait enable";

/** The syntax in which bash expands a value a second time, and so would run a `$(…)` in it. */
const EXPANDS_AGAIN = [
  /\(\(|\$\[|\[\[[^]*\s-(eq|ne|[lg][te]|v)\s/,
  /\]\+?=|=\(/,
  /\b(S?RANDOM|SECONDS|OPTIND|HISTCMD|BASHPID|PS4)\+?=/,
  new RegExp(String.raw`\bexport\s([^;&|\n]*\s)?[\w-]*[$${HOLE}]`),
  />&(?!\s*[\d-]+([\s;&|)]|$))/,
];

export async function toScript(pieces: readonly string[], values: readonly unknown[]): Promise<BashScript> {
  const holes: string[][] = [];
  let body: Body | undefined;
  let template = pieces[0]!;
  for (const [index, value] of values.entries()) {
    if (isBinary(value) && !(value instanceof BunFile)) {
      if (body || !/<\s*$/.test(template))
        throw new TypeError("Bun.$ takes bytes only as input, after <, and only once.");
      body = value;
      template = `${template.trimEnd()}&3`;
    } else {
      holes.push([value].flat(Infinity).map(toWord));
      template += HOLE;
    }
    template += pieces[index + 1]!;
  }

  const names = holes.map((hole, index) => hole.map((_, place) => `__value${index}_${place}`));
  const { text, syntax } = translate(template, names);
  checkSyntax(syntax, holes.flat());
  checkRedirects(template, holes);
  const reads = names.flat().map((name) => `LC_ALL=C IFS= read -r -d '' ${name};`);
  return {
    text: `${reads.join(" ")} exec 3<&0 </dev/null; { shopt -s globstar; enable -n ${BUILTINS}; } 2>/dev/null\n${text}`,
    input: await toBuffer([...holes.flat().map((word) => `${word}\0`), body ?? ""]),
  };
}

function toWord(value: unknown): string {
  if (value instanceof BunFile) return value.name;
  if (isRecord(value) && (typeof value.toString !== "function" || value.toString === Object.prototype.toString)) {
    throw new TypeError(
      `Bun.$ passes each value as an argument, never as shell text, and cannot take ${preview(value)}.`,
    );
  }
  const word = String(value);
  if (word.includes("\0")) throw new TypeError("An argument of a command cannot hold a NUL character.");
  return word;
}

function checkSyntax(syntax: string, words: readonly string[]): void {
  if (/(?<!<)<<(?!<)/.test(syntax))
    throw new TypeError("Bun.$ has no here-documents. Give the text as input: < ${Buffer.from(text)}");
  const [sign] = /[$`\\([{]/.exec(words.join("")) ?? [];
  if (sign && EXPANDS_AGAIN.some((pattern) => pattern.test(syntax))) {
    throw new TypeError(
      `Bun.$ cannot take a value with "${sign}" in this command: bash would evaluate it, in arithmetic, an array, a variable's name or after >&.`,
    );
  }
}

/** Refuses redirects to /dev/tcp and /dev/udp, which Bun treats as files and bash as connections. */
function checkRedirects(template: string, holes: readonly (readonly string[])[]): void {
  const filled = template
    .split(HOLE)
    .map((piece, index) => piece + (holes[index]?.join(" ").replace(/[<>]/g, "_") ?? ""));
  if (/[<>][&|]?\s*\/dev\/(tcp|udp)\//.test(filled.join("").replace(/["']/g, "")))
    throw new TypeError("Bun.$ redirects to files only, and not to /dev/tcp or /dev/udp.");
}

/**
 * Writes a template of Bun's shell for bash. Each hole becomes references to the variables that `names` has for it.
 * A mistake about the quotes around one would garble its value, but could not run it.
 * `syntax` is the template without its comments and quoted text, but with every hole.
 */
export function translate(template: string, names: readonly (readonly string[])[]): { text: string; syntax: string } {
  /** The closing character of each quote, comment or parenthesis that is open. */
  const open: string[] = [];
  let text = "";
  let syntax = "";
  let hole = 0;
  for (let at = 0; at < template.length;) {
    const inside = open.at(-1);
    const isLiteral = inside === "'" || inside === "\n";
    const token = isLiteral ? template[at]! : tokenAt(template, at);
    const startsWord = /[\s;&|(]/.test(template[at - 1] ?? " ");
    at += token.length;

    if (token === HOLE) {
      const references = names[hole++]!.map((name) => reference(name, "+"));
      text += inside === "'" ? `'${references.join("' '")}'` : references.join(" ");
    } else if (isLiteral) text += token;
    // Bun neither splits nor globs a variable's value, and has no $'…'.
    else if (/^\$\w/.test(token)) text += reference(token.slice(1), ":+");
    else text += token === "$" && [HOLE, "'"].includes(template[at]!) ? "\\$" : token;

    if (token === inside) open.pop();
    else if (token === "$(" || (token === "(" && !isLiteral && inside !== '"')) open.push(")");
    else if (!isLiteral && inside !== '"') {
      if (token === "'" || token === '"') open.push(token);
      else if (token === "#" && startsWord) open.push("\n");
    }

    const isQuoted = isLiteral || inside === '"';
    const isSyntax = isQuoted ? /^\$./.test(token) || (token === inside && token === "\n") : !/^["'\\]/.test(token);
    if (isSyntax || token === HOLE) syntax += token;
  }
  return { text, syntax };
}

function tokenAt(template: string, at: number): string {
  const token = /\\[^]|\$[([]|\$[A-Za-z_]\w*|[^]/y;
  token.lastIndex = at;
  return token.exec(template)![0];
}

/** Refers to a variable as one word, inside double quotes or outside. With `:+`, an empty variable gives no word. */
function reference(name: string, operator: "+" | ":+"): string {
  return `\${${name}${operator}"$${name}"}`;
}
