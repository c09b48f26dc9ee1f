import { createTestClient } from "toolwright/testing";
import { expect, onTestFinished, test } from "vitest";
import { startApi } from "./api.js";

async function openLibrary() {
  const api = await startApi({ port: 0, key: "example-key" });
  const client = await createTestClient({
    source: {
      openapi: new URL("library.yaml", import.meta.url),
      baseUrl: api.url,
      credentials: { key: "example-key" },
    },
    code: true,
  });
  onTestFinished(async () => {
    await client.close();
    api.server.close();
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

test("one script does a job of several steps, with a consent in the middle", async () => {
  const { api, client } = await openLibrary();
  const code = `
    const { books } = await tools.list_books({ author: "Jane Austen" });
    const lost = books.find((book) => book.copies === 0);
    const added = await tools.add_book({ title: lost.title, author: lost.author, copies: 3 });
    await tools.remove_book({ id: lost.id });
    return (await tools.get_book({ id: added.id })).copies;
  `;
  const booksWhenAsked: number[][] = [];
  const consent = () => {
    booksWhenAsked.push([...api.books.keys()]);
    return true;
  };

  const result = await client.call("run_code", { code }, { consent });
  expect(result).toMatchObject({ isError: false, text: "3" });
  expect(result.questions[0].message).toContain("remove_book");
  // The script waited before the removal, and did not add the book again afterwards.
  expect(booksWhenAsked).toEqual([[1, 2, 3, 4]]);
  expect([...api.books.keys()]).toEqual([1, 3, 4]);
});
