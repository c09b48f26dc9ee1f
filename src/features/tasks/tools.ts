import { z } from "zod";
import { ToolError } from "../../core/errors.ts";
import type { Item } from "../../core/source.ts";
import { tool, type Tool } from "../../core/tool.ts";
import { runOf } from "../../runtime/call/context.ts";
import type { Run } from "../../runtime/call/run.ts";
import type { ToolEntry } from "../../runtime/catalog/entries.ts";
import { statusMessage } from "./report.ts";
import type { TaskService } from "./service.ts";
import { cancelTask, relayAnswer } from "./task-admin.ts";

const MAX_LISTED_TASKS = 20;

/** Returns the built-in tools by which a client without tasks of its own waits for, answers and cancels one. */
export function taskTools(tasks: TaskService): Item[] {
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
        const run = runOf(ctx) as Run<ToolEntry>;
        const { principal } = run.request;
        if (id !== undefined) return tasks.waitInCall(run, await tasks.get(id, principal), wait && wait * 1000);
        const lines = (await tasks.list(principal, MAX_LISTED_TASKS)).map((task) => {
          const message = statusMessage(task, principal)?.split("\n")[0];
          return `${task.id} ${task.tool}, from ${new Date(task.createdAt).toISOString()}: ${task.status}${message ? ` (${message})` : ""}`;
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
        const run = runOf(ctx) as Run<ToolEntry>;
        const { principal } = run.request;
        const response = decline ? { action: "decline" } : { action: "accept", content: input };
        await relayAnswer(tasks.admin, await tasks.get(id, principal), key, response, run.request);
        return tasks.waitInCall(run, await tasks.get(id, principal));
      },
    }),

    task_cancel: tool({
      description: "Stop a task. What it has done so far is not undone.",
      args: { taskId },
      destructive: true,
      idempotent: true,
      async execute({ taskId: id }, ctx) {
        const run = runOf(ctx) as Run<ToolEntry>;
        const { principal } = run.request;
        if (await cancelTask(tasks.admin, await tasks.get(id, principal), run.request)) return "The task is cancelled.";
        return `The task had ended already: it is ${(await tasks.get(id, principal)).status}.`;
      },
    }),
  };
  return Object.entries(tools).map(([name, definition]) => ({
    name,
    definition,
    origin: "Toolwright's tools for tasks",
  }));
}
