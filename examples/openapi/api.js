// The API that library.yaml describes. It knows nothing of Toolwright. Start it with `node api.js`.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

export async function startApi({ port, key }) {
  const books = new Map([
    [1, { id: 1, title: "Emma", author: "Jane Austen", copies: 2 }],
    [2, { id: 2, title: "Persuasion", author: "Jane Austen", copies: 0 }],
    [3, { id: 3, title: "Middlemarch", author: "George Eliot", copies: 1 }],
  ]);
  let lastId = books.size;

  async function answer(request) {
    if (request.headers["x-api-key"] !== key) return [401, { message: "The key is missing or wrong." }];
    const { pathname, searchParams } = new URL(request.url, "http://localhost");
    if (pathname === "/books" && request.method === "POST") {
      lastId++;
      const book = { id: lastId, copies: 1, ...(await json(request)) };
      books.set(book.id, book);
      return [201, book];
    }
    if (pathname === "/books") {
      const author = searchParams.get("author");
      return [200, { books: [...books.values()].filter((book) => author === null || book.author === author) }];
    }
    const book = books.get(Number(pathname.replace("/books/", "")));
    if (!book) return [404, { message: "There is no such book." }];
    if (request.method === "GET") return [200, book];
    books.delete(book.id);
    return [204];
  }

  async function handle(request, response) {
    const [status, body] = await answer(request).catch(() => [400, { message: "The body is not JSON." }]);
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  }

  const server = createServer((request, response) => void handle(request, response));
  await once(server.listen(port, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, books, server };
}

if (process.argv[1] === import.meta.filename) {
  const { url } = await startApi({ port: Number(process.env.PORT ?? 8080), key: "example-key" });
  console.log(`The library's API is at ${url}, and its key is "example-key".`);
}
