// Files in the store, where every replica finds them. A file is one row, and its bytes are rows of their own.
import { sleep } from "../../core/async.ts";
import { ToolError } from "../../core/errors.ts";
import { expiryAfter } from "../../core/limits.ts";
import type { ReadableFile } from "../../runtime/deps.ts";
import type { Query } from "../../store/database.ts";
import { IS_LIVE_FILE } from "../../store/migrations.ts";
import { PART_BYTES, toStream } from "./bytes.ts";
import { FileTooLarge, isOwnLimitTighter, MIN_CHARGE_BYTES, NoRoom, roomLeft } from "./room.ts";
import type { FileLimits, Usage } from "./room.ts";

/** Room is reserved this far ahead of the bytes, so that the usage is not added up for each part. */
const RESERVE_AHEAD_BYTES = 8 * 1024 * 1024;
/** A file whose writer has died gives up its room after this long. */
const WRITER_LEASE_MS = 3_600_000;
const RELEASED_MS = 600_000;

/** What is known of a file before it is written. */
export interface NewFile {
  readonly id: string;
  /** The key of the person who may read it, and whose limit it counts against. */
  readonly owner: string;
  readonly name: string;
  readonly mimeType: string;
  /** The id of a task. The file is kept at least as long as that task is. */
  readonly task?: string | undefined;
}

export interface SavedFile extends NewFile {
  readonly size: number;
}

/** Converts parts to the text that is stored, and back. Node has a far quicker way to do that than other hosts. */
export interface Base64 {
  encode(bytes: Uint8Array): string;
  decode(text: string): Uint8Array;
}

export class StoredFiles {
  readonly #query: Query;
  readonly #limits: FileLimits;
  readonly #base64: Base64;

  constructor(query: Query, limits: FileLimits, base64: Base64) {
    this.#query = query;
    this.#limits = limits;
    this.#base64 = base64;
  }

  /** Writes a file. Nobody can read it until it is whole, and nothing is left of it if this throws. */
  async write(file: NewFile, parts: AsyncIterable<Uint8Array>, maxBytes: number): Promise<SavedFile> {
    const { id, owner, name, mimeType, task = null } = file;
    const insert = `INSERT INTO toolwright_files (app, id, owner, state, name, mime_type, size, expires_at)
      VALUES (:app, ?, ?, 'writing', ?, ?, 0, ?)`;
    await this.#query(insert, id, owner, name, mimeType, expiryAfter(WRITER_LEASE_MS));
    try {
      const size = await this.#writeParts(file, parts, maxBytes);
      const finish = "UPDATE toolwright_files SET state = 'ready', size = ?, task = ?, expires_at = ? WHERE id = ?";
      const rows = await this.#query(`${finish} RETURNING id`, size, task, expiryAfter(this.#limits.fileTtl), id);
      if (rows.length === 0) throw new ToolError(`The file ${name} took too long to write.`);
      return { ...file, size };
    } catch (error) {
      // If the store is what failed, the row goes when its lease ends.
      await this.delete(id).catch(() => {});
      throw error;
    }
  }

  /** Returns a whole file that has not expired. */
  get(id: string): Promise<SavedFile | undefined> {
    return this.#find("id", id);
  }

  /** Returns the upload that a call waits for under the id `slot`. */
  inSlot(slot: string): Promise<SavedFile | undefined> {
    return this.#find("slot", slot);
  }

  /** Makes a file the upload that a call waits for. Returns false if another file was first. */
  async fillSlot(id: string, slot: string): Promise<boolean> {
    await this.#query(
      `DELETE FROM toolwright_files WHERE app = :app AND slot = ? AND NOT ${IS_LIVE_FILE}`,
      slot,
      Date.now(),
    );
    try {
      await this.#query("UPDATE toolwright_files SET slot = ? WHERE id = ?", slot, id);
      return true;
    } catch (error) {
      // The slots have a unique index.
      const first = await this.inSlot(slot);
      if (first) return first.id === id;
      throw error;
    }
  }

  open(file: SavedFile): ReadableFile {
    const { name, mimeType, size } = file;
    return { name, mimeType, size, stream: () => toStream(this.read(file)) };
  }

  /** Yields a file's bytes from `start` up to `end`. It throws if the file is deleted meanwhile. */
  async *read({ id, name, size }: SavedFile, start = 0, end: number = size): AsyncGenerator<Uint8Array> {
    const sql = "SELECT body FROM toolwright_file_parts WHERE file = ? AND part = ?";
    for (let part = Math.floor(start / PART_BYTES); part * PART_BYTES < end; part++) {
      const [row] = await this.#query<{ body: string }>(sql, id, part);
      if (!row) throw new ToolError(`The file ${name} is no longer there.`, { reason: "expired" });
      const offset = part * PART_BYTES;
      yield this.#base64.decode(row.body).subarray(Math.max(0, start - offset), end - offset);
      await letOthersRun(part);
    }
  }

  /** Notes that a file has served its purpose. It stays until it expires, unless its room is needed. */
  async markUsed(id: string): Promise<void> {
    await this.#query("UPDATE toolwright_files SET state = 'used' WHERE id = ? AND state = 'ready'", id);
  }

  async keepFor(id: string, milliseconds: number): Promise<void> {
    await this.#query("UPDATE toolwright_files SET expires_at = ? WHERE id = ?", expiryAfter(milliseconds), id);
  }

  /** Ends an upload whose call is over. It stays a little longer, in case an identical call is still reading it. */
  async release(id: string): Promise<void> {
    const sql = "UPDATE toolwright_files SET state = 'used', slot = NULL, task = NULL, expires_at = ? WHERE id = ?";
    await this.#query(sql, expiryAfter(RELEASED_MS), id);
  }

  async delete(id: string): Promise<void> {
    await this.#query("DELETE FROM toolwright_files WHERE id = ?", id);
  }

  async #find(column: "id" | "slot", value: string): Promise<SavedFile | undefined> {
    const sql = `SELECT id, owner, name, mime_type AS "mimeType", size FROM toolwright_files
      WHERE app = :app AND ${column} = ? AND state <> 'writing' AND ${IS_LIVE_FILE}`;
    return (await this.#query<SavedFile>(sql, value, Date.now()))[0];
  }

  async #writeParts(file: NewFile, parts: AsyncIterable<Uint8Array>, maxBytes: number): Promise<number> {
    // The body is base64, since that is the one form of bytes that SQLite, PostgreSQL and D1 all take quickly.
    const insert = "INSERT INTO toolwright_file_parts (file, part, body) VALUES (?, ?, ?)";
    let size = 0;
    let reserved = 0;
    for await (const bytes of parts) {
      const part = size / PART_BYTES;
      size += bytes.length;
      if (size > maxBytes) throw new FileTooLarge(file.name, maxBytes);
      const ahead = bytes.length < PART_BYTES ? 0 : Math.min(size, RESERVE_AHEAD_BYTES);
      if (size > reserved) reserved = await this.#reserve(file, size, Math.min(size + ahead, maxBytes));
      await this.#query(insert, file.id, part, this.#base64.encode(bytes));
      await letOthersRun(part);
    }
    if (size === 0) await this.#reserve(file, 0, 0);
    return size;
  }

  /**
   * Reserves room for `needed` bytes, and up to `wanted` if there is that much. Returns what it got. The claim is written
   * before the others are read, so of two writers that race, at least one sees the other.
   */
  async #reserve(file: NewFile, needed: number, wanted: number): Promise<number> {
    const claim = "UPDATE toolwright_files SET size = ?, expires_at = ? WHERE id = ?";
    await this.#query(claim, wanted, expiryAfter(WRITER_LEASE_MS), file.id);
    for (;;) {
      const usage = await this.#usageBeside(file);
      const room = roomLeft(this.#limits, usage);
      if (room >= Math.max(needed, MIN_CHARGE_BYTES)) return Math.min(wanted, room);
      const owner = isOwnLimitTighter(this.#limits, usage) ? file.owner : undefined;
      if (await this.#evictUsed(owner)) continue;
      throw new NoRoom(file.name, this.#limits, usage, "Room is freed as earlier files are downloaded or expire.");
    }
  }

  async #usageBeside({ id, owner }: NewFile): Promise<Usage> {
    const charge = `CASE WHEN size > ${MIN_CHARGE_BYTES} THEN size ELSE ${MIN_CHARGE_BYTES} END`;
    const sql = `SELECT COALESCE(SUM(CASE WHEN owner = ? THEN ${charge} END), 0) AS own, COALESCE(SUM(${charge}), 0) AS "all"
      FROM toolwright_files WHERE app = :app AND id <> ? AND ${IS_LIVE_FILE}`;
    return (await this.#query<Usage>(sql, owner, id, Date.now()))[0]!;
  }

  /** Deletes the oldest used file of `owner`, or of anyone. Returns false if there is none. */
  async #evictUsed(owner: string | undefined): Promise<boolean> {
    const ofOwner = owner === undefined ? "" : "AND owner = ?";
    const sql = `SELECT id FROM toolwright_files WHERE app = :app AND state = 'used' ${ofOwner} ORDER BY expires_at LIMIT 1`;
    const [oldest] = await this.#query<{ id: string }>(sql, ...(owner === undefined ? [] : [owner]));
    if (oldest) await this.delete(oldest.id);
    return oldest !== undefined;
  }
}

/** SQLite answers without a turn of the event loop, so a large file would otherwise hold up every other request. */
async function letOthersRun(part: number): Promise<void> {
  if (part % 4 === 3) await sleep(0);
}
