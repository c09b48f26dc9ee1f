import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startServer } from "./server.js";

const DEADLINE = 45 * 60_000;

export const [KiB, MiB] = [1024, 1024 * 1024];

/** One run of a scenario: its options, what it has started, and what it has measured. */
export class Trial {
  rows = [];
  error;
  /** A folder that is removed afterwards. */
  folder = mkdtempSync(join(tmpdir(), "toolwright-faults-"));
  #cleanups = [() => rmSync(this.folder, { recursive: true, force: true })];

  /** With `control`, a scenario plants the fault that it looks for, or lifts the limit that it tests, and has to miss a bound. */
  constructor({ calls, control }) {
    this.calls = calls;
    this.control = control;
  }

  async run(scenario) {
    const late = sleep(DEADLINE, undefined, { ref: false }).then(() => Promise.reject(new Error("It took too long.")));
    await Promise.race([scenario(this), late]).catch((error) => (this.error = error));
    for (const cleanup of this.#cleanups.toReversed()) await cleanup();
  }

  afterwards(cleanup) {
    this.#cleanups.push(cleanup);
  }

  /** Starts `toolwright serve`. All servers of a trial share a store, unless one is given its own. */
  async serve(options) {
    const server = await startServer({ store: join(this.folder, "store.db"), ...options });
    this.afterwards(() => server.stop("SIGKILL"));
    return server;
  }

  /** A figure that has no bound. */
  note(measure, value, unit = "") {
    this.rows.push({ measure, result: show(value, unit), bound: "", isMet: true });
  }

  atMost(measure, value, bound, unit = "") {
    const shown = bound === 0 ? "0" : `at most ${show(bound, unit)}`;
    this.rows.push({ measure, result: show(value, unit), bound: shown, isMet: value <= bound });
  }

  atLeast(measure, value, bound, unit = "") {
    this.rows.push({
      measure,
      result: show(value, unit),
      bound: `at least ${show(bound, unit)}`,
      isMet: value >= bound,
    });
  }

  /** `faults` has an entry for each thing that went wrong. The first few are printed. */
  none(measure, faults) {
    for (const fault of faults.slice(0, 3)) console.error(`${measure}: ${describe(fault).slice(0, 500)}`);
    this.atMost(measure, faults.length, 0);
  }
}

function show(value, unit) {
  const digits = Math.abs(value) < 100 ? 1 : 0;
  return `${(Number(value.toFixed(digits)) || 0).toLocaleString("en-GB")} ${unit}`.trim();
}

function describe(fault) {
  return fault instanceof Error ? fault.message : JSON.stringify(fault);
}

/** Calls `work` with each number below `count`, `width` at a time, and gives what was thrown. */
export async function repeat(count, width, work) {
  const faults = [];
  let next = 0;
  const lane = async (_, index) => {
    while (next < count) await work(next++, index).catch((error) => faults.push(error));
  };
  await Promise.all(Array.from({ length: width }, lane));
  return faults;
}

/** Resolves once `isDone` gives true, or after `seconds`. The caller measures what came of it. */
export async function until(isDone, seconds = 20) {
  const deadline = performance.now() + seconds * 1000;
  while (!(await isDone()) && performance.now() < deadline) await sleep(50);
}
