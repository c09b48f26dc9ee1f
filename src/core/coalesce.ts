/**
 * Gives a function that has `work` run soon. Runs never overlap, and all calls during one are served by a single
 * further run. A failure is dropped, so this is for work that the next run makes up for.
 */
export function coalesce(work: () => Promise<unknown>): () => Promise<void> {
  let last: Promise<void> = Promise.resolve();
  let isQueued = false;
  const run = async (): Promise<void> => {
    isQueued = false;
    await work().catch(() => {});
  };
  return () => {
    if (!isQueued) last = last.then(run);
    isQueued = true;
    return last;
  };
}
