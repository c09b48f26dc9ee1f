// Files for a caller on this machine. Each is FOLDER/ID/NAME, and FOLDER/ID.json is the record of it.
import { createReadStream, type Stats } from "node:fs";
import { lstat, mkdir, readdir, readFile, rename, rm, rmdir, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { ToolError } from "../../core/errors.ts";
import { expiryAfter } from "../../core/limits.ts";
import type { ReadableFile } from "../../runtime/deps.ts";
import { makeFolderFor } from "../../store/drivers/location.ts";
import { toStream } from "./bytes.ts";
import { toFileName } from "./names.ts";
import { FileTooLarge, MIN_CHARGE_BYTES, NoRoom, roomLeft, type FileLimits, type Usage } from "./room.ts";
import type { NewFile, SavedFile } from "./stored-files.ts";

/** The name that a file has until it is whole. No saved file's name starts with a dot. */
const PARTIAL = ".partial";

interface FileRecord extends SavedFile {
  readonly expiresAt: number;
  /** The file's time of modification when it was saved. It is missing while the file is being written. */
  readonly modifiedAt?: number;
}

export interface LocalFile extends SavedFile {
  readonly path: string;
  readonly uri: string;
}

export class LocalFiles {
  readonly #folder: string;
  readonly #limits: FileLimits;
  readonly #hasTask: (id: string) => Promise<boolean>;
  /** The records of whole files, which never change. */
  #records = new Map<string, FileRecord>();

  constructor(folder: string, limits: FileLimits, hasTask: (id: string) => Promise<boolean>) {
    this.#folder = folder;
    this.#limits = limits;
    this.#hasTask = hasTask;
  }

  /** Writes a file, and first removes those that have expired. Nothing is left of it if this throws. */
  async write(file: NewFile, parts: AsyncIterable<Uint8Array>): Promise<LocalFile> {
    const { fileBytes, fileTtl } = this.#limits;
    const folder = join(this.#folder, file.id);
    makeFolderFor(this.#folder);
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    const usage = await this.#usageBeside(file);
    const checkSize = (size: number, others: Usage): void => {
      if (size > fileBytes) throw new FileTooLarge(file.name, fileBytes);
      if (Math.max(size, MIN_CHARGE_BYTES) <= roomLeft(this.#limits, others)) return;
      throw new NoRoom(file.name, this.#limits, others, `The user can delete files in ${this.#folder}.`);
    };
    let size = 0;
    async function* counted(): AsyncGenerator<Uint8Array> {
      for await (const part of parts) {
        size += part.length;
        checkSize(size, usage);
        yield part;
      }
    }

    await mkdir(folder);
    try {
      // This record lets a later process remove what is left if this one dies.
      await this.#writeRecord({ ...file, task: undefined, size: 0, expiresAt: expiryAfter(fileTtl) });
      await writeFile(join(folder, PARTIAL), counted());
      const { path, uri } = this.#locate(file);
      await rename(join(folder, PARTIAL), path);
      await this.#writeRecord({
        ...file,
        size,
        expiresAt: expiryAfter(fileTtl),
        modifiedAt: (await stat(path)).mtimeMs,
      });
      // Other calls may have taken room meanwhile.
      checkSize(size, await this.#usageBeside(file));
      return { ...file, size, path, uri };
    } catch (error) {
      await rm(folder, { recursive: true, force: true });
      await rm(`${folder}.json`, { force: true });
      throw error;
    }
  }

  /** Opens a file by its id and URI. Returns undefined if it is gone, or is not one of `owner`. */
  async open(id: string, uri: string, owner: string): Promise<ReadableFile | undefined> {
    const record = await this.#readRecord(id);
    if (record?.owner !== owner || this.#locate(record).uri !== uri) return undefined;
    const { path } = this.#locate(record);
    const found = await lstat(path).catch(() => undefined);
    if (!found?.isFile()) return undefined;
    return { name: record.name, mimeType: record.mimeType, size: found.size, stream: () => streamOf(path, found) };
  }

  #locate({ id, name }: NewFile): { path: string; uri: string } {
    const path = join(this.#folder, id, name);
    return { path, uri: pathToFileURL(path).href };
  }

  /** Adds up the other files, and removes those that have expired or that the user has deleted. */
  async #usageBeside(file: NewFile): Promise<Usage> {
    const names = new Set(await readdir(this.#folder));
    const kept = new Map<string, FileRecord>();
    const usage = { own: 0, all: 0 };
    for (const name of names) {
      const id = /^([\da-f]+)\.json$/.exec(name)?.[1];
      const record = id === undefined || id === file.id ? undefined : await this.#readRecord(id);
      if (!record) continue;
      if (!names.has(record.id) || (await this.#hasExpired(record))) {
        await this.#remove(record);
        continue;
      }
      if (record.modifiedAt !== undefined) kept.set(record.id, record);
      const charge = Math.max(record.size, MIN_CHARGE_BYTES);
      usage.all += charge;
      if (record.owner === file.owner) usage.own += charge;
    }
    this.#records = kept;
    return usage;
  }

  async #hasExpired({ expiresAt, task }: FileRecord): Promise<boolean> {
    return expiresAt <= Date.now() && !(task !== undefined && (await this.#hasTask(task)));
  }

  /** Removes a file. If the user has changed it, or has saved another beside it, those are theirs and stay. */
  async #remove(record: FileRecord): Promise<void> {
    const folder = join(this.#folder, record.id);
    const { path } = this.#locate(record);
    const found = await stat(path).catch(() => undefined);
    try {
      if (found && found.mtimeMs === record.modifiedAt) await rm(path, { force: true });
      await rm(join(folder, PARTIAL), { force: true });
    } catch {
      // Windows keeps a file that a program has open. Its record stays, so that it is tried again.
      return;
    }
    await rmdir(folder).catch(() => {});
    await rm(`${folder}.json`, { force: true });
  }

  #writeRecord(record: FileRecord): Promise<void> {
    return writeFile(join(this.#folder, `${record.id}.json`), JSON.stringify(record));
  }

  /** Returns undefined for a record that another process is writing or has just removed. */
  async #readRecord(id: string): Promise<FileRecord | undefined> {
    const read = async (): Promise<FileRecord> =>
      JSON.parse(await readFile(join(this.#folder, `${id}.json`), "utf8")) as FileRecord;
    const record = this.#records.get(id) ?? (await read().catch(() => undefined));
    // The folder is in a project, where a record could have been planted to point at another path.
    return record?.id === id && record.name === toFileName(String(record.name)) ? record : undefined;
  }
}

/** Streams a file of this machine. The stream fails if the file is not as it was `found`, so that no mix of two versions is read. */
export function streamOf(path: string, found: Stats): ReadableStream<Uint8Array> {
  async function* read(): AsyncGenerator<Uint8Array> {
    if (found.size > 0) yield* createReadStream(path, { end: found.size - 1 });
    const { size, mtimeMs } = await stat(path);
    if (size !== found.size || mtimeMs !== found.mtimeMs)
      throw new ToolError(`${path} has changed while it was in use.`);
  }
  return toStream(read());
}
