import { z } from "zod";
import type { Context } from "../../core/context.ts";
import { ToolError } from "../../core/errors.ts";
import type { Item } from "../../core/source.ts";
import { tool, type Tool } from "../../core/tool.ts";
import type { Task } from "../../tasks/task.ts";
import { runOf } from "../call/context.ts";
import type { Caller } from "../call/request.ts";
import { statusMessage } from "./report.ts";
import { TaskService } from "./service.ts";

/** What a built-in tool returns to have its call wait for a task, as the call that started the task did. */
export class WaitForTask {
  readonly task: Task;
  readonly wait: number | undefined;

  constructor(task: Task, wait?: number) {
    [this.task, this.wait] = [task, wait];
  }
}

const LISTED = 20;

function deskOf(ctx: Context): { tasks: TaskService; caller: Caller } {
  const { deps, caller } = runOf(ctx);
  return { tasks: new TaskService(deps), caller };
}

/** The tools by which a client that has no tasks carries one on. */
export function taskTools(): Item[] {
  const taskId = z.string().describe("The id that an earlier result gave");
  const tools: Record<string, Tool> = {
    task_status: tool({
      description:
        "Wait for a task that a tool has started. Gives its result, its question for the user, or its progress if it is still working. Without a taskId, lists the user's recent tasks.",
      args: {
        taskId: taskId.optional(),
        wait: z
          .number()
          .optional()
          .describe("Seconds to wait at most; 0 only looks. Leave it out to wait as long as is safe"),
      },
      readOnly: true,
      async execute({ taskId: id, wait }, ctx) {
        const { tasks, caller } = deskOf(ctx);
        if (id !== undefined) return new WaitForTask(await tasks.get(id, caller), wait && wait * 1000);
        const lines = (await tasks.list(caller, LISTED)).map((task) => {
          const said = statusMessage(task, caller)?.split("\n")[0];
          return `${task.id} ${task.tool}, from ${new Date(task.createdAt).toISOString()}: ${task.status}${said ? ` (${said})` : ""}`;
        });
        return lines.join("\n") || "There are no tasks to list for this caller. Give a taskId to look one up.";
      },
    }),

    task_answer: tool({
      description:
        "Give a waiting task the user's answer to its question, then wait for it as task_status does. Ask the user first. It cannot give consent.",
      args: {
        taskId,
        input: z
          .record(z.string(), z.unknown())
          .optional()
          .describe("The answer: an object that fits the question's schema"),
        key: z.string().optional().describe("The question's key, as it was given with the question"),
        decline: z.boolean().optional().describe("True if the user will not answer"),
      },
      async execute({ taskId: id, input, key, decline }, ctx) {
        if ((input === undefined) !== Boolean(decline)) throw new ToolError('Give either "input" or "decline": true.');
        const { tasks, caller } = deskOf(ctx);
        const response = decline ? { action: "decline" } : { action: "accept", content: input };
        await tasks.relay(await tasks.get(id, caller), key, response, caller);
        return new WaitForTask(await tasks.get(id, caller));
      },
    }),

    task_cancel: tool({
      description: "Stop a task. What it has done so far is not undone.",
      args: { taskId },
      destructive: true,
      idempotent: true,
      async execute({ taskId: id }, ctx) {
        const { tasks, caller } = deskOf(ctx);
        if (await tasks.cancel(await tasks.get(id, caller), caller)) return "The task is cancelled.";
        return `The task had ended already: it is ${(await tasks.get(id, caller)).status}.`;
      },
    }),
  };
  return Object.entries(tools).map(([name, definition]) => ({
    name,
    definition,
    origin: "Toolwright's tools for tasks",
  }));
}
