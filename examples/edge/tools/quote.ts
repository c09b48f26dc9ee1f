import { z } from "toolwright";
import app from "../toolwright.config.ts";

// A near miss is repaired: the weight "2.5" arrives as the number 2.5.
export default app.tool({
  description: "Quote the price of a parcel, in cents",
  readOnly: true,
  args: { kilograms: z.number().positive().max(30), express: z.boolean().default(false) },
  execute: ({ kilograms, express }) => Math.ceil(kilograms) * (express ? 450 : 200),
});
