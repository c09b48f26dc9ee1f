import { join } from "node:path";
import { defineApp } from "toolwright";
import { openMailer } from "./mailer.ts";

export default defineApp({
  name: "campaign",
  version: "1.0.0",
  services: async () => ({ mailer: await openMailer(join(import.meta.dirname, "data")) }),
});
