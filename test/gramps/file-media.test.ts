import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { decode, encode } from "jpeg-js";
import { PNG } from "pngjs";
import { describe, expect, test } from "vitest";
import { gramps } from "../../src/gramps/index.ts";
import { clientOf } from "../support/client.ts";
import { folderWith } from "../support/process.ts";
import { forms, toArchive, toXml, writeTree } from "./support/files.js";
import { smallTree } from "./support/tree.ts";

const COLOURS = { red: [255, 0, 0], green: [0, 255, 0], blue: [0, 0, 255], black: [0, 0, 0], white: [255, 255, 255] };

/** A picture of 128 by 64 pixels whose quarters are red, green, blue and black. The black one is transparent in a PNG. */
function quarters() {
  const data = Buffer.alloc(128 * 64 * 4);
  for (let at = 0; at < 128 * 64; at++) {
    const quarter = (at % 128 < 64 ? 0 : 1) + (at < 128 * 32 ? 0 : 2);
    data.set([...Object.values(COLOURS)[quarter]!, quarter === 3 ? 0 : 255], at * 4);
  }
  return { width: 128, height: 64, data };
}

const png = () => PNG.sync.write(Object.assign(new PNG(), quarters()));

function photo(orientation) {
  const exif = Buffer.from(
    `ffe10022 457869660000 4d4d002a00000008 0001 0112000300000001 000${orientation}0000 00000000`.replaceAll(" ", ""),
    "hex",
  );
  const jpeg = encode(quarters(), 95).data;
  return Buffer.concat([jpeg.subarray(0, 2), exif, jpeg.subarray(2)]);
}

/** Returns a thumbnail's size, and the colours of its quarters in reading order. */
function describePicture({ content, text }) {
  expect(content[0].mimeType, text).toBe("image/jpeg");
  const { width, height, data } = decode(Buffer.from(content[0].data, "base64"));
  const colourAt = (x, y) => {
    const at = 4 * (Math.floor(y * height) * width + Math.floor(x * width));
    return Object.keys(COLOURS).find((name) =>
      COLOURS[name].every((value, channel) => Math.abs(data[at + channel]! - value) < 40),
    );
  };
  return `${width}x${height} ${[0.25, 0.75].flatMap((y) => [0.25, 0.75].map((x) => colourAt(x, y))).join(" ")}`;
}

const open = (options) => clientOf(gramps({ env: {}, ...options }));
const mediaAt = (paths, mime = "text/plain") =>
  paths.map((path, at) => ({ handle: `m${at}`, gramps_id: `O${at}`, path, mime }));

async function thumbnailOf(bytes, args = {}, media = {}) {
  const tree = { media: mediaAt(["scan"], "image/png"), files: { scan: bytes } };
  const client = await open({ ...(await writeTree(folderWith(), ".gpkg", tree)), media });
  return client.call("get_media_thumbnail", { handle: "O0", ...args }) as any;
}

test.each(forms)("the files of a %s are shown, unless they are private or missing", async (form) => {
  const tree = smallTree();
  const client = await open({ ...(await writeTree(folderWith(), form, tree)), privacy: "show-all" });
  const file = (handle): any => client.call("get_media_file", { handle });
  expect((await file("O0001")).content[0].data).toBe(tree.files["portrait.png"].toString("base64"));
  expect((await file("O0002")).content[0].resource.text).toBe("Dear Tom");
  expect((await file("O0004")).text).toContain("is marked private");
  expect((await file("O0005")).text).toMatch(/The file of O0005 is not in the (package|folder)/);
  expect((await client.call("get_media_thumbnail", { handle: "O0002" })).text).toContain("has no thumbnail");
});

describe("a thumbnail", () => {
  test("is scaled down but never up, on white, and can be of a region", async () => {
    expect(describePicture(await thumbnailOf(png(), { size: 50 }))).toBe("50x25 red green blue white");
    expect(describePicture(await thumbnailOf(png()))).toBe("128x64 red green blue white");
    expect(describePicture(await thumbnailOf(png(), { region: [50, 0, 100, 100] }))).toBe(
      "64x64 green green white white",
    );
  });

  test.each([
    [1, "128x64 red green blue black"],
    [2, "128x64 green red black blue"],
    [3, "128x64 black blue green red"],
    [4, "128x64 blue black red green"],
    [5, "64x128 red blue green black"],
    [6, "64x128 blue red black green"],
    [7, "64x128 black green blue red"],
    [8, "64x128 green black red blue"],
  ])("of a photo with the orientation %i is upright", async (orientation, expected) => {
    expect(describePicture(await thumbnailOf(photo(orientation)))).toBe(expected);
  });

  test("is refused for a picture that is damaged, too large or of another type", async () => {
    const vast = png();
    vast.writeUInt32BE(1e8, 16);
    expect((await thumbnailOf(vast)).text).toContain("has more than 52428800 pixels");
    expect((await thumbnailOf(png().subarray(0, 60))).text).toContain("It is damaged");
    expect((await thumbnailOf(photo(1), {}, { maxBytes: 10 })).text).toContain("GRAMPS_MEDIA_MAX_BYTES allows");
    expect((await thumbnailOf(Buffer.from("GIF89a"))).text).toContain("is image/gif, which has no thumbnail");
  });
});

describe("a tree's paths", () => {
  async function textsOf(options, count) {
    const client = await open(options);
    const calls = Array.from({ length: count }, (_, at): any => client.call("get_media_file", { handle: `O${at}` }));
    return (await Promise.all(calls)).map(({ content, text }) => content[0].resource?.text ?? text);
  }

  test("lead only into the folder that the user named", async () => {
    const root = folderWith({
      "secret.txt": "Secret",
      "scans/a.txt": "A",
      "scans/1850/b.txt": "B",
      "scans-2/c.txt": "Secret",
    });
    symlinkSync(join(root, "secret.txt"), join(root, "scans/link.txt"));
    const inside = ["a.txt", join(root, "scans/a.txt"), "b.txt"];
    const outside = ["../secret.txt", join(root, "secret.txt"), "link.txt", "../scans-2/c.txt", "1850", ""];
    const tree = { mediaPath: join(root, "scans/1850"), media: mediaAt([...inside, ...outside]) };
    const { file } = await writeTree(root, ".gramps", tree);
    expect(await textsOf({ file, media: { dir: join(root, "scans") } }, 9)).toEqual([
      "A",
      "A",
      "B",
      ...outside.map(() => expect.stringContaining("is not in the folder")),
    ]);
    expect(await textsOf({ file }, 9)).toEqual(Array(9).fill(expect.stringContaining("set GRAMPS_MEDIA_DIR")));
  });

  test("find a package's files under the names that Gramps gives them", async () => {
    const long = `${"Très ancien/".repeat(12)}a.txt`;
    const xml = toXml({ media: mediaAt(["home/ann/a.txt", "C:\\Scans\\b.txt", long]) });
    const archive = await toArchive({ "/home/ann/a.txt": "A", "Scans/b.txt": "B", [long]: "C", "data.gramps": xml });
    expect(await textsOf({ file: join(folderWith({ "t.gpkg": archive }), "t.gpkg") }, 3)).toEqual(["A", "B", "C"]);
  });
});
