import { appendFileSync } from "node:fs";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { tool, ToolError, z } from "toolwright";

export const add = tool({ name: "add", args: { a: z.number(), b: z.number() }, execute: ({ a, b }) => `${a + b}` });

export const refuse = tool({ name: "refuse", execute: () => Promise.reject(new ToolError("Not today.")) });

export const crash = tool({ name: "crash", execute: () => Promise.reject(new TypeError("A bug.")) });

export const text = tool({
  name: "text",
  args: { lines: z.int() },
  execute: ({ lines }) => `${"x".repeat(79)}\n`.repeat(lines),
});

/** Data is never cut. It is also sent as text, which `textBytes` limits. */
export const data = tool({
  name: "data",
  args: { bytes: z.int() },
  execute: ({ bytes }) => ({ x: "x".repeat(bytes) }),
});

export const report = tool({
  name: "report",
  args: { times: z.int(), bytes: z.int().default(10) },
  async execute({ times, bytes }, { progress }) {
    for (let done = 0; done < times; done++, await nextTurn()) progress({ message: "x".repeat(bytes) });
    return "done";
  },
});

export const greet = tool({
  name: "greet",
  readOnly: true,
  execute: async (_, { input }) => `Hello ${(await input("name", "Who?", { name: z.string() })).name}`,
});

export const guarded = tool({ name: "guarded", consent: "always", execute: () => "allowed" });

export const limited = tool({ name: "limited", rateLimit: { calls: 1e9, per: "day" }, execute: () => "counted" });

export const announce = tool({ name: "announce", execute: (_, { notify }) => notify.listChanged("tools") });

export const pause = tool({
  name: "pause",
  args: { ms: z.int() },
  execute: ({ ms }, { signal }) => sleep(ms, "rested", { signal }),
});

let holding = 0;

/** Runs until it is cancelled. */
export const hold = tool({
  name: "hold",
  execute(_, { signal, progress }) {
    holding++;
    progress({ message: "holding" });
    return new Promise((resolve) => signal.addEventListener("abort", () => resolve(holding--)));
  },
});

export const held = tool({ name: "held", execute: () => `${holding}` });

/** Each run of a step leaves a line in the file TRAIL. */
export const errand = tool({
  name: "errand",
  args: { id: z.string(), asks: z.boolean().default(false), ms: z.int().default(0), bytes: z.int().default(0) },
  task: true,
  async execute({ id, asks, ms, bytes }, { step, input }) {
    const work = (name: string) => async (): Promise<string> => {
      await sleep(ms);
      appendFileSync(process.env.TRAIL!, `${id} ${name}\n`);
      return "x".repeat(bytes);
    };
    await step("first", work("first"));
    if (asks) await input("name", "Who?", { name: z.string() });
    await step("second", work("second"));
    return `done ${id}`;
  },
});
