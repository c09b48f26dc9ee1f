import { defineApp } from "toolwright";
import { apiKeys } from "toolwright/server";

export default defineApp({
  authenticate: apiKeys([{ key: process.env.API_KEY, user: { id: "bench" } }]),
  sources: ["../project"],
});
