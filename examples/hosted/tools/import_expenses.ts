import { ToolError } from "toolwright";
import type { NewExpense } from "../expenses.ts";
import app from "../toolwright.config.ts";

const MESSAGE = "Choose a text file with one expense on each line, such as: 12.50 Taxi to the airport";

export default app.tool({
  description: "Import expenses from a file, which the user is asked for",
  scopes: ["expenses"],
  destructive: false,
  // A task waits for the file as long as the user takes, and through restarts.
  task: { prepare: (_, { user }) => ({ company: user.company }) },
  async execute(_, { upload, step, prepared, services }) {
    const list = await upload("list", MESSAGE, { accept: [".txt"], maxBytes: "10MB" });
    const lines = (await list.text()).split("\n").map((line) => line.trim());
    const count = await step("add", async ({ idempotencyKey }) => {
      const expenses = lines.filter(Boolean).map((line, index) => toExpense(line, `${idempotencyKey}-${index}`));
      await services.expenses.of(prepared.company).add(expenses);
      return expenses.length;
    });
    return `Imported ${count} expenses from ${list.name}.`;
  },
});

function toExpense(line: string, id: string): NewExpense {
  const [, whole, cents, purpose] = /^(\d{1,7})\.(\d\d)\s+(.+)$/.exec(line) ?? [];
  if (purpose !== undefined) return { id, purpose, cents: Number(`${whole}${cents}`) };
  throw new ToolError(`Nothing was imported, because this line is not an amount and a purpose: ${line.slice(0, 200)}`);
}
