import { createRequire } from "node:module";
import type * as Esbuild from "esbuild";
import { SetupError } from "../core/errors.ts";
import { displayPath } from "./paths.ts";

/** Loads the esbuild of the project at `root`. Its error says that `subject` needs it, and to run `install`. */
export function loadEsbuild(root: string, subject: string, install: string): typeof Esbuild {
  const require = createRequire(import.meta.url);
  let file: string;
  try {
    file = require.resolve("esbuild", { paths: [root, process.cwd()] });
  } catch {
    const where = root === process.cwd() ? "this folder" : displayPath(root);
    throw new SetupError(`${subject} needs esbuild. In ${where}, run: ${install}`);
  }
  return require(file) as typeof Esbuild;
}
