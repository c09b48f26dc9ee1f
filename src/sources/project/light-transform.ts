// Turns an ordinary module into the CommonJS that jiti's Babel would make of it, in a small part of the time. Sucrase
// removes the types, and acorn checks and parses the rest. Every line keeps its number.
// The build makes a file of its own from this one, which is loaded only when a module is not in the cache.
import { parse, tokTypes, type Program, type Token } from "acorn";
import { transform } from "sucrase";
import { NeedsBabel, toCommonJs, type ModuleOptions } from "./commonjs.ts";

/** What bunSyntax() rewrites or reports, a hashbang, and an empty import, which looks like one that had only types. */
const FOR_BABEL = /\bBun\b|["'`]bun[:"'`]|^#!|\bimport\s*\{\s*[}/]/;
/** In `a + b as number * c`, the cast groups the operands as parentheses would. */
const CAST_BEFORE_OPERATOR = /\b(as|satisfies)\s+[\w.]+\s*(\*\*?|[-+%]|\/(?![/*]))[\s\w(]/g;
/** Without its cast, `() => <T>{}` has a block for a body, and `return <\nT>a` returns nothing. */
const LEADING_CAST = /(^|=>|[;{}]|\*\/|\b(return|throw|yield|default))[ \t]*</gm;
/** The words of TypeScript that can stand for code, which sucrase drops or compiles in another way than Babel. */
const GENERATES_CODE = /\b(enum|namespace|module|declare|abstract|accessor)\b/g;
const COMMONJS_FORM = /\bimport\s+[\w$]+\s*=|\bexport\s*=/;
const PARAMETER_PROPERTY = /\bconstructor\b[^]*[(,/]\s*(\/\/.*\s*)*(public|protected|private|readonly|override)\b/;

/** The tokens that can start a statement or a member, and can also continue an expression. */
const CONTINUING = new Set(
  (["parenL", "bracketL", "backQuote", "plusMin", "slash", "star"] as const).map((name) => tokTypes[name]),
);

/** Returns undefined for a module that is left to Babel. That includes every faulty one, so Babel words the errors. */
export function lightTransform(source: string, options: ModuleOptions): string | undefined {
  if (FOR_BABEL.test(source)) return undefined;
  try {
    const code = options.isTypeScript ? withoutTypes(source) : source;
    const semicolons: number[] = [];
    return toCommonJs({ code, program: parseModule(code, semicolons), semicolons, ...options });
  } catch {
    return undefined;
  }
}

function withoutTypes(source: string): string {
  if (COMMONJS_FORM.test(source) || PARAMETER_PROPERTY.test(source)) throw new NeedsBabel();
  const { code } = transform(source, {
    transforms: ["typescript"],
    disableESTransforms: true,
    keepUnusedImports: true,
  });
  // A match that is still there was only a name, or a part of a string or a comment.
  for (const form of [CAST_BEFORE_OPERATOR, LEADING_CAST, GENERATES_CODE])
    if (source.match(form)?.length !== code.match(form)?.length) throw new NeedsBabel();
  return code;
}

/** Adds to `semicolons` the offset of each one that is left out. */
function parseModule(code: string, semicolons: number[]): Program {
  let previous: Token | undefined;
  return parse(code, {
    // Later versions have `using` and import attributes, which need Babel.
    ecmaVersion: 2024,
    sourceType: "module",
    onInsertedSemicolon: (offset) => semicolons.push(offset),
    onToken(token) {
      // A type that was removed between two lines may have been all that kept two statements apart.
      if (previous && CONTINUING.has(token.type) && !expectsOperand(previous))
        if (/[\r\n]/.test(code.slice(previous.end, token.start))) throw new NeedsBabel();
      previous = token;
    },
  });
}

function expectsOperand({ type }: Token): boolean {
  return "beforeExpr" in type && type.beforeExpr === true;
}
