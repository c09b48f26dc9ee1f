// Rewrites the imports and exports of a parsed module in place. It refuses a module for which that would not be exact,
// such as one that assigns to an export later.
import type {
  AnyNode,
  ExportDefaultDeclaration,
  ExportNamedDeclaration,
  Identifier,
  ImportDeclaration,
  Literal,
  Program,
} from "acorn";
import { mayBind, namesDeclaredBy, namesLocalTo, namesWrittenBy } from "./bindings.ts";

/** Says that a module has syntax that only Babel transforms exactly. */
export class NeedsBabel extends Error {}

export interface ModuleOptions {
  readonly isTypeScript: boolean;
  /** Whether the module is imported, rather than required. */
  readonly isAsync: boolean;
  /** Matches the paths that are imported as text. */
  readonly textFile: RegExp;
}

interface ParsedModule extends ModuleOptions {
  readonly code: string;
  readonly program: Program;
  /** The offsets at which a semicolon is left out. */
  readonly semicolons: readonly number[];
}

interface ImportedName {
  readonly statement: ImportDeclaration;
  /** The name of the export, or undefined for the whole module. */
  readonly name: string | undefined;
  readonly line: number;
  /** The expression that reads it, each time anew, since a module in a cycle fills in its exports later. */
  readonly read: string;
  /** A name that is only exported again may be a type. */
  use?: "export" | "value";
}

const IMPORT_META = new Map([
  ["dirname", "__dirname"],
  ["filename", "__filename"],
  ["url", 'require("node:url").pathToFileURL(__filename).href'],
]);

/** The parameters of the function in which jiti runs a module. */
const LOADER_NAMES = ["exports", "require", "module", "__filename", "__dirname", "jitiImport", "jitiESMResolve"];

export function toCommonJs(module: ParsedModule): string {
  return new Rewriter(module).rewrite();
}

class Rewriter {
  readonly #module: ParsedModule;
  readonly #edits: [start: number, end: number, text: string][] = [];
  readonly #imported = new Map<string, ImportedName>();
  /** How often each name is declared or assigned to, in any scope. */
  readonly #writes = new Map<string, number>();
  /** The statement that declares each top-level name. */
  readonly #declarations = new Map<string, AnyNode>();
  /** The local name of each export, or undefined for a default export that is an expression. */
  readonly #exported = new Map<string, string | undefined>();
  /** The variable that holds the module of each import statement. */
  readonly #variables = new Map<ImportDeclaration, string>();
  /** The local names of the scopes around the node that is being visited. */
  readonly #locals: string[] = [];

  constructor(module: ParsedModule) {
    this.#module = module;
  }

  rewrite(): string {
    const { code, program, semicolons } = this.#module;
    // A call of an imported function comes to start with a parenthesis, which would continue the line before it.
    for (const offset of semicolons) this.#edits.push([offset, offset, ";"]);
    let isPastImports = false;
    for (const node of program.body) {
      if (node.type !== "ImportDeclaration") {
        isPastImports ||= node.type !== "EmptyStatement";
        this.#statement(node);
      } else if (isPastImports) throw new NeedsBabel();
      else this.#import(node);
    }
    if (LOADER_NAMES.some((name) => this.#writes.has(name) || this.#imported.has(name))) throw new NeedsBabel();
    for (const [statement, variable] of this.#variables) this.#load(statement, variable);

    let [output, offset] = [`"use strict";${this.#exports()}${this.#namedImports()}`, 0];
    for (const [start, end, text] of this.#edits.toSorted((a, b) => a[0] - b[0] || a[1] - b[1])) {
      output += code.slice(offset, start) + text;
      offset = end;
    }
    return output + code.slice(offset);
  }

  /** Replaces a range with one line of text, and keeps the line breaks that it had. */
  #replace(start: number, end: number, text: string): void {
    this.#edits.push([start, end, text + this.#module.code.slice(start, end).replace(/[^\r\n]+/g, "")]);
  }

  #import(statement: ImportDeclaration): void {
    const { code, textFile } = this.#module;
    const from = String(statement.source.value);
    if (textFile.test(from)) throw new NeedsBabel();
    const [first] = statement.specifiers;
    const variable = first?.type === "ImportNamespaceSpecifier" ? first.local.name : this.#variableFor(from);
    this.#variables.set(statement, variable);
    for (const specifier of statement.specifiers) {
      const named = specifier.type === "ImportSpecifier" ? nameOf(specifier.imported) : "default";
      const name = specifier.type === "ImportNamespaceSpecifier" ? undefined : named;
      const line = code.slice(0, specifier.start).split(/\r\n?|\n/).length;
      this.#imported.set(specifier.local.name, {
        statement,
        name,
        line,
        read: name ? `${variable}.${name}` : variable,
      });
    }
  }

  /** Replaces an import statement. In TypeScript, one whose names are all types or unused loads nothing. */
  #load({ source, specifiers, start, end }: ImportDeclaration, variable: string): void {
    const { code, isAsync, isTypeScript } = this.#module;
    const hasNames = specifiers.length > 0 || code.slice(start, source.start).includes("{");
    const isDropped = isTypeScript && hasNames && !specifiers.some(({ local }) => this.#imported.get(local.name)!.use);
    const load = `var ${variable} = ${isAsync ? "await jitiImport" : "require"}(${source.raw});`;
    this.#replace(start, end, isDropped ? "" : load);
  }

  /** Returns an unused name that tells of the module, since V8 shows it in messages such as "… is not a function". */
  #variableFor(from: string): string {
    const stem = `_${from.replace(/^.*\/|\.\w+$/g, "").replace(/\W+(\w?)/g, (_, next: string) => next.toUpperCase())}`;
    const taken = new Set(this.#variables.values());
    let name = stem;
    for (let n = 2; taken.has(name) || this.#module.code.includes(name); n++) name = stem + n;
    return name;
  }

  #statement(node: AnyNode): void {
    if (node.type === "ExportAllDeclaration") throw new NeedsBabel();
    if (node.type === "ExportNamedDeclaration") return this.#exportNamed(node);
    if (node.type === "ExportDefaultDeclaration") return this.#exportDefault(node);
    this.#declare(node);
  }

  /** Visits a top-level statement, and returns the names that it declares. */
  #declare(node: AnyNode): string[] {
    this.#visit(node);
    const names = namesDeclaredBy(node);
    for (const name of names) this.#declarations.set(name, node);
    return names;
  }

  #exportNamed({ declaration, specifiers, source, start, end }: ExportNamedDeclaration): void {
    if (source || (!declaration && specifiers.length === 0)) throw new NeedsBabel();
    this.#replace(start, declaration?.start ?? end, ";");
    for (const name of declaration ? this.#declare(declaration) : []) this.#exported.set(name, name);
    for (const { exported, local } of specifiers) this.#exported.set(nameOf(exported), nameOf(local));
  }

  #exportDefault(node: ExportDefaultDeclaration): void {
    const declaration = node.declaration as AnyNode;
    const isDeclaration = declaration.type.endsWith("Declaration");
    // A function or class without a name gets one from Babel.
    if (/Function|Class/.test(declaration.type) && !("id" in declaration && declaration.id)) throw new NeedsBabel();
    // A name that is declared nowhere was a type's.
    const name = declaration.type === "Identifier" ? declaration.name : undefined;
    if (name && !this.#declarations.has(name) && !this.#imported.has(name)) throw new NeedsBabel();
    const keywords = /^export\s+default/.exec(this.#module.code.slice(node.start, declaration.start));
    if (!keywords) throw new NeedsBabel();
    this.#replace(node.start, node.start + keywords[0].length, isDeclaration ? ";" : "exports.default =");
    if (!isDeclaration) this.#visit(declaration, node);
    this.#exported.set("default", isDeclaration ? this.#declare(declaration)[0] : undefined);
  }

  /** Sets each export after its declaration. Returns the code that creates them all first, in the order of their names. */
  #exports(): string {
    if (this.#exported.size === 0) return "";
    if (this.#exported.has("__esModule")) throw new NeedsBabel();
    let code = 'Object.defineProperty(exports, "__esModule", { value: true });';
    for (const name of [...this.#exported.keys()].toSorted()) {
      const local = this.#exported.get(name);
      const node = local === undefined ? undefined : this.#onlyDeclarationOf(local);
      const isHoisted = node?.type === "FunctionDeclaration";
      code += `exports.${name} = ${isHoisted ? local : "void 0"};`;
      if (node && !isHoisted) this.#edits.push([node.end, node.end, `exports.${name} = ${local};`]);
    }
    return code;
  }

  /** Returns the statement that gives a name the only value that it ever has. */
  #onlyDeclarationOf(name: string): AnyNode {
    const node = this.#declarations.get(name);
    const variables = node?.type === "VariableDeclaration" ? node : undefined;
    if (!node || (variables && variables.declarations.length > 1)) throw new NeedsBabel();
    if (variables?.kind !== "const" && this.#writes.get(name) !== 1) throw new NeedsBabel();
    return node;
  }

  /** Returns the code that leaves the list for checkImports(). */
  #namedImports(): string {
    const listed = [...this.#imported.values()]
      .filter(({ name, use }) => name && use === "value")
      .map(({ statement, name, line, read }) => `[${statement.source.raw},"${name}",${line},() => ${read}]`);
    return listed.length > 0 ? `module.namedImports = [${listed.join()}];` : "";
  }

  #visit(node: AnyNode, parent?: AnyNode): void {
    if (node.type === "Identifier") return this.#reference(node, parent);
    if (node.type === "MetaProperty") throw new NeedsBabel();
    if (node.type === "MemberExpression" && node.object.type === "MetaProperty" && node.object.meta.name === "import") {
      const text = !node.computed && node.property.type === "Identifier" && IMPORT_META.get(node.property.name);
      if (text) return this.#replace(node.start, node.end, text);
    }
    if (node.type === "ImportExpression") {
      if (node.source.type !== "Literal") throw new NeedsBabel();
      return this.#replace(node.start, node.end, `Promise.resolve().then(() => jitiImport(${node.source.raw}))`);
    }
    if (!mayBind(node)) return this.#visitChildren(node);
    const depth = this.#locals.length;
    // A function's own name belongs to the scope around it, and so is noted before its parameters are in scope.
    if ("params" in node && node.id) this.#noteWrite(node.id.name);
    this.#locals.push(...namesLocalTo(node));
    for (const name of namesWrittenBy(node)) this.#noteWrite(name);
    this.#visitChildren(node);
    this.#locals.length = depth;
  }

  #noteWrite(name: string): void {
    if (this.#imported.has(name) && !this.#locals.includes(name)) throw new NeedsBabel();
    this.#writes.set(name, (this.#writes.get(name) ?? 0) + 1);
  }

  #visitChildren(node: AnyNode): void {
    const isComputed = "computed" in node && node.computed;
    for (const key in node) {
      const child = node[key as keyof AnyNode] as unknown;
      if (typeof child !== "object" || key === "label") continue;
      if (!isComputed && (key === "key" || key === "property")) continue;
      if (Array.isArray(child)) {
        for (const item of child) if (item) this.#visit(item as AnyNode, node);
      } else if (child && "type" in child) this.#visit(child as AnyNode, node);
    }
  }

  #reference(node: Identifier, parent: AnyNode | undefined): void {
    const imported = this.#imported.get(node.name);
    if (!imported || this.#locals.includes(node.name)) return;
    if (imported.use !== "value") imported.use = parent?.type === "ExportDefaultDeclaration" ? "export" : "value";
    let text = imported.read;
    if (parent?.type === "Property" && parent.shorthand) text = `${node.name}: ${text}`;
    // An imported function gets no `this`.
    const callee = parent?.type === "CallExpression" ? parent.callee : parent && "tag" in parent && parent.tag;
    this.#replace(node.start, node.end, callee === node ? `(0, ${text})` : text);
  }
}

function nameOf(node: Identifier | Literal): string {
  if (node.type !== "Identifier") throw new NeedsBabel();
  return node.name;
}
