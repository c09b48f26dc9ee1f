import {
  accessSync,
  chmodSync,
  chownSync,
  constants,
  existsSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { digest } from "../../core/crypto.ts";
import { messageOf, SetupError } from "../../core/errors.ts";
import { getOwn, isRecord } from "../../core/json.ts";
import { writeFileAtomically } from "../../sources/atomic-write.ts";
import { cannotRead, decodeFile } from "../../sources/text-file.ts";
import { userStateFolder } from "../../store/drivers/location.ts";
import { FormatError, type Format, type Path } from "../edit/format.ts";
import { pathExists } from "../files.ts";
import { wouldBeCommitted } from "../packages/git.ts";
import type { ClientSpec } from "./clients.ts";

export const BACKUP = ".toolwright.bak";
const UNTOUCHED = "The file was left as it is.";

/** A client's settings file, of which only the servers are ever changed. */
export class ConfigFile {
  readonly path: string;
  readonly #format: Format;
  /** The members that hold servers by name. Of two entries with one name, that in the earlier section wins. */
  readonly #sections: readonly Path[];
  readonly #bytes: Buffer | undefined;
  #text: string;

  /** Throws for a file that the client cannot parse, or that cannot be edited safely. A missing one counts as empty. */
  constructor(path: string, { format, key, newerSection }: Pick<ClientSpec, "format" | "key" | "newerSection">) {
    this.path = path;
    this.#format = format;
    this.#bytes = readIfThere(path);
    this.#text = this.#bytes ? decodeFile(this.#bytes, path) : "";
    const settings = this.#parse(this.#text);
    if (!isRecord(settings[key] ?? {}))
      throw new SetupError(`${path}: "${key}" has to hold the servers by name. ${UNTOUCHED}`);
    this.#sections = newerSection && isSection(valueAt(settings, newerSection)) ? [newerSection, [key]] : [[key]];
  }

  get servers(): Record<string, unknown> {
    const settings = this.#parse(this.#text);
    const entries = this.#sections.toReversed().flatMap((section) => this.#entriesIn(settings, section));
    return Object.fromEntries(entries);
  }

  /** A BOM or UTF-16 counts as a change to make, since most clients cannot read them. */
  get isChanged(): boolean {
    return !Buffer.from(this.#text).equals(this.#bytes ?? Buffer.alloc(0));
  }

  /** Returns the path at which the entry of this name is, or would be added. */
  pathOf(name: string): Path {
    return this.#pathsOf(name)[0] ?? [...this.#sections[0]!, name];
  }

  /** Sets the fields that `entry` has. Other fields of an entry of that name stay, with their comments. */
  merge(name: string, entry: Record<string, unknown>): void {
    const write = (text: string, path: Path, old: unknown, value: unknown): string => {
      if (isDeepStrictEqual(old, value)) return text;
      if (!isRecord(old) || !isRecord(value)) return this.#format.set(text, path, value);
      return Object.entries(value).reduce(
        (edited, [key, inner]) => write(edited, [...path, key], getOwn(old, key), inner),
        text,
      );
    };
    const path = this.pathOf(name);
    this.#change(path, write(this.#text, path, getOwn(this.servers, name), entry));
  }

  /** Removes the entry from every section, since an entry that it shadows would otherwise take effect. */
  remove(name: string): void {
    for (const path of this.#pathsOf(name)) this.#change(path, this.#format.remove(this.#text, path));
  }

  removeField(name: string, field: Path): void {
    const path = this.pathOf(name);
    this.#change(path, this.#format.remove(this.#text, [...path, ...field]));
  }

  /**
   * Writes the file as UTF-8 with no BOM, which every client reads. With `isPrivate`, other users lose their access to
   * it. Returns the path of the backup, if the file existed.
   */
  save({ isPrivate = false } = {}): string | undefined {
    const backup = this.#bytes && backupPathFor(this.path);
    if (!isDeepStrictEqual(readIfThere(this.path), this.#bytes))
      throw new SetupError(`Another program has just changed ${this.path}. Run the command again.`);
    try {
      const target = followLinks(this.path);
      if (backup) {
        // The permission is checked here, because a rename would replace a read-only file too.
        accessSync(target, constants.W_OK);
        writeFileAtomically(backup, this.#bytes);
        if (isPrivate) closeToOthers(target);
        replace(target, this.#text);
      } else writeFileAtomically(target, this.#text);
    } catch (error) {
      const isIntact = isDeepStrictEqual(readIfThere(this.path), this.#bytes);
      const state = isIntact ? UNTOUCHED : `The file as it was: ${backup}`;
      throw new SetupError(`Cannot write ${this.path}: ${messageOf(error)}. ${state}`);
    }
    return backup;
  }

  #entriesIn(settings: unknown, section: Path): [name: string, entry: unknown][] {
    const isInnerSection = (name: string): boolean =>
      this.#sections.some((other) => isDeepStrictEqual(other, [...section, name]));
    return Object.entries(valueAt(settings, section) ?? {}).filter(([name]) => !isInnerSection(name));
  }

  #pathsOf(name: string): Path[] {
    const settings = this.#parse(this.#text);
    return this.#sections
      .filter((section) => this.#entriesIn(settings, section).some(([key]) => key === name))
      .map((section) => [...section, name]);
  }

  /** Takes the new text only if it parses, and differs in nothing but the entry at `path`. */
  #change(path: Path, text: string): void {
    if (!isDeepStrictEqual(omitPath(this.#parse(this.#text), path), omitPath(this.#parse(text), path)))
      throw new SetupError(`"${path.at(-1)}" cannot be changed in ${this.path} without changing more. ${UNTOUCHED}`);
    this.#text = text;
  }

  #parse(text: string): Record<string, unknown> {
    try {
      return this.#format.parse(text);
    } catch (error) {
      if (!(error instanceof FormatError)) throw error;
      const fault = text === this.#text ? `:${error.line}: ${error.message}` : " has a layout that cannot be edited.";
      throw new SetupError(`${this.path}${fault} ${UNTOUCHED}`);
    }
  }
}

function valueAt(settings: unknown, path: Path): unknown {
  return path.reduce((value, key) => getOwn(value, key), settings);
}

/** Returns a copy without the member at `path`. Missing objects along the path count as empty. */
function omitPath(value: unknown, [key = "", ...rest]: Path): object {
  const { [key]: inner, ...others } = (value ?? {}) as Record<string, unknown>;
  return rest.length === 0 ? others : { ...others, [key]: omitPath(inner, rest) };
}

/** Tells a section of servers from a server that has the section's name. Only a server has a `type`. */
function isSection(value: unknown): boolean {
  return isRecord(value) && typeof value["type"] !== "string";
}

/** A backup goes beside its file, unless git would commit it there and so expose the secrets of an ignored file. */
function backupPathFor(file: string): string {
  if (!wouldBeCommitted(file + BACKUP)) return file + BACKUP;
  return join(userStateFolder(), "backups", `${digest(file).slice(0, 12)}-${basename(file)}${BACKUP}`);
}

/** Takes away other users' access. A file of another user is left as it is, since only its owner can change that. */
function closeToOthers(file: string): void {
  const { uid, mode } = statSync(file);
  const me = process.getuid?.();
  if ((me === 0 || me === uid) && (mode & 0o077) !== 0) chmodSync(file, mode & 0o700);
}

function readIfThere(path: string): Buffer | undefined {
  try {
    return readFileSync(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw cannotRead(path, error);
  }
}

/** Replaces a file and keeps its owner, permissions and hard links. If a new file could not have those, it writes in place. */
function replace(file: string, text: string): void {
  const { uid, gid, mode, nlink } = statSync(file);
  const me = process.getuid?.() ?? 0;
  const canOwn = me === 0 || (me === uid && process.getgroups!().includes(gid));
  if (nlink > 1 || !canOwn) return writeFileSync(file, text);
  writeFileAtomically(file, text);
  // Only what differs is set, since some file systems refuse these calls.
  const now = statSync(file);
  if (now.uid !== uid || now.gid !== gid) chownSync(file, uid, gid);
  if (now.mode !== mode) chmodSync(file, mode);
}

/** Resolves a link, also a broken one. People link these files into a repository of their own, and the link has to stay. */
function followLinks(path: string): string {
  if (existsSync(path)) return realpathSync(path);
  return pathExists(path) ? followLinks(resolve(realpathSync(dirname(path)), readlinkSync(path))) : path;
}
