import { appendFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { tool, z } from "toolwright";

export default tool({
  description: "Three steps, each of which notes when and where it began, and returns a value that only this try has",
  args: { number: z.int() },
  task: true,
  async execute({ number }, { step }) {
    const tries: string[] = [];
    for (const index of [0, 1, 2]) {
      const work = async (): Promise<string> => {
        const id = crypto.randomUUID();
        appendFileSync(process.env.TRAIL!, `${JSON.stringify({ number, index, id, pid: process.pid, at: Date.now() })}\n`);
        return delay(Math.random() * 2 * Number(process.env.STEP_MS), id);
      };
      tries.push(await step(`step ${index}`, work));
    }
    return { tries };
  },
});
