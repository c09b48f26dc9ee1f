import { join } from "node:path";
import { defineApp } from "toolwright";
import { openNotebook } from "./notebook.ts";

export default defineApp({
  name: "notes",
  version: "1.0.0",
  instructions: "A notebook that lasts between conversations. Search it before you write a new note.",
  services: async () => ({ notebook: await openNotebook(process.env.NOTES_DIR ?? join(import.meta.dirname, "data")) }),
});
