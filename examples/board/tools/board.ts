import { result, z } from "toolwright";
import { ticket } from "../tickets.ts";
import app from "../toolwright.config.ts";

export default app.tool({
  description: "Show the tickets as a board, on which the user can move them",
  output: { tickets: z.array(ticket) },
  readOnly: true,
  destructive: false,
  openWorld: false,
  view: "./board.view.tsx",
  execute(_, { services }) {
    const tickets = [...services.tickets.values()];
    // This is all that a client without views shows.
    const lines = tickets.map(({ id, title, column }) => `#${id} ${title} (${column})`);
    return result({ text: lines.join("\n") || "There are no tickets.", data: { tickets } });
  },
});
