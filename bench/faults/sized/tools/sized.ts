import { text, tool, z } from "toolwright";

const count = (length: number): number[] => Array.from({ length }, (_, index) => index);
const row = z.object({ id: z.int(), name: z.string(), tags: z.array(z.string()).optional() });
const fields = count(Number(process.env.FIELDS ?? 1)).map((index) => [`field_${index}`, z.int().optional()]);

const fillers = count(Number(process.env.TOOLS ?? 0)).map((index) => [
  `filler_${index}`,
  tool({
    description: "Stands for any tool",
    args: { row, [`own_${index}`]: z.string().optional() },
    execute: () => "ok",
  }),
]);

const tools = {
  ...Object.fromEntries(fillers),
  take_rows: tool({ args: { rows: z.array(row) }, execute: ({ rows }) => `${rows.length}` }),
  take_text: tool({ args: { text: z.string() }, execute: (args) => `${args.text.length}` }),
  take_fields: tool({ args: Object.fromEntries(fields), execute: (args) => `${Object.keys(args).length}` }),
  give_rows: tool({
    args: { size: z.int() },
    output: { rows: z.array(row) },
    execute: ({ size }) => ({ rows: count(size).map((id) => ({ id, name: `Row ${id}` })) }),
  }),
  give_lines: tool({ args: { size: z.int() }, execute: ({ size }) => "A line of usual length.\n".repeat(size) }),
  give_blocks: tool({ args: { size: z.int() }, execute: ({ size }) => count(size).map((id) => text(`Block ${id}`)) }),
};

module.exports = Object.fromEntries(Object.entries<object>(tools).map(([name, made]) => [name, { ...made, name }]));
