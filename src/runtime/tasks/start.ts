import { grantHolders, ownerOf } from "../../access/principal.ts";
import type { User } from "../../core/access.ts";
import type { Client } from "../../core/client.ts";
import type { ContentBlock } from "../../core/content.ts";
import type { ToolContext } from "../../core/context.ts";
import { getOwn } from "../../core/json.ts";
import { findUnstorable } from "../../core/storable.ts";
import { currentCarrier } from "../../core/telemetry.ts";
import { readDuration } from "../../core/units.ts";
import type { ValidArguments } from "../../schema/arguments.ts";
import type { Task } from "../../tasks/task.ts";
import { createContext } from "../call/context.ts";
import type { Run } from "../call/run.ts";
import type { ToolEntry } from "../catalog/entries.ts";
import { unusedNames } from "./arguments.ts";

type Values = Record<string, unknown>;

/** What a caller may say about the task that its call starts. */
export interface TaskRequest {
  /** It can only shorten the tool's. */
  readonly ttl?: number | undefined;
  readonly crashAfter?: string | undefined;
  /** Hears of the task once it is stored, before a worker in this process can take it. */
  readonly onTask?: ((task: Task) => void) | undefined;
}

/** The call, as its task stores it. Of the caller there are only ids and digests, and never a credential. */
export interface StoredCall {
  readonly tool: string;
  readonly sent: Values;
  /** The arguments that checking changed or added, such as defaults, which have to be the same on each replay. */
  readonly settled: Values;
  /** Checking made no value that JSON cannot hold, so `sent` and `settled` are all of them. */
  readonly isJson: boolean;
  /** The names in `sent` that were dropped, or taken as extra ones. A task of store format 1 lacks this. */
  readonly unused?: readonly string[];
  readonly prepared?: unknown;
  /** What goes at the end of its result. */
  readonly notes: readonly ContentBlock[];
  readonly userId?: User["id"] | undefined;
  readonly remote: boolean;
  /** Whose grants count for it. */
  readonly holders: readonly string[];
  readonly client: Client;
  /** The trace that its runs continue. */
  readonly trace?: object | undefined;
}

interface CheckedCall {
  readonly sent: Values;
  readonly parsed: ValidArguments;
  readonly notes: readonly ContentBlock[];
  readonly members: Pick<ToolContext, "consent" | "extra">;
}

/** Runs the tool's `prepare`, and stores the call as a task. */
export async function startTask(
  run: Run,
  entry: ToolEntry,
  { sent, parsed, notes, members }: CheckedCall,
  { ttl = Infinity, crashAfter, onTask }: TaskRequest = {},
): Promise<Task> {
  const { deps, caller } = run;
  const { args } = parsed;
  const { prepare, ttl: own } = entry.task!;
  const differs = ([name, value]: [string, unknown]): boolean =>
    !findUnstorable(value) && JSON.stringify(value) !== JSON.stringify(getOwn(sent, name));
  // Copied first, as `prepare` may change what it is given.
  const values = structuredClone({
    sent,
    unused: unusedNames(parsed),
    isJson: !findUnstorable(args),
    settled: Object.fromEntries(Object.entries(args).filter(differs)),
  });

  // Also without a `prepare`: services that cannot open fail the call, where a worker would only put the task off.
  const services = await deps.services.of(entry.app);
  const { consent, extra } = members;
  const prepared = prepare && (await prepare(args, createContext(run, services, { consent, extra })));
  const unstorable = findUnstorable(prepared);
  if (unstorable) throw new TypeError(`The task's prepare() returned ${unstorable}, which JSON cannot carry.`);
  run.checkpoint();

  const { user, remote, client } = caller;
  const input = {
    ...values,
    tool: entry.name,
    prepared,
    notes,
    userId: user?.id,
    remote,
    holders: grantHolders(caller),
    trace: currentCarrier(),
    client,
  };
  const task = await deps.tasks.create({
    owner: ownerOf(caller),
    tool: entry.name,
    ttl: Math.min(ttl, readDuration(own) ?? deps.limits.taskTtl),
    input: input satisfies StoredCall,
    crashAfter,
    share: deps.shareOf(caller),
  });
  // Its caller has been told that the call failed.
  if (run.ended) await deps.tasks.cancel(task.id);
  else onTask?.(task);
  return task;
}
