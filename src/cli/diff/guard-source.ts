// A guard such as `hasRole("admin")` is a function whose own text never changes. So `diff` also compares the code that
// makes a guard: the field's value as it is written, and the project's top-level declarations that the value names.
import { resolve } from "node:path";
import { parse, tokenizer, type AnyNode, type Node } from "acorn";
import { isRecord } from "../../core/json.ts";
import type { Catalog } from "../../runtime/catalog/catalog.ts";
import { isInProject } from "../../sources/paths.ts";
import { createJiti, transformWithBabel } from "../../sources/project/jiti.ts";
import { findConfig } from "../../sources/project/layout.ts";
import { SCRIPT } from "../../sources/project/scan.ts";
import { importedFiles } from "../../sources/project/watched-modules.ts";
import { readTextFile } from "../../sources/text-file.ts";

export type GuardField = "allow" | "authenticate";

/** A piece of code as its tokens, so that its layout and comments do not count. */
type Code = readonly string[];

interface Module {
  readonly guards: readonly { readonly field: string; readonly value: Code }[];
  readonly declarations: readonly { readonly names: Code; readonly code: Code }[];
}

const ACORN = { ecmaVersion: "latest", allowAwaitOutsideFunction: true, allowReturnOutsideFunction: true } as const;

/** The code of one project's guards. Create it when the project has loaded, and before another one loads inside it. */
export class GuardSources {
  readonly #root: string | undefined;
  readonly #files: readonly string[];
  /** The files that export no definition, in which a name may be declared for any of the others. */
  readonly #shared: readonly string[];
  readonly #modules = new Map<string, Module>();

  constructor({ root, sources }: Catalog) {
    const origins = new Set(sources.flatMap(({ items }) => items.map(({ origin }) => resolve(origin))));
    const isOwn = (file: string): boolean => origins.has(file) || (root !== undefined && isInProject(root, file));
    this.#root = root;
    this.#files = importedFiles().filter((file) => SCRIPT.test(file) && isOwn(file));
    this.#shared = this.#files.filter((file) => !origins.has(file));
  }

  /** Returns one text for each value of `field` in the config, and in the file of a definition if that is given. */
  of(field: GuardField, origin?: string): string[] {
    const wanted = [origin && resolve(origin), this.#root && findConfig(this.#root)];
    const files = this.#files.filter((file) => wanted.includes(file));
    return files.flatMap((file) =>
      this.#read(file)
        .guards.filter((guard) => guard.field === field)
        .map(({ value }) => this.#withDeclarations(value, file)),
    );
  }

  #withDeclarations(value: Code, file: string): string {
    const declarations = [file, ...this.#shared].flatMap((one) => this.#read(one).declarations);
    const used = new Set([value]);
    for (const code of used) {
      // A default export is compiled to a variable of this name.
      const tokens = new Set(code.map((token) => (token === "default" ? "_default" : token)));
      for (const declaration of declarations)
        if (declaration.names.some((name) => tokens.has(name))) used.add(declaration.code);
    }
    const texts = [...used].map((code) => code.join(" "));
    return texts.toSorted().join("\n");
  }

  #read(file: string): Module {
    if (!this.#modules.has(file)) this.#modules.set(file, readModule(file));
    return this.#modules.get(file)!;
  }
}

function readModule(filename: string): Module {
  // Babel lays all code out alike, so that formatting is no change.
  const jiti = createJiti(filename, { transform: transformWithBabel, fsCache: false }, (id) => import(id));
  const script = jiti.transform({
    filename,
    source: readTextFile(filename),
    ts: /\.[cm]?tsx?$/.test(filename),
    async: true,
  });
  const codeOf = ({ start, end }: Node): Code => {
    const text = script.slice(start, end);
    return Array.from(tokenizer(text, ACORN), (token) => text.slice(token.start, token.end).replaceAll("'", '"'));
  };
  const { body } = parse(script, ACORN);

  const guards: Module["guards"][number][] = [];
  const objects = [...descendants(body)].filter((node) => node.type === "ObjectExpression");
  for (const node of objects.flatMap(({ properties }) => properties)) {
    if (node.type !== "Property" || node.key.type !== "Identifier") continue;
    if (node.key.name === "allow" || node.key.name === "authenticate")
      guards.push({ field: node.key.name, value: codeOf(node.value) });
  }
  const declarations: Module["declarations"][number][] = [];
  for (const node of body.flatMap<AnyNode>((one) => (one.type === "VariableDeclaration" ? one.declarations : one))) {
    if (!("id" in node) || !node.id) continue;
    declarations.push({ names: codeOf(node.id).filter((token) => /^[\p{L}_$]/u.test(token)), code: codeOf(node) });
  }
  return { guards, declarations };
}

function* descendants(value: unknown): Generator<AnyNode> {
  if (!isRecord(value) && !Array.isArray(value)) return;
  if ("type" in value) yield value as unknown as AnyNode;
  for (const child of Object.values(value)) yield* descendants(child);
}
