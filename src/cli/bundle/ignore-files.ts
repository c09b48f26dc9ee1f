import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import ignore, { type Ignore } from "ignore";
import { ancestry, basesOf } from "../../sources/plugin/folders.ts";
import { readTextFile } from "../../sources/text-file.ts";
import { isInside, pathIn } from "./paths.ts";

type Verdict = "ignored" | "wanted" | undefined;

/** Of no use to a server. A "!" in .mcpbignore brings one back. */
const CLUTTER = ignore().add([
  ".DS_Store",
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

/** What the .gitignore files, and after them the .mcpbignore, say about the files under a folder. */
export class IgnoreFiles {
  readonly #root: string;
  readonly #usesGit: boolean;
  readonly #above: readonly string[];
  readonly #rules = new Map<string, Ignore>();

  constructor(root: string, { usesGit }: { usesGit: boolean }) {
    [this.#root, this.#usesGit] = [root, usesGit];
    this.#above = basesOf(root).slice(0, -1).toReversed();
  }

  /** Only .mcpbignore can want a file. */
  judge(file: string, isFolder: boolean): Verdict {
    const own = this.#ask(this.#root, ".mcpbignore", file, isFolder);
    if (own) return own;
    if (CLUTTER.ignores(pathIn(this.#root, file) + (isFolder ? "/" : ""))) return "ignored";
    const folder = dirname(file);
    const bases = this.#usesGit
      ? [...ancestry(folder).filter((base) => isInside(this.#root, base)), ...this.#above]
      : [];
    const nearest = bases
      // A folder that is packed although a file ignores it is out of that file's reach.
      .filter((base) => base === folder || this.#ask(base, ".gitignore", folder, true) !== "ignored")
      .map((base) => this.#ask(base, ".gitignore", file, isFolder))
      .find(Boolean);
    return nearest === "ignored" ? nearest : undefined;
  }

  #ask(base: string, name: string, file: string, isFolder: boolean): Verdict {
    const path = join(base, name);
    if (!this.#rules.has(path)) this.#rules.set(path, ignore().add(existsSync(path) ? readTextFile(path) : ""));
    const { ignored, unignored } = this.#rules.get(path)!.test(pathIn(base, file) + (isFolder ? "/" : ""));
    return ignored ? "ignored" : unignored ? "wanted" : undefined;
  }
}
