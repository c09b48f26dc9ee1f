import { z } from "toolwright";

export const column = z.enum(["open", "doing", "done"]);
export const ticket = z.object({ id: z.number(), title: z.string(), column });

/** These tickets are invented. */
export const sampleTickets: z.infer<typeof ticket>[] = [
  { id: 1, title: "Invoices show the wrong currency", column: "open" },
  { id: 2, title: "Export a report as CSV", column: "open" },
  { id: 3, title: "Search is slow on long lists", column: "doing" },
  { id: 4, title: "Reset a password by email", column: "done" },
];
