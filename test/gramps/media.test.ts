import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { decode } from "jpeg-js";
import { expect, test } from "vitest";
import { folderWith } from "../support/process.ts";
import { connect, PNG } from "./support/tree.ts";

const data = PNG.toString("base64");

test("a thumbnail arrives as JPEG, with what was transparent made white", async () => {
  const { api, call, client } = await connect();
  const { content } = await call("get_media_thumbnail", { handle: "O0001", size: 32, region: [0, 0, 50, 50] });
  expect(content).toMatchObject([{ type: "image", mimeType: "image/jpeg" }, { text: "O0001 Portrait (image/png)" }]);
  expect(api.requests.at(-1).path).toBe("/media/portrait/cropped/0/0/50/50/thumbnail/32");
  const picture = decode(Buffer.from(content[0].data, "base64"));
  const colourAt = (x) => [...picture.data.subarray(x * 4, x * 4 + 3)].map((value) => Math.round(value / 50) * 50);
  expect([picture.width, picture.height, colourAt(4), colourAt(28)]).toEqual([32, 16, [200, 0, 0], [250, 250, 250]]);

  const { contents } = await client.readResource({ uri: "gramps://media/O0001/thumbnail" });
  expect(contents).toMatchObject([{ mimeType: "image/jpeg", blob: content[0].data }]);
});

test("a file arrives as a picture, a sound or a document", async () => {
  const { call, client } = await connect();
  const first = async (handle) => (await call("get_media_file", { handle })).content[0];
  expect(await first("O0001")).toEqual({ type: "image", mimeType: "image/png", data });
  expect(await first("O0003")).toMatchObject({ type: "audio", mimeType: "audio/mpeg" });
  const { resource } = await first("O0002");
  expect(resource).toEqual({ uri: "gramps://media/letter/file", mimeType: "text/plain", text: "Dear Tom" });
  expect((await client.readResource({ uri: resource.uri })).contents).toEqual([resource]);
});

test("what is private, missing, too large or of another type is refused, with the reason", async () => {
  const { client, refused } = await connect();
  for (const tool of ["get_media_file", "get_media_thumbnail"]) {
    expect(await refused(tool, { handle: "O0004" })).toMatch(/GRAMPS_MEDIA_ALLOW_PRIVATE/);
    expect(await refused(tool, { handle: "O0005" })).toMatch(/file of O0005 is missing/);
  }
  await expect(client.readResource({ uri: "gramps://media/O0004/file" })).rejects.toThrow(/private/);
  expect(await refused("get_media_thumbnail", { handle: "O0002" })).toMatch(/no thumbnail/);

  const env = { GRAMPS_MEDIA_MAX_BYTES: "50", GRAMPS_MEDIA_ALLOWED_TYPES: "image/*", GRAMPS_MEDIA_ALLOW_PRIVATE: "1" };
  const strict = await connect({ env });
  expect(await strict.refused("get_media_file", { handle: "O0004" })).toMatch(/larger than the 50 bytes/);
  expect(await strict.refused("get_media_file", { handle: "O0002" })).toMatch(/GRAMPS_MEDIA_ALLOWED_TYPES/);
  expect(await strict.refused("create_media", { data })).toMatch(/larger than/);
  expect(await strict.refused("create_media", { data: btoa("A"), mime_type: "text/plain" })).toMatch(/not allowed/);
});

test("an upload is checked before it is sent, and undone as one change", async () => {
  const { ok, refused, snapshot, writes } = await connect();
  expect(await refused("create_media", { data, notes: ["N0404"] })).toMatch(/no note/);
  for (const bad of ["not base64!", `${data.slice(0, 22)}==${data.slice(24)}`, data.slice(0, 41)]) {
    expect(await refused("create_media", { data: bad })).toMatch(/base64/);
  }
  expect(await refused("create_media", { data: btoa("{}"), mime_type: "image/png" })).toMatch(/not image\/png/);
  expect(writes()).toEqual([]);

  const before = snapshot();
  const args = { data: `data:image/png;name=scan;base64,${data}`, description: "Scan", notes: [{ text: "Torn" }] };
  expect(await ok("create_media", args)).toMatch(/Created media O0000 Scan.*\n- Created note/);
  await ok("undo");
  expect(snapshot()).toEqual(before);
});

test("an upload whose description is refused is taken back", async () => {
  const { api, refused } = await connect();
  api.intercept = ({ query }) => (query.message?.includes("describe") ? { status: 400, body: {} } : undefined);
  expect(await refused("create_media", { data, description: "Scan" })).toMatch(/taken back/);
});

test("an upload that can be neither described nor taken back is what undo reverses next", async () => {
  const { api, call, ok, snapshot } = await connect();
  await ok("create_note", { text: "Earlier" });
  const before = snapshot();
  api.intercept = ({ path }) => (path === "/transactions/" ? { status: 400, body: {} } : undefined);
  expect((await call("create_media", { data, description: "Scan" })).text).toMatch(/is in the tree as O0000/);
  api.intercept = () => undefined;
  await ok("undo");
  expect(snapshot()).toEqual(before);
});

test("a file is uploaded by name only from the folder set aside for that", async () => {
  const root = folderWith({ "scans/old photo.png": PNG, "private.txt": "Not for the tree" });
  const { ok, refused } = await connect({ media: { uploadDir: join(root, "scans") } });
  expect(await ok("create_media", { filename: "old photo.png" })).toMatch(/Created media/);
  if (process.platform !== "win32") symlinkSync(join(root, "private.txt"), join(root, "scans/link.txt"));
  for (const filename of ["../private.txt", join(root, "private.txt"), "link.txt", ".", "none.png"]) {
    expect(await refused("create_media", { filename })).toMatch(/no file .* in the upload folder/);
  }
  expect(await (await connect()).refused("create_media", { filename: "a.png" })).toMatch(/GRAMPS_MEDIA_UPLOAD_DIR/);
});
