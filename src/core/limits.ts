import { checkFields, is, type FieldRule } from "./fields.ts";
import { getOwn } from "./json.ts";
import { readDuration, readSize, type Duration, type Size } from "./units.ts";

/**
 * The limits that a server enforces. `Infinity` switches one off. In an app with `authenticate`, each HTTP caller gets
 * a fair share of a limit, and all anonymous callers count as one caller.
 */
export interface Limits {
  /** The largest size of an incoming message. */
  messageBytes: Size;
  /** How deeply an incoming message may nest. */
  messageDepth: number;
  /** How many requests may be in progress. Further requests are refused. */
  openRequests: number;
  /** The total size of the messages of the requests in progress. */
  requestBytes: Size;
  /** How many streams of change notifications may be open. Further streams are refused. */
  openStreams: number;
  /** The memory for partly received bodies and unread responses. Past it, the heaviest caller's oldest one is dropped. */
  transferBytes: Size;
  /** How long a client may take to send a request, or to read a response. */
  transferTimeout: Duration;
  /** How many wrong credentials one address may send in a minute. Further ones are refused more and more slowly. */
  failedSignIns: number;
  /** How long a call may go without progress, unless its tool sets `timeout`. */
  timeout: Duration;
  /** How many lines of text a result may have. The rest goes to a linked resource. */
  textLines: number;
  /** The largest size of a result's text. The rest goes to a linked resource. */
  textBytes: Size;
  /** The largest size of a result's structured data, as JSON. */
  dataBytes: Size;
  /** The largest encoded size of the images, audio and documents in one result, prompt or resource. */
  contentBytes: Size;
  /** How long the rest of a truncated text can be read. */
  overflowTtl: Duration;
  /** The memory for the rest of all truncated texts. Past it, the heaviest caller's oldest text is dropped. */
  overflowBytes: Size;
  /** The largest size of a file, for `file()` and `ctx.upload`. */
  fileBytes: Size;
  /** How long a file is kept. A task's files are kept at least as long as the task. */
  fileTtl: Duration;
  /** The total size of one user's files. Further files are refused. */
  userFileBytes: Size;
  /** The total size of all users' files. */
  allFileBytes: Size;
  /** How many downloads and uploads may be in progress. Further ones are refused. */
  fileTransfers: number;
  /** How long a question waits for its answer. */
  questionTtl: Duration;
  /** How many questions may be open at one time. */
  openQuestions: number;
  /** How long a call waits for a person who has agreed to open a link, before it asks them again. */
  linkWait: Duration;
  /** How long a link works or a request waits for approval, and how long the approval is then valid. */
  approvalTtl: Duration;
  /** How long a remembered consent lasts at most. It is also the default lifetime of a grant. */
  grantTtl: Duration;
  /** How many HTTP sessions are kept. Past it, the caller who has the most loses the least recently used one. */
  sessions: number;
  /** How long an unused session is kept. */
  sessionTtl: Duration;
  /** How long a call from a client without task support waits for its task, before it returns the task's id instead. */
  taskWait: Duration;
  /** How long a task is kept once it has ended, unless its tool sets `ttl`. */
  taskTtl: Duration;
  /** How long a task waits for an answer. */
  taskQuestionTtl: Duration;
  /** How long a task may run without progress, unless its tool sets `timeout`, or wait for a worker that can run it. */
  taskTimeout: Duration;
  /** The wait before a step's first retry. It doubles with each retry, up to a hundred times this value. */
  taskRetryDelay: Duration;
  /** How long a worker may be silent before its tasks are taken over. */
  taskLease: Duration;
  /** How many times in a row a task's process may die before the task fails. */
  taskCrashes: number;
  /** How many steps, sleeps and questions a task may have, counting each retry. */
  taskSteps: number;
  /** How many tasks one process runs at a time. Tasks that are waiting do not count. */
  taskConcurrency: number;
  /** How many tasks may wait for a worker. */
  queuedTasks: number;
  /** How long a script of `run_code` may take. The time that a question waits for its answer does not count. */
  codeTimeout: Duration;
  /** How long a script may compute. */
  codeCpu: Duration;
  /** The memory of one script, from 8MB to 1GB. */
  codeMemory: Size;
  /** How many tools one script may call. */
  codeCalls: number;
  /** How many scripts may be in progress. Further scripts are refused. */
  codeScripts: number;
  /** How many entries one page of a list has. */
  pageSize: number;
  /** How long a closing server keeps serving while its health check fails, so that a load balancer can notice. */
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
  failedSignIns: [count, 10],
  timeout: [time, "1m"],
  textLines: [count, 2000],
  textBytes: [size, "50KB"],
  dataBytes: [size, "4MB"],
  contentBytes: [size, "8MB"],
  overflowTtl: [time, "1h"],
  overflowBytes: [size, "64MB"],
  fileBytes: [size, "100MB"],
  fileTtl: [time, "1d"],
  userFileBytes: [size, "1GB"],
  allFileBytes: [size, "10GB"],
  fileTransfers: [count, 100],
  questionTtl: [time, "10m"],
  openQuestions: [count, 1000],
  linkWait: [time, "15s"],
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
  taskSteps: [count, 50_000],
  taskConcurrency: [count, 50],
  queuedTasks: [count, 10_000],
  codeTimeout: [time, "1m"],
  codeCpu: [time, "10s"],
  codeMemory: [size, "64MB"],
  codeCalls: [count, 100],
  codeScripts: [count, 32],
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
