import { image, z } from "toolwright";
import app from "../toolwright.config.ts";

const id = z.int().describe("The order's id");

/** One pixel stands in for a photo. */
const PHOTO = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

export const list = app.tool({
  description: "List the customer's orders",
  args: { limit: z.int().min(1).default(10) },
  output: { orders: z.array(z.object({ id, item: z.string(), status: z.string() })) },
  readOnly: true,
  execute: ({ limit }, { user, services }) => ({ orders: services.orders.of(user?.id).slice(0, limit) }),
});

export const photo = app.tool({
  description: "Get a photo of an order's parcel",
  args: { id },
  readOnly: true,
  execute({ id }, { user, services, progress }) {
    const order = services.orders.get(user?.id, id);
    progress({ percent: 50, message: "Asking the warehouse" });
    return [`The parcel with the ${order.item}:`, image(PHOTO, "image/png")];
  },
});

export const redirect = app.tool({
  description: "Send an order to another address, which the customer is asked for",
  args: { id },
  async execute({ id }, { user, services, input }) {
    const order = services.orders.get(user?.id, id);
    const { address } = await input("address", `Where should the ${order.item} go?`, { address: z.string() });
    order.address = address;
    return `Order ${id} goes to ${address}.`;
  },
});

export const refund = app.tool({
  description: "Refund an order",
  args: { id },
  consent: { message: ({ id }, { user, services }) => `Refund the ${services.orders.get(user?.id, id).item}?` },
  destructive: true,
  execute({ id }, { user, services }) {
    services.orders.get(user?.id, id).status = "refunded";
    return `Order ${id} is refunded.`;
  },
});
