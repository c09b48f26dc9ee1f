import app from "../toolwright.config.ts";

export default app.tool({
  description: "Say where a parcel is",
  readOnly: true,
  rateLimit: { calls: 6, per: "1m" },
  args: {
    type: "object",
    properties: { code: { type: "string", pattern: "^(\\p{Lu}+-?)+\\d{4}$", description: "Such as PX-1234" } },
    required: ["code"],
  },
  execute: ({ code }) => `${String(code)} is on its way.`,
});
