import { createTestClient } from "toolwright/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { startApi } from "./api.js";

async function openLibrary() {
  const api = await startApi({ port: 0, key: "example-key" });
  vi.stubEnv("LIBRARY_URL", api.url);
  vi.stubEnv("OPENAPI_AUTH_KEY", "example-key");
  const client = await createTestClient({ source: import.meta.dirname });
  onTestFinished(async () => {
    await client.close();
    api.server.close();
    vi.unstubAllEnvs();
  });
  return { api, client };
}

test("a book is added, and is removed only with consent", async () => {
  const { api, client } = await openLibrary();
  const added = await client.call("add_book", { title: "Adam Bede", author: "George Eliot" });
  expect(added.structuredContent).toEqual({ id: 4, title: "Adam Bede", author: "George Eliot", copies: 1 });

  await client.call("remove_book", { id: 4 }, { consent: false });
  expect(api.books.has(4)).toBe(true);
  await client.call("remove_book", { id: 4 }, { consent: true });
  expect((await client.call("get_book", { id: 4 })).text).toContain("There is no such book.");
});
