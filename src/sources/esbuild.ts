import { createRequire } from "node:module";
import type * as Esbuild from "esbuild";
import { SetupError } from "../core/errors.ts";
import { displayPath } from "./paths.ts";

/** Loads the esbuild that the project at `root` has installed. `subject` names what needs it, for the error. */
export function loadEsbuild(root: string, subject: string): typeof Esbuild {
  const require = createRequire(import.meta.url);
  let file: string;
  try {
    file = require.resolve("esbuild", { paths: [root, process.cwd()] });
  } catch {
    throw new SetupError(`${subject} needs esbuild. In ${displayPath(root)}, run: npm install --save-dev esbuild`);
  }
  return require(file) as typeof Esbuild;
}
