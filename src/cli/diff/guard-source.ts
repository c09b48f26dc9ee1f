// A guard such as `hasRole("admin")` is a function whose own text never changes. So `diff` also compares the code that
// makes a guard: the field's value as it is written, and the top-level statements that the value names.
import { dirname, resolve } from "node:path";
import type { Catalog } from "../../runtime/catalog/catalog.ts";
import { findConfig } from "../../sources/project/layout.ts";
import { SCRIPT } from "../../sources/project/scan.ts";
import { importedFiles } from "../../sources/project/watched-modules.ts";
import { readModule, type Code, type Module, type Statement } from "./module-code.ts";

type GuardField = "allow" | "authenticate" | "profile" | "routes" | "use";
/** The form of a statement that is compared. */
type Part = "code" | "outline";

/** The code of one version's guards. Create it when that version has loaded, and no other version's files are imported. */
export class GuardSources {
  readonly #files: readonly string[];
  /** The files that export no definition, in which a name may be declared for any of the others. */
  readonly #shared: readonly string[];
  readonly #config: string | undefined;
  readonly #includedConfigs: readonly string[];
  readonly #modules = new Map<string, Module>();

  constructor({ root, sources }: Catalog) {
    const origins = new Set(sources.flatMap(({ items }) => items.map(({ origin }) => resolve(origin))));
    this.#files = importedFiles().filter((file) => SCRIPT.test(file));
    this.#shared = this.#files.filter((file) => !origins.has(file));
    this.#config = root && findConfig(root);
    this.#includedConfigs = this.#files.filter((file) => file !== this.#config && file === findConfig(dirname(file)));
  }

  /** Returns the texts that make the values of `field` in the server's config. */
  ofServer(field: GuardField): string[] {
    return this.#inFiles(field, [this.#config]);
  }

  /** Returns the texts that make the values of `field` in a definition's file, and in the configs of included projects. */
  ofDefinition(field: GuardField, origin: string): string[] {
    return this.#inFiles(field, [resolve(origin), ...this.#includedConfigs]);
  }

  /** Returns the texts that make one route, which include none of the other routes. */
  ofRoute(route: string): string[] {
    return [...this.ofServer("routes"), ...this.#shared.flatMap((file) => this.#writtenValues(route, file))];
  }

  #inFiles(field: GuardField, wanted: readonly (string | undefined)[]): string[] {
    const files = this.#files.filter((file) => wanted.includes(file));
    return files.flatMap((file) => [...this.#writtenValues(field, file), ...this.#helperUses(field, file)]);
  }

  #writtenValues(key: string, file: string): string[] {
    const properties = this.#read(file).properties.filter((property) => property.key === key);
    return properties.map((property) => {
      const value = property.readValue();
      return `${property.place}: ${toText(value, this.#namedBy(value, file, "code"), "code")}`;
    });
  }

  /** Returns the exports that get `field` from a helper, as in `tool({ ...adminOnly })` or `guarded("admin", { … })`. */
  #helperUses(field: GuardField, file: string): string[] {
    const exported = this.#read(file).statements.filter(({ isExported }) => isExported);
    const texts: string[] = [];
    for (const { names, outline } of exported) {
      const named = this.#namedBy(outline, file, "outline");
      if (named.some(({ code, isDefinition }) => !isDefinition && code.includes(field)))
        texts.push(`${names.join(" ")}: ${toText(outline, named, "outline")}`);
    }
    return texts;
  }

  /** Returns the statements that `start` names, those that they name in turn, and so on. */
  #namedBy(start: Code, file: string, part: Part): Statement[] {
    const statements = [file, ...this.#shared].flatMap((one) => this.#read(one).statements);
    const named = new Set<Statement>();
    const queue = [start];
    for (const code of queue) {
      const tokens = new Set(code);
      for (const statement of statements) {
        if (named.has(statement) || !statement.names.some((name) => tokens.has(name))) continue;
        named.add(statement);
        queue.push(statement[part]);
      }
    }
    return [...named];
  }

  #read(file: string): Module {
    if (!this.#modules.has(file)) this.#modules.set(file, readModule(file));
    return this.#modules.get(file)!;
  }
}

function toText(start: Code, named: readonly Statement[], part: Part): string {
  const texts = new Set(named.map((statement) => [...statement.names, ...statement[part]].join(" ")));
  return [start.join(" "), ...[...texts].toSorted()].join("\n");
}
