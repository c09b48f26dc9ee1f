import { once } from "node:events";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { documentOf, fileOf, importApi } from "../sources/support/openapi.ts";
import { clientOf } from "../support/client.ts";
import { listenFor } from "../support/stores.ts";
import { bytesOf, linkOf, sha256 } from "./support.ts";

const documentFor = (method) => documentOf({ "/invoices/7": { [method]: { operationId: "run" } } });
const PDF = { "content-type": "application/pdf" };

async function replyWith(headers, body = bytesOf(100), options = {}) {
  const { client } = await importApi(documentFor("get"), { answer: () => [200, headers, body], ...options });
  return client.call("run");
}

/** Imports an API whose replies the test writes by hand. */
async function clientOn(method, handler, limits = {}) {
  return clientOf({ source: { openapi: fileOf(documentFor(method)), baseUrl: await listenFor(handler) }, limits });
}

test("a reply of bytes becomes a file, also past maxResponse", async () => {
  const bytes = bytesOf(1_000_000);
  const link = linkOf(await replyWith(PDF, bytes, { location: { maxResponse: "1KB" } }));
  expect(link).toMatchObject({ name: "7.pdf", mimeType: "application/pdf", size: bytes.length });
  expect(sha256(readFileSync(fileURLToPath(link.uri)))).toBe(sha256(bytes));
});

test.each([
  ['attachment; filename="March; final.pdf"', "March; final.pdf"],
  ["attachment; filename=plain.pdf; size=100", "plain.pdf"],
  ["attachment; filename=\"Zoe.pdf\"; filename*=UTF-8''Zo%C3%AB.pdf", "Zoë.pdf"],
  [`inline; filename="${Buffer.from("Zoë.pdf").toString("latin1")}"`, "Zoë.pdf"],
  ['attachment; filename="../../.profile"', "_.._.profile"],
  ['attachment; filename=""', "7.pdf"],
])("with %s it is named %s", async (disposition, name) => {
  expect(linkOf(await replyWith({ ...PDF, "content-disposition": disposition })).name).toBe(name);
});

test.each([
  ["audio", { "content-type": "audio/mpeg" }, 100, "7.mp3"],
  ["a picture that no model takes", { "content-type": "image/png" }, 4_000_000, "7.png"],
  ["bytes of no type", {}, 100, "7"],
  ["bytes of a malformed type", { "content-type": "p d f" }, 100, "7"],
])("%s becomes a file", async (_, headers, size, name) => {
  expect(linkOf(await replyWith(headers, bytesOf(size)))).toMatchObject({ name, size });
});

test("a reply that breaks off is no file", async () => {
  const client = await clientOn("get", (_, response) => {
    response.writeHead(200, PDF).write(bytesOf(100), () => response.destroy());
  });
  const outcome = await client.call("run");
  expect(outcome.isError).toBe(true);
  expect(outcome.text).toMatch(/^The request to http:\S+ failed/);
});

test("a write whose file is too large says that it was carried out, and stops reading", async () => {
  let closed: Promise<unknown>;
  const endless = (_, response) => {
    closed = once(response, "close");
    response.writeHead(201, PDF).write(bytesOf(1_000_000));
  };
  const outcome = await (await clientOn("post", endless, { fileBytes: "1KB" })).call("run");
  expect(outcome.text).toContain(
    "larger than the limit of 1 KB.\nThe API answered 201, so the request was carried out.",
  );
  await closed;
});
