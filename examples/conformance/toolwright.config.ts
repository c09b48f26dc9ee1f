import { defineApp } from "toolwright";

export default defineApp({
  limits: { taskSteps: 20 },
  name: "conformance",
  version: "1.0.0",
  // One scenario checks that a schema is listed exactly as it was written.
  target: "raw",
  instructions: "The fixtures that the official MCP conformance suite expects a server to have.",
});
