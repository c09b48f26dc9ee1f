import { checkFields, is, type FieldRule } from "./fields.ts";
import { getOwn } from "./json.ts";
import { readDuration, readSize, type Duration, type Size } from "./units.ts";

/**
 * Every bound that a server keeps. `Infinity` lifts one. In an app with
 * `authenticate`, what HTTP callers can hold is shared out among them, and all anonymous callers count as one.
 */
export interface Limits {
  /** The size of an incoming message. */
  messageBytes: Size;
  /** How deeply an incoming message may nest. */
  messageDepth: number;
  /** Requests in progress. One more is refused. */
  openRequests: number;
  /** The size of their messages, taken together. */
  requestBytes: Size;
  /** Streams of change notifications. One more is refused. */
  openStreams: number;
  /** The memory for bodies that clients have half sent and responses that they have not read. Whoever holds the most loses its oldest. */
  transferBytes: Size;
  /** How long a client may take to send a request, or to read a response. */
  transferTimeout: Duration;
  /** How long a call may go without progress, unless its tool sets `timeout`. */
  timeout: Duration;
  /** Lines of text in a result, past which the rest goes to a linked resource. */
  textLines: number;
  /** The size of the text in a result, past which the rest goes to a linked resource. */
  textBytes: Size;
  /** Structured data in a result, as JSON. */
  dataBytes: Size;
  /** Pictures, sound and documents in one result, prompt or resource, as they are sent. */
  contentBytes: Size;
  /** How long the rest of a long text can be read. */
  overflowTtl: Duration;
  /** The memory for all such texts. Whoever holds the most loses its oldest. */
  overflowBytes: Size;
  /** How long a question waits for its answer. */
  questionTtl: Duration;
  /** Questions open at one time. */
  openQuestions: number;
  /** How long a call waits for `toolwright consent approve`, and then an approval for its call. */
  approvalTtl: Duration;
  /** How long a remembered consent lasts at most, and a grant unless it is given a time. */
  grantTtl: Duration;
  /** Sessions of 2025-era HTTP clients. Whoever has the most loses its least recently used. */
  sessions: number;
  /** How long an unused session is kept. */
  sessionTtl: Duration;
  /** How long a call waits for its task before it gives the task's id instead, for a client that has no tasks. */
  taskWait: Duration;
  /** How long a task is kept once it has ended, unless its tool sets `ttl`. */
  taskTtl: Duration;
  /** How long a task waits for an answer. */
  taskQuestionTtl: Duration;
  /** How long a task may run without progress, unless its tool sets `timeout`; and go without a worker that can run it. */
  taskTimeout: Duration;
  /** The wait before a step's first retry. It doubles with each, up to a hundred times this. */
  taskRetryDelay: Duration;
  /** How long a worker may be silent before its tasks are taken over. */
  taskLease: Duration;
  /** How often in a row a task's process may die before the task is given up. */
  taskCrashes: number;
  /** Tasks that one process runs at a time. Those that wait do not count. */
  taskConcurrency: number;
  /** Tasks that wait for a worker. */
  queuedTasks: number;
  /** Entries in one page of a list. */
  pageSize: number;
  /** How long a closing server goes on serving while its health check fails, for a balancer to notice. */
  shutdownDelay: Duration;
  /** How long calls in flight get to finish when the server closes. */
  shutdownGrace: Duration;
}

/** The limits as numbers: sizes in bytes, and times in milliseconds. */
export type ResolvedLimits = Record<keyof Limits, number>;

/** Each kind of limit has a rule for its values, and a way to read them. */
const count = { rule: is.positive, read: Number };
const size = { rule: is.positiveSize, read: readSize };
const time = { rule: is.positiveDuration, read: readDuration };
const delay = { rule: is.duration, read: readDuration };

type Kind = { readonly rule: FieldRule; readonly read: (value: unknown) => number | undefined };

const defaults: { readonly [Name in keyof Limits]: readonly [Kind, Limits[Name]] } = {
  messageBytes: [size, "4MB"],
  messageDepth: [count, 64],
  openRequests: [count, 2000],
  requestBytes: [size, "128MB"],
  openStreams: [count, 10_000],
  transferBytes: [size, "128MB"],
  transferTimeout: [time, "2m"],
  timeout: [time, "1m"],
  textLines: [count, 2000],
  textBytes: [size, "50KB"],
  dataBytes: [size, "4MB"],
  contentBytes: [size, "8MB"],
  overflowTtl: [time, "1h"],
  overflowBytes: [size, "64MB"],
  questionTtl: [time, "10m"],
  openQuestions: [count, 1000],
  approvalTtl: [time, "1h"],
  grantTtl: [time, "1d"],
  sessions: [count, 10_000],
  sessionTtl: [time, "1d"],
  taskWait: [time, "40s"],
  taskTtl: [time, "7d"],
  taskQuestionTtl: [time, "30d"],
  taskTimeout: [time, "1d"],
  taskRetryDelay: [time, "1s"],
  taskLease: [time, "10s"],
  taskCrashes: [count, 5],
  taskConcurrency: [count, 50],
  queuedTasks: [count, 10_000],
  pageSize: [count, 500],
  shutdownDelay: [delay, 0],
  shutdownGrace: [time, "10s"],
};

const rules = Object.fromEntries(Object.entries(defaults).map(([name, [kind]]) => [name, kind.rule]));

/** Returns the defaults, overridden by each of `layers` in turn. Throws if a layer has a value that is not valid. */
export function resolveLimits(...layers: (Partial<Limits> | undefined)[]): ResolvedLimits {
  for (const layer of layers) checkFields("limits", layer ?? {}, rules);
  const entries = Object.entries(defaults).map(([name, [kind, fallback]]) => {
    const given = layers.map((layer) => getOwn(layer, name)).findLast((value) => value !== undefined);
    return [name, Math.ceil(kind.read(given ?? fallback)!)];
  });
  return Object.fromEntries(entries) as ResolvedLimits;
}

export const defaultLimits: Readonly<ResolvedLimits> = resolveLimits();

/** Returns when a limit that starts now runs out, in milliseconds since 1970. The time is finite, so it can be stored. */
export function expiryAfter(milliseconds: number): number {
  return Math.min(Date.now() + milliseconds, Number.MAX_SAFE_INTEGER);
}
