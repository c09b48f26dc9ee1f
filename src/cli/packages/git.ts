import { spawnSync, type SpawnSyncReturns } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, relative, resolve } from "node:path";
import { SetupError } from "../../core/errors.ts";
import { ancestry, isFolder } from "../../sources/paths.ts";

/** A repository, and the branch, tag or commit to check out. */
export interface Remote {
  readonly url: string;
  readonly ref: string;
}

// These options stop git from running programs that a repository's own config names.
const NO_PROGRAMS = ["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"];
const NO_REPOSITORY_VARIABLES = { GIT_DIR: undefined, GIT_WORK_TREE: undefined, GIT_INDEX_FILE: undefined };

function spawnGit(cwd: string, args: readonly string[]): SpawnSyncReturns<string> {
  const env = { ...process.env, ...NO_REPOSITORY_VARIABLES, GIT_ALLOW_PROTOCOL: "file:git:http:https:ssh" };
  return spawnSync("git", [...NO_PROGRAMS, ...args], { cwd, env, encoding: "utf8", maxBuffer: Infinity });
}

function git(cwd: string, ...args: string[]): string {
  const { error, status, stdout, stderr } = spawnGit(cwd, args);
  if (error) throw new SetupError("Git is needed for this, and could not be started. Is it installed?");
  if (status === 0) return stdout;
  const reason = /^(?:fatal|error): (.*)/m.exec(stderr)?.[1] ?? stderr.trim();
  throw new SetupError(`Git failed: ${withoutCredentials(reason)}`);
}

/** Returns undefined if `source` is neither a git URL nor a bare repository. */
export function toRemote(source: string): Remote | undefined {
  if (existsSync(join(source, "HEAD")) && existsSync(join(source, "objects")))
    return { url: resolve(source), ref: "HEAD" };
  const [, url, ref = "HEAD"] =
    /^(?:git\+)?((?:(?:https?|ssh|git|file):\/\/|\w[\w.-]*@[\w.-]+:)[^#]+)(?:#(.+))?$/.exec(source) ?? [];
  return url === undefined ? undefined : { url, ref };
}

export function withoutCredentials(text: string): string {
  return text.replace(/(https?:\/\/)[^/\s]*@/g, "$1");
}

/** Puts the files of one commit in `folder`, and returns the commit's hash. Submodules are left out. */
export function checkOut({ url, ref }: Remote, folder: string): string {
  git(folder, "init", "--quiet");
  git(folder, "fetch", "--quiet", "--depth=1", "--no-recurse-submodules", "--", url, ref);
  git(folder, "-c", "core.autocrlf=false", "checkout", "--quiet", "FETCH_HEAD");
  return git(folder, "rev-parse", "HEAD").trim();
}

/** Returns the files in `folder` that git does not ignore, or none if the folder is not in a repository. */
export function unignoredFiles(folder: string): string[] {
  try {
    return git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0").filter(Boolean);
  } catch {
    return [];
  }
}

/** Returns the path of the user's global git ignore file, which need not exist. */
export function globalIgnoreFile(folder: string): string {
  const { status, stdout } = spawnGit(folder, ["config", "--path", "core.excludesFile"]);
  if (status === 0 && stdout.trim() !== "") return resolve(folder, stdout.trim());
  return join(process.env["XDG_CONFIG_HOME"] || join(homedir(), ".config"), "git", "ignore");
}

/** Returns whether `file` is in a repository that tracks it or does not ignore it. It need not exist yet. */
export function wouldBeCommitted(file: string): boolean {
  const folder = ancestry(file).find(isFolder)!;
  // The status is 0 for an ignored file, and 128 outside a repository.
  return spawnGit(folder, ["check-ignore", "--quiet", "--", relative(folder, file)]).status === 1;
}
