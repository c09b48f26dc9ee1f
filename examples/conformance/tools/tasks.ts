import { setTimeout as delay } from "node:timers/promises";
import { tool, ToolError, z } from "toolwright";

export const greet = tool({
  name: "greet",
  description: "Greets at once, and never as a task",
  args: { name: z.string() },
  execute: ({ name }) => `Hello, ${name}!`,
});

export const slowCompute = tool({
  name: "slow_compute",
  description: "Takes a while",
  args: { seconds: z.number().min(0), label: z.string().default("computation") },
  task: true,
  async execute({ seconds, label }, { step }) {
    await step("compute", ({ signal }) => delay(seconds * 1000, undefined, { signal }), { label });
    return `Finished ${label}.`;
  },
});

export const failingJob = tool({
  name: "failing_job",
  description: "Ends with a failed result, and runs only as a task",
  task: { required: true },
  async execute(_, { sleep }) {
    await sleep("pause", "1s");
    throw new ToolError("The job failed, as it always does.");
  },
});

export const protocolErrorJob = tool({
  name: "protocol_error_job",
  description: "Goes past the limit on steps, which fails the task itself and not just its tool",
  task: true,
  async execute(_, { step }) {
    for (let count = 1; ; count++) await step(`step ${count}`, () => count);
  },
});

export const confirmDelete = tool({
  name: "confirm_delete",
  description: "Waits for consent",
  args: { filename: z.string() },
  task: true,
  async execute({ filename }, { consent }) {
    await consent("delete", `Delete ${filename}?`);
    return `Deleted ${filename}.`;
  },
});

export const multiInput = tool({
  name: "multi_input",
  description: "Asks two questions at once",
  task: true,
  async execute(_, { input }) {
    const [{ name }, { confirm }] = await Promise.all([
      input("name", "What is your name?", { name: z.string() }),
      input("confirm", "Are you sure?", { confirm: z.boolean() }),
    ]);
    return `${name} is ${confirm ? "sure" : "not sure"}.`;
  },
});

export const withTask = tool({
  name: "test_tool_with_task",
  description: "Asks a question before it becomes a task",
  task: {
    required: true,
    prepare: (_, { input }) => input("user_name", "What is your name?", { name: z.string() }),
  },
  execute: (_, { prepared }) => `Hello, ${prepared.name}!`,
});
