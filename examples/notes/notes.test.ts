import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createTestClient } from "toolwright/testing";
import { expect, onTestFinished, test } from "vitest";
import { openNotebook } from "./notebook.ts";

test("a note can be written, added to, found, read and deleted", async () => {
  const folder = mkdtempSync(join(tmpdir(), "notes-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const client = await createTestClient({
    source: import.meta.dirname,
    services: { notebook: await openNotebook(folder) },
  });
  onTestFinished(() => client.close());

  await client.call("notes_write", { title: "To buy", text: "Milk" });
  await client.call("notes_write", { title: "To buy", text: "Tea" }, { answers: { how: { how: "append" } } });
  const found = await client.call("notes_search", { words: "tea buy" });
  expect(found.structuredContent).toEqual({ notes: [{ title: "To buy", text: "Milk\n\nTea" }] });
  expect(await client.listResources()).toMatchObject([{ uri: "notes://To%20buy" }]);
  expect((await client.readResource("notes://To%20buy")).contents).toMatchObject([{ text: "Milk\n\nTea" }]);

  expect((await client.call("notes_write", { title: "../escape", text: "" })).isError).toBe(true);
  expect((await client.call("notes_remove", { title: "To buy" })).text).toBe('Deleted "To buy".');
  expect((await client.call("notes_remove", { title: "To buy" })).isError).toBe(true);
});
