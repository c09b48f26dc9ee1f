import { existsSync, realpathSync } from "node:fs";
import { basename, join } from "node:path";
import { SetupError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import type { Problem } from "../../core/source.ts";
import { didYouMean } from "../../core/spelling.ts";
import { printable } from "../../core/text.ts";
import { orProblem } from "../../sources/load-error.ts";
import {
  fingerprint,
  installedPackages,
  isId,
  packageFolder,
  verifyPin,
  type Installed,
} from "../../sources/packages/installed.ts";
import { packageOfManifest } from "../../sources/packages/manifest.ts";
import { displayPath, isFolder, pathIn } from "../../sources/paths.ts";
import { agentProjectAt } from "../../sources/project/layout.ts";
import { confirm, hasTerminal } from "../ask/confirm.ts";
import { inTemporaryFolder } from "../files.ts";
import { install, readContents, uninstall, type PackageContents, type PackageOrigin } from "../packages/contents.ts";
import { checkOut, toRemote, withoutCredentials } from "../packages/git.ts";
import { findLeaks } from "../secrets.ts";
import { failOnProblems, plural, print, printJson, printNote, printTable, UsageError, warn } from "../terminal.ts";

interface Flags {
  from?: string;
  yes?: boolean;
  json?: boolean;
}

export async function add(source: string, flags: Flags): Promise<void> {
  const base = projectOf(flags);
  const remote = toRemote(source);
  if (!remote) {
    const root = packageAt(source, " For a git repository, give its whole URL.");
    if (root === base) throw new SetupError("That package is this project, whose tools are served already.");
    return review(base, root, { url: pathIn(base, root) }, flags);
  }
  const url = withoutCredentials(remote.url);
  await inTemporaryFolder((root) => review(base, root, { url, commit: checkOut(remote, root) }, flags));
}

/** Shows the package in `root`, and installs it after a yes. */
async function review(base: string, root: string, origin: PackageOrigin, { yes }: Flags): Promise<void> {
  const contents = readContents(root);
  if (failOnProblems(contents.problems)) return;
  const id = contents.manifest?.id ?? basename(origin.commit ? origin.url.replace(/(\/?\.git)?\/*$/, "") : root);
  if (!isId(id)) throw new SetupError(`"${id}" cannot be a package's id. Give it another in mend-package.json.`);
  const earlier = installedPackages(base).find((other) => packageFolder(base, other.id) === packageFolder(base, id));

  const describe = ({ url, commit }: Record<string, unknown> | PackageOrigin): string =>
    [url, commit].filter(Boolean).join(" at ");
  print(printable(`Package "${id}", from ${describe(origin)}`));
  if (earlier) print(printable(`It replaces the one from ${describe(earlier.record)}`));
  printFiles(contents, earlier);
  for (const { origin: place, message } of leaksIn(".", contents)) warn(`${place}: ${message}`);

  if (!yes) {
    const warning = "Tools are trusted code: these files will run with all your rights.";
    if (!hasTerminal) throw new UsageError(`${warning} Nothing was added. Read them, then add --yes.`);
    if (!(await confirm(`${warning} You can read them now in ${displayPath(root)}`)))
      throw new SetupError("Nothing was added.");
  }
  install(base, earlier?.id ?? id, contents, origin);
  print(printable(`Added "${id}" in ${displayPath(packageFolder(base, id))}`));
}

function printFiles({ files }: PackageContents, earlier: Installed | undefined): void {
  const rows = files.map(({ path, bytes, isTool }) => {
    const approved = getOwn(earlier?.pin, path);
    const change = approved === fingerprint(bytes) ? "" : approved ? "changed" : "new";
    return [path, String(bytes.length), [isTool && "runs on load", earlier?.pin && change].filter(Boolean).join(", ")];
  });
  const kept = new Set(files.map(({ path }) => path));
  const gone = Object.keys(earlier?.pin ?? {}).filter((path) => !kept.has(path));
  printTable([["FILE", "BYTES", "NOTE"], ...rows, ...gone.map((path) => [path, "", "removed"])]);
}

export function list(flags: Flags): void {
  const base = projectOf(flags);
  const problems: Problem[] = [];
  const packages = installedPackages(base).map((installed) => {
    const { id, isEnabled, pin, record } = installed;
    const [isIntact] = orProblem(problems, () => {
      verifyPin(base, installed);
      return [true];
    });
    const state = !isIntact ? "changed" : !isEnabled ? "disabled" : pin ? "pinned" : "enabled";
    const { version, url, commit } = record as Partial<Record<string, string | null>>;
    return { id, version: version ?? undefined, state, source: url ?? undefined, commit: commit ?? undefined };
  });
  failOnProblems(problems);
  if (flags.json) return printJson(packages);
  if (packages.length === 0)
    return printNote("No package is installed. Add one with: toolwright package add PATH|GIT-URL");
  const rows = packages.map(({ id, version = "", state, source = "", commit }) =>
    [id, version, state, commit ? `${source}#${commit}` : source].map(String),
  );
  printTable([["PACKAGE", "VERSION", "STATE", "SOURCE"], ...rows]);
}

export function remove(id: string, flags: Flags): void {
  const base = projectOf(flags);
  const ids = installedPackages(base).map((installed) => installed.id);
  if (!ids.includes(id)) {
    throw new SetupError(`No package "${id}" is installed.${didYouMean(id, ids) || " See: toolwright package list"}`);
  }
  uninstall(base, id);
  print(`Removed "${id}"`);
}

export function check(folder: string): void {
  const root = packageAt(folder);
  const contents = readContents(root);
  if (failOnProblems([...contents.problems, ...leaksIn(root, contents)])) return;
  print(`Found nothing that should not be shared in ${plural(contents.files.length, "file")}.`);
}

function leaksIn(root: string, { files }: PackageContents): Problem[] {
  return files.flatMap(({ path, bytes }) =>
    findLeaks(path, bytes).map(({ line, message }) => ({
      origin: `${displayPath(join(root, path))}:${line}`,
      message,
    })),
  );
}

function projectOf({ from = "." }: Flags): string {
  if (!isFolder(from)) throw new SetupError(`There is no folder ${from}.`);
  return agentProjectAt(realpathSync(from));
}

function packageAt(path: string, hint = ""): string {
  const folder = packageOfManifest(path) ?? path;
  if (isFolder(folder)) return realpathSync(folder);
  const shown = withoutCredentials(path);
  throw new SetupError(
    existsSync(path) ? `${shown} is not a package's folder.` : `There is no folder ${shown}.${hint}`,
  );
}
