import type { Query } from "./database.ts";

/** How far ahead another machine's clock may be. A window that starts later than this was opened before a clock was set back. */
const CLOCK_SKEW_MS = 2000;

/** Counts a call in a window of `period` milliseconds that starts with its first call, atomically across processes. */
export async function countCall(
  query: Query,
  bucket: string,
  period: number,
): Promise<{ calls: number; expires_at: number }> {
  const isOpen = `rate.expires_at > ? AND rate.expires_at <= excluded.expires_at + ${CLOCK_SKEW_MS}`;
  const sql = `INSERT INTO toolwright_rates AS rate (bucket, calls, expires_at) VALUES (:app || ?, 1, ?)
    ON CONFLICT (bucket) DO UPDATE SET
      calls = CASE WHEN ${isOpen} THEN rate.calls + 1 ELSE 1 END,
      expires_at = CASE WHEN ${isOpen} THEN rate.expires_at ELSE excluded.expires_at END
    RETURNING calls, expires_at`;
  const now = Date.now();
  return (await query<{ calls: number; expires_at: number }>(sql, bucket, now + period, now, now))[0]!;
}

/** Takes back the count of one call. */
export async function uncountCall(query: Query, bucket: string): Promise<void> {
  await query("UPDATE toolwright_rates SET calls = calls - 1 WHERE bucket = :app || ? AND calls > 0", bucket);
}
