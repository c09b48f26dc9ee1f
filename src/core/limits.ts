import { checkFields, is, type FieldRule } from "./fields.ts";

const MiB = 1024 * 1024;
const minutes = 60_000;
const days = 24 * 60 * minutes;

/**
 * Every bound that a server keeps. Sizes are in bytes, times in milliseconds; `Infinity` lifts one. In an app with
 * `authenticate`, what HTTP callers can hold is shared out among them, and all anonymous callers count as one.
 */
export interface Limits {
  /** The size of an incoming message. */
  messageBytes: number;
  /** How deeply an incoming message may nest. */
  messageDepth: number;
  /** Requests in progress. One more is refused. */
  openRequests: number;
  /** The size of their messages, taken together. */
  requestBytes: number;
  /** Streams of change notifications. One more is refused. */
  openStreams: number;
  /** The memory for bodies that clients have half sent and responses that they have not read. Whoever holds the most loses its oldest. */
  transferBytes: number;
  /** How long a client may take to send a request, or to read a response. */
  transferTimeout: number;
  /** How long a call may go without progress, unless its tool sets `timeout`. */
  timeout: number;
  /** Lines of text in a result, past which the rest goes to a linked resource. */
  textLines: number;
  /** Bytes of text in a result, likewise. */
  textBytes: number;
  /** Structured data in a result, as JSON. */
  dataBytes: number;
  /** Pictures, sound and documents in one result, prompt or resource, as they are sent. */
  contentBytes: number;
  /** How long the rest of a long text can be read. */
  overflowTtl: number;
  /** The memory for all such texts. Whoever holds the most loses its oldest. */
  overflowBytes: number;
  /** How long a question waits for its answer. */
  questionTtl: number;
  /** Questions open at one time. */
  openQuestions: number;
  /** How long a call waits for `toolwright consent approve`, and then an approval for its call. */
  approvalTtl: number;
  /** How long a remembered consent lasts at most, and a grant unless it is given a time. */
  grantTtl: number;
  /** Sessions of 2025-era HTTP clients. Whoever has the most loses its least recently used. */
  sessions: number;
  /** How long an unused session is kept. */
  sessionTtl: number;
  /** How long a call waits for its task before it gives the task's id instead, for a client that has no tasks. */
  taskWait: number;
  /** How long a task is kept once it has ended, unless its tool sets `ttl`. */
  taskTtl: number;
  /** How long a task waits for an answer. */
  taskQuestionTtl: number;
  /** How long a task may run without progress, unless its tool sets `timeout`; and go without a worker that can run it. */
  taskTimeout: number;
  /** The wait before a step's first retry. It doubles with each, up to a hundred times this. */
  taskRetryDelay: number;
  /** How long a worker may be silent before its tasks are taken over. */
  taskLease: number;
  /** How often in a row a task's process may die before the task is given up. */
  taskCrashes: number;
  /** Tasks that one process runs at a time. Those that wait do not count. */
  taskConcurrency: number;
  /** Tasks that wait for a worker. */
  queuedTasks: number;
  /** Entries in one page of a list. */
  pageSize: number;
  /** How long a closing server goes on serving while its health check fails, for a balancer to notice. */
  shutdownDelay: number;
  /** How long calls in flight get to finish when the server closes. */
  shutdownGrace: number;
}

export const defaultLimits: Readonly<Limits> = {
  messageBytes: 4 * MiB,
  messageDepth: 64,
  openRequests: 2000,
  requestBytes: 128 * MiB,
  openStreams: 10_000,
  transferBytes: 128 * MiB,
  transferTimeout: 2 * minutes,
  timeout: minutes,
  textLines: 2000,
  textBytes: 51_200,
  dataBytes: 4 * MiB,
  contentBytes: 8 * MiB,
  overflowTtl: 60 * minutes,
  overflowBytes: 64 * MiB,
  questionTtl: 10 * minutes,
  openQuestions: 1000,
  approvalTtl: 60 * minutes,
  grantTtl: days,
  sessions: 10_000,
  sessionTtl: days,
  taskWait: 40_000,
  taskTtl: 7 * days,
  taskQuestionTtl: 30 * days,
  taskTimeout: days,
  taskRetryDelay: 1000,
  taskLease: 10_000,
  taskCrashes: 5,
  taskConcurrency: 50,
  queuedTasks: 10_000,
  pageSize: 500,
  shutdownDelay: 0,
  shutdownGrace: 10_000,
};

const withUnits = ([expected, test]: FieldRule): FieldRule => [
  `${expected}. Times are in milliseconds, and sizes in bytes`,
  test,
];
const rules = {
  ...Object.fromEntries(Object.keys(defaultLimits).map((name) => [name, withUnits(is.positive)])),
  shutdownDelay: withUnits(is.notNegative),
};

/** The defaults, overridden by each of `layers` in turn. */
export function resolveLimits(...layers: (Partial<Limits> | undefined)[]): Limits {
  const limits = { ...defaultLimits };
  for (const layer of layers) {
    checkFields("limits", layer ?? {}, rules);
    for (const name of Object.keys(limits) as (keyof Limits)[]) limits[name] = Math.ceil(layer?.[name] ?? limits[name]);
  }
  return limits;
}

/** A limit as a timer's delay. Node fires a timer at once if its delay is over about 25 days. */
export function asDelay(milliseconds: number): number {
  return Math.min(milliseconds, 2 ** 31 - 1);
}

/** The time, in milliseconds since 1970, when a limit that starts now runs out. It is finite, so it can be stored. */
export function expiryAfter(milliseconds: number): number {
  return Math.min(Date.now() + milliseconds, Number.MAX_SAFE_INTEGER);
}
