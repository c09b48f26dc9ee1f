import { ToolError, z } from "toolwright";
import { column, ticket } from "../tickets.ts";
import app from "../toolwright.config.ts";

export const move = app.tool({
  description: "Move a ticket to another column",
  args: { id: z.number(), column },
  output: { tickets: z.array(ticket) },
  idempotent: true,
  viewOnly: true,
  execute({ id, column }, { services: { tickets } }) {
    const found = tickets.get(id);
    if (!found) throw new ToolError(`There is no ticket #${id}.`);
    tickets.set(id, { ...found, column });
    return { tickets: [...tickets.values()] };
  },
});

export const remove = app.tool({
  description: "Delete a ticket for good",
  args: { id: z.number() },
  output: { tickets: z.array(ticket) },
  destructive: true,
  // A click in a view is no consent, so the user is asked all the same.
  consent: true,
  execute({ id }, { services: { tickets } }) {
    if (!tickets.delete(id)) throw new ToolError(`There is no ticket #${id}.`);
    return { tickets: [...tickets.values()] };
  },
});
