import { link, ToolError, z } from "toolwright";
import { title } from "../notebook.ts";
import app from "../toolwright.config.ts";

export const write = app.tool({
  description: "Write a note. If the title is taken, the user chooses whether to add to that note or replace it.",
  args: { title, text: z.string().describe("Markdown") },
  async execute({ title, text }, { services: { notebook }, input, notify }) {
    if ((await notebook.read(title)) !== undefined) {
      const { how } = await input("how", `"${title}" exists already.`, { how: z.enum(["append", "replace"]) });
      // The note may have changed while the user was deciding.
      const existing = await notebook.read(title);
      if (how === "append" && existing !== undefined) text = `${existing}\n\n${text}`;
    }
    await notebook.write(title, text);
    const uri = `notes://${encodeURIComponent(title)}`;
    notify.listChanged("resources");
    notify.resourceUpdated(uri);
    return [`Saved "${title}".`, link({ uri, name: title })];
  },
});

export const search = app.tool({
  description: "Find the notes whose title or text contains some words",
  args: { words: z.string().default("").describe("Leave out to get every note"), limit: z.int().min(1).default(20) },
  output: { notes: z.array(z.object({ title: z.string(), text: z.string() })) },
  readOnly: true,
  async execute({ words, limit }, { services: { notebook } }) {
    const titles = await notebook.titles();
    const all = await Promise.all(titles.map(async (title) => ({ title, text: (await notebook.read(title)) ?? "" })));
    const wanted = words.toLowerCase().split(/\s+/);
    const notes = all.filter(({ title, text }) =>
      wanted.every((word) => `${title} ${text}`.toLowerCase().includes(word)),
    );
    return { notes: notes.slice(0, limit) };
  },
});

export const remove = app.tool({
  description: "Delete a note",
  args: { title },
  destructive: true,
  async execute({ title }, { services: { notebook }, notify }) {
    if ((await notebook.read(title)) === undefined)
      throw new ToolError(`There is no note "${title}". Try notes_search.`);
    await notebook.remove(title);
    notify.listChanged("resources");
    return `Deleted "${title}".`;
  },
});
