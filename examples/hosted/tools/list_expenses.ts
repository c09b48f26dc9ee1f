import app from "../toolwright.config.ts";

export default app.tool({
  description: "List up to 100 of the company's expenses that have not been paid",
  scopes: ["expenses"],
  readOnly: true,
  execute: async (_, { user, services }) => ({ expenses: await services.expenses.of(user.company).open() }),
});
