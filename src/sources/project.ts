import { isUtf8 } from "node:buffer";
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { AppConfig } from "../core/app.ts";
import { kindOf } from "../core/brand.ts";
import { SetupError } from "../core/errors.ts";
import type { Problem, Source } from "../core/source.ts";
import { displayPath } from "./display-path.ts";
import { findDefinitions, withoutReexports, type Export } from "./exports.ts";
import { findConfig, folders, isProject, projectAround, projectAt } from "./layout.ts";
import { toProblem } from "./load-error.ts";
import { createImporter, type ImportFile } from "./modules.ts";
import { readProfiles } from "./profiles-file.ts";
import { findScripts, importsAny } from "./scan.ts";

/** Loads a project folder: its config, and the files in `tools/`, `prompts/` and `resources/`. */
export async function loadProject(root: string): Promise<Source> {
  const config = findConfig(root);
  if (!isProject(root)) {
    const fix = folders.includes(basename(root)) ? "Name the folder above it." : 'Run "toolwright init" to make one.';
    throw new SetupError(`${root} is not a project: it has no tools/ folder and no toolwright.config.ts. ${fix}`);
  }
  // Many repositories keep scripts in tools/, and only a config says that this one does not.
  const mayRun = (source: string): boolean => config !== undefined || importsAny(source, ["toolwright"]);
  return load(
    root,
    folders.flatMap((folder) => findScripts(join(root, folder))),
    mayRun,
  );
}

/** Loads one file, with the config of the project that it lies in, so that the app's middleware still guards it. */
export async function loadFile(file: string): Promise<Source> {
  const root = projectAround(file);
  const source = await load(root ?? dirname(file), [file], () => true);
  if (source.items.length > 0) return { ...source, root, isPartial: true };
  const [problem] = source.problems;
  if (problem) throw new SetupError(`${problem.origin}: ${problem.message}`);
  throw new SetupError(`${displayPath(file)} exports no tool, prompt or resource. Add: export default tool({ … })`);
}

/** The project that `folder` is or lies in, with its app. No tool is loaded. */
export async function findHome(folder: string): Promise<Pick<Source, "root" | "app">> {
  if (!existsSync(folder)) throw new SetupError(`There is no folder ${folder}.`);
  const root = projectAt(realpathSync(folder));
  return root === undefined ? {} : { root, app: await loadConfig(root, createImporter(root)) };
}

async function load(root: string, files: readonly string[], mayRun: (source: string) => boolean): Promise<Source> {
  const importFile = createImporter(root);
  const app = await loadConfig(root, importFile);
  const found: Export[] = [];
  const problems: Problem[] = [];
  // One at a time, so that a helper which several files share is complete before the second one sees it.
  for (const file of files) {
    try {
      const bytes = readFileSync(file);
      // Without its NULs, UTF-16 reads well enough to tell whether the file was meant for us.
      if (!mayRun(bytes.toString().replaceAll("\0", ""))) continue;
      checkEncoding(bytes);
      found.push(...findDefinitions(await importFile(file), file, bytes.toString()));
    } catch (error) {
      problems.push(toProblem(error, file, root));
    }
  }
  return { name: basename(root), root, app, items: withoutReexports(found), problems, ...(await readProfiles(root)) };
}

/** Unlike a tool file, a config that fails stops everything: tools must not be served without its middleware. */
async function loadConfig(root: string, importFile: ImportFile): Promise<AppConfig | undefined> {
  const file = findConfig(root);
  if (!file) return undefined;
  try {
    checkEncoding(readFileSync(file));
    const app = (await importFile(file))["default"];
    if (kindOf(app) === "app") return app as AppConfig;
    throw new SetupError("Its default export must be an app. Write: export default defineApp({ … })");
  } catch (error) {
    const { origin, message } = toProblem(error, file, root);
    throw new SetupError(`${origin}: ${message}`, { cause: error });
  }
}

function checkEncoding(bytes: Buffer): void {
  if (!isUtf8(bytes) || bytes[1] === 0) throw new SetupError("The file is not UTF-8. Save it with that encoding.");
}
