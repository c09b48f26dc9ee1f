import { defineApp } from "toolwright";

export default defineApp({
  name: "conformance",
  version: "1.0.0",
  instructions: "The fixtures that the official MCP conformance suite expects a server to have.",
});
