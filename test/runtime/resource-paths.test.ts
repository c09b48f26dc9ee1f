import { expect, test } from "vitest";
import { resource } from "../../src/index.ts";
import { clientOf } from "../support/client.ts";

async function read(template, uri) {
  const it = resource({ uri: template, execute: ({ name }: any) => name });
  const { contents } = await (await clientOf({ resources: { it } })).readResource(uri);
  return (contents[0] as any).text;
}

test.each([
  ["docs://pages/{name}", "docs://pages/..%2F..%2F.env"],
  ["docs://pages/{name}", "docs://pages/%2E%2E"],
  ["docs://pages/{name}", "docs://pages/..%5C.env"],
  ["docs://pages/{name}", "docs://pages/%2Fsrv%2F.env"],
  ["docs://pages/{+name}", "docs://pages/a/../../.env"],
  ["docs://pages/{+name}", "docs://pages//srv/.env"],
  ["docs://{+name}", "docs:///srv/.env"],
  ["file://{+name}", "file:///srv/../.env"],
])("%s refuses %s, which would leave its folder", async (template, uri) => {
  await expect(read(template, uri)).rejects.toThrow(/is refused: its "name"/);
});

test.each([
  ["git://branches/{name}", "git://branches/feature%2Flogin", "feature/login"],
  ["git://diff/{name}", "git://diff/main..next", "main..next"],
  ["docs://pages/{+name}", "docs://pages/a/b.md", "a/b.md"],
  ["docs://pages{+name}", "docs://pages/a/b.md", "/a/b.md"],
  ["file://{+name}", "file:///srv/a.md", "/srv/a.md"],
  ["docs://find{?name}", "docs://find?name=..%2Fa", "../a"],
])("%s reads %s", async (template, uri, name) => {
  expect(await read(template, uri)).toBe(name);
});
