import { lineAt } from "./text-file.ts";

const signs: readonly (readonly [sign: RegExp, cause: string])[] = [
  [/^\s*<(!doctype|html)/i, "This is a web page. Use the raw file, or its address."],
  [/^\s*```/, "This is a Markdown code block. Remove its ``` lines."],
  [
    /^ *(-|(- )?"?[\w-]+"?:)? *\u00a0/m,
    "This line has a no-break space, as text from a web page does. Use a plain one.",
  ],
  [/^[ \t{]*[“”][\w-]+[“”] *:/m, "This line has curly quotes, as a word processor writes them. Use straight ones."],
];

/** For YAML or JSON that is faulty: the line and the cause, if that is how it was copied, which an editor may not show. */
export function findMiscopied(text: string): { line: number; cause: string } | undefined {
  for (const [sign, cause] of signs) {
    const at = text.search(sign);
    if (at >= 0) return { line: lineAt(text, at), cause };
  }
  return undefined;
}
