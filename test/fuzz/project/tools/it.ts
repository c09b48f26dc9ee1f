import { tool, z } from "toolwright";

export const typed = tool({
  args: {
    region: z.string().meta({ "x-mcp-header": "Region" }).optional(),
    count: z.int().default(1),
    rows: z.array(z.object({ name: z.string(), kind: z.enum(["a", "b"]).optional() })).optional(),
  },
  execute: ({ count }, { progress, log }) => (progress({ percent: 1 }), log.info("Ran"), `${count}`),
});

export const plain = tool({
  inputSchema: {
    type: "object",
    properties: { tags: { type: "array", uniqueItems: true }, when: { type: "string", format: "date-time" } },
  },
  execute: () => "ok",
});

export const asks = tool({
  readOnly: true,
  async execute(_, { input, sample, roots, consent }) {
    await Promise.all([input("who", "Who?", { name: z.string() }), sample("say", "Hello"), roots()]);
    await consent("sure", "Sure?");
    return "ok";
  },
});

export const guarded = tool({ consent: true, args: { note: z.unknown().optional() }, execute: () => "ok" });

export const job = tool({
  task: true,
  args: { asks: z.boolean().default(false), note: z.unknown().optional() },
  execute: async (args, { input }) => (args.asks ? input("who", "Who?", { name: z.string() }) : "ok"),
});

export const broken = tool({ execute: () => Promise.reject(new TypeError("A bug.")) });
