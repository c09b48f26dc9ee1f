// What every peer serves: TOOLS tools that each add two numbers, on stdio if STDIO is set or --stdio is given.
import { z } from "zod";

export const names = Array.from({ length: Number(process.env.TOOLS ?? 1) }, (_, index) =>
  index === 0 ? "add" : `add_${index}`,
);
export const description = "Add two numbers";
export const schema = () => z.object({ a: z.number(), b: z.number() });
export const add = ({ a, b }) => ({ content: [{ type: "text", text: `${a + b}` }] });
export const isStdio = Boolean(process.env.STDIO) || process.argv.includes("--stdio");
