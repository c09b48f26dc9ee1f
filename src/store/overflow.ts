import { fromUint8Array, toUint8Array } from "js-base64";
import type { Query } from "./database.ts";

/** A text is stored in parts of this size, because D1 refuses a row of more than 2 MB. */
const PART_BYTES = 512 * 1024;

/** The rest of a truncated text, in UTF-8. */
interface OverflowText {
  readonly id: string;
  /** A digest of the key of the only caller who may read it. */
  readonly owner: string;
  /** The person whose share of the limit it counts against. */
  readonly person: string;
  readonly text: Uint8Array;
  readonly expires_at: number;
}

/** Stores a text. Past `capacity` bytes, the oldest texts of the person who has the most are removed. */
export async function addOverflow(query: Query, row: OverflowText, capacity: number): Promise<void> {
  const { id, owner, person, text, expires_at } = row;
  const insert = `INSERT INTO toolwright_overflow (app, id, part, owner, person, size, expires_at, body)
    VALUES (:app, ?, ?, ?, ?, ?, ?, ?)`;
  for (let part = 0; part * PART_BYTES < text.length; part++) {
    // It is base64, since a part may end inside a character, and PostgreSQL's text cannot hold a NUL.
    const body = fromUint8Array(text.subarray(part * PART_BYTES, (part + 1) * PART_BYTES));
    await query(insert, id, part, owner, person, text.length, expires_at, body);
  }
  if (!Number.isFinite(capacity)) return;
  const perPerson = `SELECT id, size, expires_at, SUM(size) OVER (PARTITION BY person ORDER BY expires_at DESC, id) AS held
    FROM toolwright_overflow WHERE app = :app AND part = 0 AND id <> ?`;
  const running = `SELECT id, SUM(size) OVER (ORDER BY held, expires_at DESC, id) AS total FROM (${perPerson}) AS texts`;
  const evict = `DELETE FROM toolwright_overflow WHERE id IN (SELECT id FROM (${running}) AS ranked WHERE total > ?)`;
  await query(evict, id, capacity - text.length);
}

/** Returns up to `length` bytes of a text from `start` on, or undefined if the owner has no such text. */
export async function readOverflow(
  query: Query,
  { id, owner }: Pick<OverflowText, "id" | "owner">,
  start: number,
  length: number,
): Promise<Uint8Array | undefined> {
  const sql = `SELECT body FROM toolwright_overflow
    WHERE app = :app AND id = ? AND owner = ? AND part >= ? AND part * ${PART_BYTES}.0 < ? AND expires_at > ? ORDER BY part`;
  const first = Math.floor(start / PART_BYTES);
  const end = Math.min(start + length, Number.MAX_SAFE_INTEGER);
  const rows = await query<{ body: string }>(sql, id, owner, first, end, Date.now());
  if (rows.length === 0) return undefined;
  const joined = await new Blob(rows.map(({ body }) => toUint8Array(body) as Uint8Array<ArrayBuffer>)).arrayBuffer();
  return new Uint8Array(joined).subarray(start - first * PART_BYTES, end - first * PART_BYTES);
}
