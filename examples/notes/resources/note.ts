import app from "../toolwright.config.ts";

export default app.resource({
  uri: "notes://{title}",
  description: "One note",
  mimeType: "text/markdown",
  list: async ({ services }) =>
    (await services.notebook.titles()).map((name) => ({ uri: `notes://${encodeURIComponent(name)}`, name })),
  complete: {
    title: async (typed, { services }) => (await services.notebook.titles()).filter((name) => name.includes(typed)),
  },
  execute: ({ title }, { services }) => services.notebook.read(title),
});
