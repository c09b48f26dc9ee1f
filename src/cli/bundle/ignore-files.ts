import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import ignore, { type Ignore } from "ignore";
import { ancestry, isInside, pathIn } from "../../sources/paths.ts";
import { basesOf } from "../../sources/plugin/folders.ts";
import { readTextFile } from "../../sources/text-file.ts";
import { globalIgnoreFile } from "../packages/git.ts";

type IgnoreDecision = "ignored" | "wanted" | undefined;

/** A server has no use for these files. A "!" line in .mcpbignore packs one all the same. */
const UNNEEDED_FILES = ignore().add([
  ".DS_Store",
  // An editor's backup may be a copy of a file that is never packed.
  "*~",
  "*.sw[op]",
  "*.bak",
  "*.orig",
  "[#]*#",
  ".github/",
  ".idea/",
  ".gitignore",
  ".mcpbignore",
  "/coverage/",
  "/package-lock.json",
  "/pnpm-lock.yaml",
  "/yarn.lock",
  "/bun.lock*",
  "/vendor/toolwright-*.tgz",
]);

/** Applies git's ignore files and .mcpbignore to the files under a folder. Where they disagree, .mcpbignore wins. */
export class IgnoreFiles {
  readonly #root: string;
  readonly #above: readonly string[];
  readonly #globalFile: string;
  readonly #rules = new Map<string, Ignore>();

  constructor(root: string) {
    this.#root = root;
    this.#above = basesOf(root).slice(0, -1).toReversed();
    this.#globalFile = globalIgnoreFile(root);
  }

  /** Only a "!" line in .mcpbignore gives the verdict "wanted". */
  decide(file: string, isFolder: boolean): IgnoreDecision {
    const own = this.#ask(this.#root, ".mcpbignore", file, isFolder);
    if (own) return own;
    if (UNNEEDED_FILES.ignores(pathIn(this.#root, file) + (isFolder ? "/" : ""))) return "ignored";
    const folder = dirname(file);
    const bases = [...ancestry(folder).filter((base) => isInside(this.#root, base)), ...this.#above];
    const inRepository = [".gitignore", ".git/info/exclude"].flatMap((name) =>
      bases.map((base) => [base, name] as const),
    );
    const verdict = [...inRepository, [this.#root, this.#globalFile] as const]
      // If an ignore file excludes a folder that is packed all the same, its rules do not apply inside that folder.
      .filter(([base, name]) => base === folder || this.#ask(base, name, folder, true) !== "ignored")
      .map(([base, name]) => this.#ask(base, name, file, isFolder))
      .find(Boolean);
    return verdict === "ignored" ? verdict : undefined;
  }

  #ask(base: string, name: string, file: string, isFolder: boolean): IgnoreDecision {
    const path = resolve(base, name);
    if (!this.#rules.has(path))
      this.#rules.set(path, ignore().add(existsSync(path) ? readTextFile(path).split(/\r\n?|\n/) : []));
    const { ignored, unignored } = this.#rules.get(path)!.test(pathIn(base, file) + (isFolder ? "/" : ""));
    return ignored ? "ignored" : unignored ? "wanted" : undefined;
  }
}
