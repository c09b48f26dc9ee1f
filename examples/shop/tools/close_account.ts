import app from "../toolwright.config.ts";

export default app.tool({
  description: "Close the customer's account after a cool-off of one day, in which the task can be cancelled",
  task: true,
  destructive: true,
  async execute(_, { user, sleep }) {
    await sleep("cool-off", "1d");
    return `The account of ${user?.id} is closed.`;
  },
});
