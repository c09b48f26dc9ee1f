// Calls a tool that can only run as a task, and follows the task to its result. To our own caller it is a plain call.
import { ProtocolError } from "@modelcontextprotocol/client";
import { sleep } from "../../core/async.ts";
import type { Context } from "../../core/context.ts";
import { ToolError } from "../../core/errors.ts";
import { getOwn, isRecord } from "../../core/json.ts";
import { answerAll } from "./client-requests.ts";
import { isConnectionFault, LostTask } from "./failures.ts";
import type { Fields } from "./rpc.ts";

/** Sends a request as part of the call. With `isLast`, it is sent although the call has been cancelled. */
export type Send = (method: string, params: Fields, isLast?: boolean) => Promise<Fields>;

const POLL_MS = { least: 100, usual: 1000, most: 10_000 };

/** Waits for the result of a task of protocol version 2025-11-25, whose questions arrive meanwhile as requests. */
export function followLegacyTask(taskId: unknown, send: Send, ctx: Context): Promise<Fields> {
  return cancelling(taskId, send, ctx, () => send("tasks/result", { taskId }));
}

/** Polls a task of the tasks extension until it has ended. */
export function followTask(created: Fields, send: Send, ctx: Context): Promise<Fields> {
  const { taskId } = created;
  return cancelling(taskId, send, ctx, async () => {
    const answered = new Set<string>();
    for (;;) {
      const { status, statusMessage, result, error, inputRequests, pollIntervalMs } = await send("tasks/get", {
        taskId,
      });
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
      if (open.length > 0) await send("tasks/update", { taskId, inputResponses: await answerAll(open, ctx) });
      else
        await sleep(
          Math.min(Math.max(Number(pollIntervalMs) || POLL_MS.usual, POLL_MS.least), POLL_MS.most),
          ctx.signal,
        );
    }
  });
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
