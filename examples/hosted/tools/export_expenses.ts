import { file } from "toolwright";
import type { Expense } from "../expenses.ts";
import app from "../toolwright.config.ts";

export default app.tool({
  description: "Give the user all of the company's expenses as a CSV file",
  scopes: ["expenses"],
  readOnly: true,
  rateLimit: { calls: 10, per: "minute" },
  execute: (_, { user, services }) => file(toCsv(services.expenses.of(user.company).all()), { name: "expenses.csv" }),
});

/** The rows stream from the database into the file, so its size does not matter. */
async function* toCsv(batches: AsyncIterable<Expense[]>): AsyncGenerator<string> {
  yield "purpose,amount,state\r\n";
  for await (const batch of batches) {
    for (const { purpose, cents, state } of batch) yield `${toCell(purpose)},${(cents / 100).toFixed(2)},${state}\r\n`;
  }
}

/** A spreadsheet would run a text that starts like a formula, so such a text gets an apostrophe. */
function toCell(text: string): string {
  return `"${text.replace(/^\s*[=+@-]/, "'$&").replaceAll('"', '""')}"`;
}
