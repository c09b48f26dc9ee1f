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
import { dirname, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { messageOf, SetupError } from "../../core/errors.ts";
import { isRecord, member } from "../../core/json.ts";
import { cannotRead, decodeText, withoutBom } from "../../sources/text-file.ts";
import { writeWhole } from "../../sources/write-whole.ts";
import { SyntaxFault, type Format, type Path } from "../edit/format.ts";
import { isTaken } from "../scaffold/files.ts";

export const BACKUP = ".toolwright.bak";
const UNTOUCHED = "The file was left as it is.";

/** A client's settings file, of which only the servers under `key` are ever changed. */
export class ConfigFile {
  readonly path: string;
  readonly #format: Format;
  readonly #key: string;
  readonly #bytes: Buffer | undefined;
  readonly #original: string;
  #text: string;

  /** Throws for a file that cannot be edited safely. One that does not exist counts as empty. */
  constructor(path: string, format: Format, key: string) {
    [this.path, this.#format, this.#key] = [path, format, key];
    this.#bytes = readIfThere(path);
    this.#text = this.#original = this.#bytes ? withoutBom(decodeText(this.#bytes, path)) : "";
    if (!isRecord(this.#parse(this.#text)[key] ?? {}))
      throw new SetupError(`${path}: "${key}" has to hold the servers by name. ${UNTOUCHED}`);
  }

  get servers(): Record<string, unknown> {
    return { ...(this.#parse(this.#text)[this.#key] as object) };
  }

  get isChanged(): boolean {
    return this.#text !== this.#original;
  }

  /** Sets the fields that `entry` has. Other fields of an entry of that name stay, with their comments. */
  merge(name: string, entry: Record<string, unknown>): void {
    const write = (text: string, path: Path, old: unknown, value: unknown): string => {
      if (isDeepStrictEqual(old, value)) return text;
      if (!isRecord(old) || !isRecord(value)) return this.#format.set(text, path, value);
      return Object.entries(value).reduce(
        (so, [key, inner]) => write(so, [...path, key], member(old, key), inner),
        text,
      );
    };
    this.#change(name, write(this.#text, [this.#key, name], member(this.servers, name), entry));
  }

  remove(name: string): void {
    this.#change(name, this.#format.remove(this.#text, [this.#key, name]));
  }

  /** Writes UTF-8 with no BOM, which every client reads. Gives the path of the backup, if there was a file. */
  save(): string | undefined {
    const backup = this.#bytes && this.path + BACKUP;
    if (!isDeepStrictEqual(readIfThere(this.path), this.#bytes))
      throw new SetupError(`Another program has just changed ${this.path}. Run the command again.`);
    try {
      const target = followLinks(this.path);
      if (backup) {
        // A rename would replace a read-only file too.
        accessSync(target, constants.W_OK);
        writeWhole(backup, this.#bytes);
        replace(target, this.#text);
      } else writeWhole(target, this.#text);
    } catch (error) {
      const isIntact = isDeepStrictEqual(readIfThere(this.path), this.#bytes);
      const state = isIntact ? UNTOUCHED : `The file as it was: ${backup}`;
      throw new SetupError(`Cannot write ${this.path}: ${messageOf(error)}. ${state}`);
    }
    return backup;
  }

  /** Takes the new text only if it parses, and differs in nothing but that server. */
  #change(name: string, text: string): void {
    const [before, after] = [this.#text, text].map((version) => {
      const { [this.#key]: servers, ...settings } = this.#parse(version);
      const { [name]: _, ...others } = (servers ?? {}) as Record<string, unknown>;
      return { settings, others };
    });
    if (!isDeepStrictEqual(before, after))
      throw new SetupError(`"${name}" cannot be changed in ${this.path} without changing more. ${UNTOUCHED}`);
    this.#text = text;
  }

  #parse(text: string): Record<string, unknown> {
    try {
      return this.#format.parse(text);
    } catch (error) {
      if (!(error instanceof SyntaxFault)) throw error;
      const fault =
        text === this.#original ? `:${error.line}: ${error.message}` : " has a layout that cannot be edited.";
      throw new SetupError(`${this.path}${fault} ${UNTOUCHED}`);
    }
  }
}

function readIfThere(path: string): Buffer | undefined {
  try {
    return readFileSync(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw cannotRead(path, error);
  }
}

/** Keeps the file's owner, permissions and other names. Where a new file could not have those, it writes in place. */
function replace(file: string, text: string): void {
  const { uid, gid, mode, nlink } = statSync(file);
  const me = process.getuid?.() ?? 0;
  const canOwn = me === 0 || (me === uid && process.getgroups!().includes(gid));
  if (nlink > 1 || !canOwn) return writeFileSync(file, text);
  writeWhole(file, text);
  // Only what differs is set, since some file systems refuse these calls.
  const now = statSync(file);
  if (now.uid !== uid || now.gid !== gid) chownSync(file, uid, gid);
  if (now.mode !== mode) chmodSync(file, mode);
}

/** People link these files into a repository of their own, and the link has to stay. */
function followLinks(path: string): string {
  if (existsSync(path)) return realpathSync(path);
  return isTaken(path) ? followLinks(resolve(realpathSync(dirname(path)), readlinkSync(path))) : path;
}
