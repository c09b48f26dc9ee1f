import { defineApp } from "toolwright";

export default defineApp({
  auth: false,
  authenticate: (request) => (request.headers.get("authorization") === "Bearer ada" ? { id: "ada" } : undefined),
  allowedOrigins: ["https://app.example"],
  // A question that gets no usable answer ends soon.
  limits: { pageSize: 2, questionTtl: 1000, taskWait: 200 },
});
