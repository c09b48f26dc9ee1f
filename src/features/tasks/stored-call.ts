import { grantHolders, ownerOf, type Principal, type TokenScopes } from "../../access/principal.ts";
import { scopesOf } from "../../access/scopes.ts";
import type { User } from "../../core/access.ts";
import type { ContentBlock } from "../../core/content.ts";
import type { Client } from "../../core/context.ts";
import { findUnstorable, getOwn } from "../../core/json.ts";
import { currentCarrier } from "../../core/telemetry.ts";
import type { Tool } from "../../core/tool.ts";
import { readDuration } from "../../core/units.ts";
import { createContext, toolMembers } from "../../runtime/call/context.ts";
import type { CallRequest } from "../../runtime/call/request.ts";
import type { Catalog } from "../../runtime/catalog/catalog.ts";
import type { ToolEntry } from "../../runtime/catalog/entries.ts";
import type { AcceptedCall } from "../../runtime/extension.ts";
import type { ValidArguments } from "../../schema/arguments.ts";
import type { TaskQueue } from "./queue/task-queue.ts";
import type { Task } from "./queue/task.ts";

type Values = Record<string, unknown>;

/** What a caller may say about the task that its call starts. */
export interface NewTaskOptions {
  /** How long to keep the task. This can only shorten the tool's own `ttl`. */
  readonly ttl?: number | undefined;
  readonly crashAfter?: string | undefined;
  /** Is called once the task is stored, before a worker in this process can claim it. */
  readonly onTask?: ((task: Task) => void) | undefined;
}

/** A call as its task stores it. It has only ids and digests of the caller, and never a credential. */
export interface StoredCall {
  readonly tool: string;
  readonly sent: Values;
  /** The arguments that validation changed or added, such as defaults, which have to be the same on each replay. */
  readonly settled: Values;
  /** Whether all validated arguments are JSON, so that `sent` and `settled` together hold all of them. */
  readonly isJson: boolean;
  /** The names in `sent` that were dropped, or taken as extra ones. A task of store format 1 lacks this. */
  readonly unused?: readonly string[];
  readonly prepared?: unknown;
  /** The blocks that are added at the end of the task's result. */
  readonly notes: readonly ContentBlock[];
  readonly userId?: User["id"] | undefined;
  /** The scopes that the task was started with, for the tools that it calls. Without them, `loadUser` gives them. */
  readonly token?: TokenScopes | undefined;
  readonly remote: boolean;
  readonly via?: Principal["via"];
  readonly loopbackUrl?: string | undefined;
  /** The keys whose grants count for the task. */
  readonly holders: readonly string[];
  readonly client: Client;
  /** The request's `_meta`, without the keys that concern only that one request. */
  readonly meta?: Record<string, unknown> | undefined;
  /** The trace that its runs continue. */
  readonly trace?: object | undefined;
}

/** Returns a tool's task options, or undefined if its calls are not tasks. */
export function taskOptionsOf({ definition: { task } }: ToolEntry): Exclude<Tool["task"], boolean> {
  return task === true ? {} : task || undefined;
}

export function hasTaskTools({ tools }: Catalog): boolean {
  return [...tools.values()].some(taskOptionsOf);
}

/** Runs the tool's `prepare`, and stores the call as a task. */
export async function storeCall(
  queue: TaskQueue,
  { run, sent, parsed, notes, backend }: AcceptedCall,
  { ttl = Infinity, crashAfter, onTask }: NewTaskOptions,
): Promise<Task> {
  const { deps, entry, request } = run;
  const { principal, client } = request;
  const { args } = parsed;
  const { prepare, ttl: own } = taskOptionsOf(entry)!;
  const differs = ([name, value]: [string, unknown]): boolean =>
    !findUnstorable(value) && JSON.stringify(value) !== JSON.stringify(getOwn(sent, name));
  // The values are copied first, since `prepare` may change what it is given.
  const values = structuredClone({
    sent,
    unused: unusedNames(parsed),
    isJson: !findUnstorable(args),
    settled: Object.fromEntries(Object.entries(args).filter(differs)),
  });

  // Services that cannot open fail the call even without a `prepare`. A worker would only defer the task.
  const { consent, extra, upload } = toolMembers(run, backend);
  const ctx = await createContext(run, { consent, extra, upload });
  const prepared = await prepare?.(args, ctx);
  const unstorable = findUnstorable(prepared);
  if (unstorable) throw new TypeError(`The task's prepare() returned ${unstorable}, which JSON cannot carry.`);
  if (!Object.is(run.redacted(prepared), prepared))
    throw new TypeError("The task's prepare() returned an access token, which must not be stored.");
  run.throwIfStopped();

  const { user, remote, via, loopbackUrl } = principal;
  const input = {
    ...values,
    tool: entry.name,
    prepared,
    notes,
    userId: user?.id,
    remote,
    via,
    loopbackUrl,
    token: entry.app.config.loadUser ? principal.token : scopesOf(principal),
    holders: grantHolders(principal),
    trace: currentCarrier(),
    meta: withoutProtocolKeys(request.meta),
    client,
  };
  const task = await queue.create({
    owner: ownerOf(principal),
    tool: entry.name,
    ttl: Math.min(ttl, readDuration(own) ?? deps.limits.taskTtl),
    input: input satisfies StoredCall,
    crashAfter,
    share: deps.shareOf(principal),
  });
  // If the call has already ended, its caller has been told that it failed, so the task must not run.
  if (run.hasEnded) await queue.cancel(task.id);
  else onTask?.(task);
  return task;
}

/** Returns a request's `_meta` without the keys that concern only that one request. */
export function withoutProtocolKeys(meta: CallRequest["meta"] = {}): Record<string, unknown> {
  const reserved = /^(io\.modelcontextprotocol\/|(progressToken|traceparent|tracestate|baggage)$)/;
  return Object.fromEntries(Object.entries(meta).filter(([key]) => !reserved.test(key)));
}

/** The names of the arguments that were sent, and that the tool does not get among its declared ones. */
export function unusedNames({ dropped, emptied = [], extra }: ValidArguments): string[] {
  return [...dropped, ...emptied, ...Object.keys(extra)];
}
