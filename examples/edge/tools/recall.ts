import { z } from "toolwright";
import app from "../toolwright.config.ts";

export default app.tool({
  description: "Send a parcel back to its sender",
  consent: true,
  args: { code: z.string() },
  execute: ({ code }) => `${code} goes back to its sender.`,
});
