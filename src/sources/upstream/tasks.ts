// Calls a tool that can only run as a task, and follows the task to its result. To our own caller it is a plain call.
import { ProtocolError } from "@modelcontextprotocol/client";
import { sleep } from "../../core/async.ts";
import type { Context } from "../../core/context.ts";
import { ToolError } from "../../core/errors.ts";
import { getOwn, isRecord } from "../../core/json.ts";
import { codes } from "../../core/protocol.ts";
import { answerAll } from "./client-requests.ts";
import { isConnectionFault, isTransient, LostTask } from "./failures.ts";
import type { Fields } from "./rpc.ts";

/** Sends a request as part of the call. With `isLast`, it is sent although the call has been cancelled. */
export type Send = (method: string, params: Fields, isLast?: boolean) => Promise<Fields>;

const POLL_MS = { least: 100, usual: 1000, most: 10_000 };
/** The pauses before a failed request about a task is sent again. Together they outlast a server's restart. */
const RETRY_PAUSES_MS = [250, 500, 1000, 2000, 4000, 8000, 15_000, 30_000];

/** Waits for the result of a task of protocol version 2025-11-25, whose questions arrive meanwhile as requests. */
export function followLegacyTask(taskId: unknown, send: Send, ctx: Context): Promise<Fields> {
  return cancelling(taskId, send, ctx, () => retrying(() => send("tasks/result", { taskId }), isTransient, ctx));
}

/** Polls a task of the tasks extension until it has ended. */
export function followTask(created: Fields, send: Send, ctx: Context): Promise<Fields> {
  const { taskId } = created;
  return cancelling(taskId, send, ctx, async () => {
    const answered = new Set<string>();
    for (;;) {
      const task = await retrying(() => send("tasks/get", { taskId }), isFailedPoll, ctx);
      const { status, statusMessage, result, error, inputRequests, pollIntervalMs } = task;
      if (status === "completed") return isRecord(result) ? result : {};
      if (status === "cancelled") throw new ToolError("The server cancelled the task.");
      if (status === "failed") {
        const message = getOwn(error, "message") ?? statusMessage;
        throw new ProtocolError(
          Number(getOwn(error, "code")),
          typeof message === "string" ? message : "The task failed.",
        );
      }
      if (typeof statusMessage === "string") ctx.progress({ message: statusMessage });
      const open = Object.entries(inputRequests ?? {}).filter(([key]) => !answered.has(key));
      for (const [key] of open) answered.add(key);
      if (open.length > 0) {
        const inputResponses = await answerAll(open, ctx);
        await retrying(() => send("tasks/update", { taskId, inputResponses }), isFailedPoll, ctx);
      } else {
        const interval = Number(pollIntervalMs) || POLL_MS.usual;
        await sleep(Math.min(Math.max(interval, POLL_MS.least), POLL_MS.most), ctx.signal);
      }
    }
  });
}

/** Sends a request about a task again while it fails for a passing reason. That never repeats the task's work. */
async function retrying(
  request: () => Promise<Fields>,
  mayPass: (error: unknown) => boolean,
  ctx: Context,
): Promise<Fields> {
  for (const pause of RETRY_PAUSES_MS) {
    try {
      return await request();
    } catch (error) {
      if (!mayPass(error)) throw error;
    }
    await sleep(pause, ctx.signal);
  }
  return request();
}

/** In the tasks extension a task's own failure is a status, so an internal error is only the request's. */
function isFailedPoll(error: unknown): boolean {
  return isTransient(error) || (error instanceof ProtocolError && error.code === codes.internal);
}

/** Cancels the task if the call is given up, since nobody else knows its id. */
async function cancelling(taskId: unknown, send: Send, ctx: Context, wait: () => Promise<Fields>): Promise<Fields> {
  try {
    return await wait();
  } catch (error) {
    if (ctx.signal.aborted || error instanceof ToolError) send("tasks/cancel", { taskId }, true).catch(() => {});
    if (ctx.signal.aborted || !isConnectionFault(error)) throw error;
    throw new LostTask("The task could not be followed.", { cause: error });
  }
}
