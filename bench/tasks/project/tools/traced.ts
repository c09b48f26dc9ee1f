import { appendFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { tool, z } from "toolwright";

export default tool({
  description: "Three steps, each of which leaves a trail, and returns a value that only this try has",
  args: { number: z.int() },
  task: true,
  async execute({ number }, { step }) {
    const tries: string[] = [];
    for (const index of [0, 1, 2]) {
      const note = (event: string, id: string): void =>
        appendFileSync(
          process.env.TRAIL!,
          `${JSON.stringify({ event, number, index, id, pid: process.pid, at: Date.now() })}\n`,
        );
      const work = (): Promise<string> => {
        const id = crypto.randomUUID();
        note("begun", id);
        return delay(Math.random() * 2 * Number(process.env.STEP_MS), id);
      };
      tries.push(await step(`step ${index}`, work));
      note("finished", tries[index]!);
    }
    return { tries };
  },
});
