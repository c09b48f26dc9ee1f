import { AsyncLocalStorage } from "node:async_hooks";

/** The signal of the call whose code is running. `Bun.$` takes none, so a tool could not stop its own commands. */
export const callSignal = new AsyncLocalStorage<AbortSignal>();
