/** Stands for an interpolated value in a template. */
export const HOLE = "\0";

export interface Translation {
  readonly text: string;
  /** The template without its comments and quoted text, but with every hole. */
  readonly syntax: string;
}

/**
 * Writes a template of Bun's shell for bash. Each hole becomes references to the variables that `names` has for it.
 * A mistake about the quotes around one would garble its value, but could not run it.
 */
export function translate(template: string, names: readonly (readonly string[])[]): Translation {
  /** What ends each quote, comment or parenthesis that is open. */
  const open: string[] = [];
  let [text, syntax, hole] = ["", "", 0];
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

/** One word, both inside double quotes and outside them. With `:+`, an empty variable gives none. */
function reference(name: string, operator: "+" | ":+"): string {
  return `\${${name}${operator}"$${name}"}`;
}
