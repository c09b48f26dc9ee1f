/** A selector for whatever takes a value. */
export const FIELD = "input, textarea, select";

/** For moving the focus to something that a change of state is about to show. Preact renders in a microtask. */
export function afterRender(work: () => void): void {
  queueMicrotask(work);
}
