import { ToolError, z } from "toolwright";
import { setting } from "../settings.ts";
import app from "../toolwright.config.ts";

export default app.tool({
  description: "Pay an expense from the user's own bank account",
  scopes: ["payments"],
  idempotent: true,
  args: { id: z.string().describe("The expense's id"), cents: z.int().describe("Its amount, which the user confirms") },
  consent: { always: true, message: ({ cents }) => `Pay ${(cents / 100).toFixed(2)} from your bank account?` },
  async execute({ id, cents }, { user, services, account, signal }) {
    const expenses = services.expenses.of(user.company);
    const expense = await expenses.find(id);
    if (expense?.state !== "open" || expense.cents !== cents)
      throw new ToolError("No open expense has that id and amount. Use list_expenses to find it.");

    const response = await fetch(`${setting("BANK_API")}/payments`, {
      method: "POST",
      headers: {
        authorization: `Bearer ${await account("bank")}`,
        "content-type": "application/json",
        "idempotency-key": id,
      },
      body: JSON.stringify({ reference: id, cents }),
      signal,
    });
    if (!response.ok) throw new ToolError(`The bank refused the payment, with the status ${response.status}.`);
    await expenses.markPaid(id);
    return `Paid: ${expense.purpose}.`;
  },
});
