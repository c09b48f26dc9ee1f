import { randomUUID } from "node:crypto";
import { z } from "toolwright";
import app from "../toolwright.config.ts";

export default app.tool({
  description: "Record one expense of the user's company",
  scopes: ["expenses"],
  destructive: false,
  args: { purpose: z.string().min(1).describe("What it was for"), cents: z.int32().positive().describe("The amount") },
  async execute(expense, { user, services }) {
    const id = randomUUID();
    await services.expenses.of(user.company).add([{ id, ...expense }]);
    return { id };
  },
});
