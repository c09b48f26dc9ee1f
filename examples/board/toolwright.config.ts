import { defineApp } from "toolwright";
import { sampleTickets } from "./tickets.ts";

export default defineApp({
  name: "board",
  version: "1.0.0",
  services: () => ({ tickets: new Map(sampleTickets.map((ticket) => [ticket.id, ticket])) }),
});
