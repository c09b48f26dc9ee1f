import { isRecord, preview } from "../../core/json.ts";
import { isBinary, toBuffer, type Body } from "./body.ts";
import { BunFile } from "./file.ts";

/** A template as bash runs it. No interpolated value is in `text`: it reads them from `input`, into variables. */
export interface Script {
  readonly text: string;
  readonly input: Buffer;
}

// Bun has no such builtins, and bash's own evaluate the name that follows a -v.
const SETUP = "enable -n printf test [; shopt -s globstar 2>/dev/null;";
/** Where bash evaluates a variable's value, in which a subscript can hold a command. Bun's shell has none of these. */
const ARITHMETIC = /\(\(|\$\[|\[\[[^]*\s-(eq|ne|[lg][te]|v)\s/;

export async function toScript(pieces: readonly string[], values: readonly unknown[]): Promise<Script> {
  const words: string[] = [];
  let body: Body | undefined;
  let text = pieces[0]!;

  const refer = (word: string): string => {
    const name = `__value${words.push(word)}`;
    // One word, unsplit and unexpanded, both inside double quotes and outside them.
    return `\${${name}+"$${name}"}`;
  };
  for (const [index, value] of values.entries()) {
    if (isBinary(value) && !(value instanceof BunFile)) {
      if (body || !/<\s*$/.test(text)) throw new TypeError("Bun.$ takes bytes only as input, after <, and only once.");
      [body, text] = [value, `${text.trimEnd()}&3`];
    } else {
      const references = [value].flat(Infinity).map(toWord).map(refer);
      const joined = references.join(" ");
      text = isInSingleQuotes(text)
        ? `${text}'${references.join("' '")}'`
        : text.replace(/(?<!\\)\$$/, () => "\\$") + joined;
    }
    text += pieces[index + 1]!;
  }
  if (ARITHMETIC.test(pieces.join(" ")) && words.some((word) => word.includes("["))) {
    throw new TypeError('Bun.$ cannot take a value with "[" in a command that does arithmetic.');
  }

  const reads = words.map((_, index) => `LC_ALL=C IFS= read -r -d '' __value${index + 1};`).join(" ");
  return {
    text: `${SETUP} ${reads} exec 3<&0 </dev/null\n${text}`,
    input: await toBuffer([...words.map((word) => `${word}\0`), body ?? ""]),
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

/** Whether `text` ends inside single quotes. A wrong answer would garble a value, but could not run it. */
function isInSingleQuotes(text: string): boolean {
  const open: string[] = [];
  for (let index = 0; index < text.length; index++) {
    const [character, before = " ", inside] = [text[index]!, text[index - 1], open.at(-1)];
    if (inside === "'" || inside === "\n") {
      if (character === inside) open.pop();
    } else if (character === "\\") index++;
    else if (character === inside) open.pop();
    else if (character === "`") open.push("`");
    else if (character === "(" && (inside !== '"' || before === "$")) open.push(")");
    else if (inside === '"') continue;
    else if (character === "'" || character === '"') open.push(character);
    else if (character === "#" && /\s/.test(before)) open.push("\n");
  }
  return open.at(-1) === "'";
}
