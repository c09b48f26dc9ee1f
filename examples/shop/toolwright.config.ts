import { defineApp } from "toolwright";
import { openOrders } from "./orders.ts";

export default defineApp({
  name: "shop",
  version: "1.0.0",
  auth: true,
  // This is who calls on stdio and from the command line. An agent says who its user is.
  localUser: { id: "ada" },
  services: () => ({ orders: openOrders() }),
});
