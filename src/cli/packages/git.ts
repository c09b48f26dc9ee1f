import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { SetupError } from "../../core/errors.ts";

/** A repository, and the branch, tag or commit that is wanted of it. */
export interface Remote {
  readonly url: string;
  readonly ref: string;
}

// A repository's own config could name programs for git to run.
const inert = ["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"];
const elsewhere = { GIT_DIR: undefined, GIT_WORK_TREE: undefined, GIT_INDEX_FILE: undefined };

function git(cwd: string, ...args: string[]): string {
  const env = { ...process.env, ...elsewhere, GIT_ALLOW_PROTOCOL: "file:git:http:https:ssh" };
  const options = { cwd, env, encoding: "utf8", maxBuffer: Infinity } as const;
  const { error, status, stdout, stderr } = spawnSync("git", [...inert, ...args], options);
  if (error) throw new SetupError("Git is needed for this, and could not be started. Is it installed?");
  if (status === 0) return stdout;
  const reason = /^(?:fatal|error): (.*)/m.exec(stderr)?.[1] ?? stderr.trim();
  throw new SetupError(`Git failed: ${withoutCredentials(reason)}`);
}

/** Undefined if `source` is neither a git URL nor a bare repository. */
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

/** Puts the files of one commit in `folder`, and gives its hash. Submodules are left out. */
export function checkOut({ url, ref }: Remote, folder: string): string {
  git(folder, "init", "--quiet");
  git(folder, "fetch", "--quiet", "--depth=1", "--no-recurse-submodules", "--", url, ref);
  git(folder, "-c", "core.autocrlf=false", "checkout", "--quiet", "FETCH_HEAD");
  return git(folder, "rev-parse", "HEAD").trim();
}

/** The files in `folder` that git does not ignore; none if it is in no repository. */
export function unignoredFiles(folder: string): string[] {
  try {
    return git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0").filter(Boolean);
  } catch {
    return [];
  }
}
