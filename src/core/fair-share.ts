/** How much of a limit is in use, by everyone and by the caller who wants more. */
export interface Usage {
  readonly total: number;
  /** Undefined if the server cannot tell its callers apart, because it has no `authenticate` or the caller is local. */
  readonly own: number | undefined;
}

/**
 * Whether a caller may take `amount` more of a limit that all callers share.
 *
 * A caller who already holds some may never hold more than it leaves free. So one user gets half of the limit at most,
 * and there is always room for another. All anonymous callers count as one caller, since a new identity costs them nothing.
 */
export function fitsFairShare(limit: number, { total, own }: Usage, amount = 1): boolean {
  const free = limit - total - amount;
  if (free < 0) return false;
  return own === undefined || own === 0 || own + amount <= free;
}
