import { ToolError } from "toolwright";

export interface Order {
  id: number;
  customer: string;
  item: string;
  address: string;
  status: "paid" | "refunded";
}

/** Opens a few invented orders, which are kept in memory. */
export function openOrders(): { of(customer: unknown): Order[]; get(customer: unknown, id: number): Order } {
  const orders: Order[] = [
    { id: 1, customer: "ada", item: "Teapot", address: "1 Example Street", status: "paid" },
    { id: 2, customer: "ada", item: "Kettle", address: "1 Example Street", status: "paid" },
    { id: 3, customer: "bob", item: "Toaster", address: "2 Sample Road", status: "paid" },
  ];
  const of = (customer: unknown): Order[] => orders.filter((order) => order.customer === customer);
  return {
    of,
    get(customer, id) {
      const order = of(customer).find((candidate) => candidate.id === id);
      if (!order) throw new ToolError(`You have no order ${id}. Use orders_list to get an id.`);
      return order;
    },
  };
}
