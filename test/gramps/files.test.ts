import { readdirSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { DatabaseSync } from "@photostructure/sqlite";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { findDesktopTrees } from "../../src/gramps/file/desktop-trees.ts";
import { gramps } from "../../src/gramps/index.ts";
import { clientOf } from "../support/client.ts";
import { folderWith } from "../support/process.ts";
import { answersOf, inOrderOfIds } from "./support/answers.ts";
import { forms, toArchive, toXml, writeDesktopTree, writeTree } from "./support/files.js";
import { person, smallTree, startApi } from "./support/tree.ts";

const open = (options) => clientOf(gramps({ env: {}, privacy: "show-all", ...options }));
const statsOf = async (options) => (await (await open(options)).call("get_tree_stats")).text;

/** Returns what the tools say of a file with these bytes. */
function statsOfFile(name, bytes, options = {}) {
  return statsOf({ file: join(folderWith({ [name]: bytes }), name), ...options });
}

/** Opens a desktop tree as Gramps does, to change it. */
function edit(folder) {
  const database = new DatabaseSync(join(folder, "sqlite.db"), { timeout: 0 });
  onTestFinished(() => database.close());
  return database;
}

const RENAME_AMOS = "UPDATE person SET json_data = replace(json_data, 'Amos', 'Enos')";

/** A change that does not fit in SQLite's cache is written to the file before it is committed. */
const HALF_SAVED = `PRAGMA cache_size = 1; BEGIN; ${RENAME_AMOS}; CREATE TABLE filler AS SELECT zeroblob(1e6)`;

describe.each(forms)("a %s", (form) => {
  test.each(["strict", "show-all"])("gives the same answers as Gramps Web, with %s", async (privacy) => {
    const tree = inOrderOfIds(smallTree());
    const login = { url: (await startApi(tree)).url, username: "owner", password: "owner-pw", readOnly: true };
    const questions = { tree, words: ["Hale", "nunez", "Jorv*", '"parish register" OR mill', "O'Neill"] };
    const fromFile = await answersOf(
      await open({ ...(await writeTree(folderWith(), form, tree)), privacy }),
      questions,
    );
    expect(fromFile).toEqual(await answersOf(await open({ ...login, privacy }), questions));
  });

  test("is only read, whatever the settings say", async () => {
    const folder = folderWith();
    const options = await writeTree(folder, form, smallTree());
    const state = () =>
      readdirSync(folder, { recursive: true }).map((name) => [name, statSync(join(folder, `${name}`)).ctimeMs]);
    const before = state();
    expect(gramps({ ...options, readOnly: false }).tools.filter(({ readOnly }) => !readOnly)).toEqual([]);
    expect(await statsOf(options)).toMatch(/^Tree: example\nRecords: 6 people.*\nHome person: I0005 Tom/);
    expect(state()).toEqual(before);
  });

  test("is followed as it is replaced, goes missing and comes back", async () => {
    const folder = folderWith();
    const { file } = await writeTree(folder, form, smallTree());
    const client = await open({ file, privacy: "strict" });
    const amos = async () => (await client.call("get_person", { handle: "I0001" })).text;
    expect(await amos()).toContain("Amos Hale");

    const changed: any = smallTree();
    changed.people[0].private = true;
    const next = await writeTree(folderWith(), form, changed);
    rmSync(file, { recursive: true });
    expect(await amos()).toContain("There is no file");
    renameSync(next.file, file);
    expect(await amos()).toContain("There is no person");
  });

  test("is refused past the size that is set", async () => {
    const options = await writeTree(folderWith(), form, smallTree());
    expect(await statsOf({ ...options, fileMaxBytes: 500 })).toMatch(
      /larger than 500 bytes\. Set GRAMPS_FILE_MAX_BYTES/,
    );
    expect(await statsOf({ ...options, env: { GRAMPS_FILE_MAX_BYTES: "1MB" } })).toContain("6 people");
  });
});

test("the recent changes of a file are its records by the time of their last change", async () => {
  const people = [person("I1", "Ann", "Moss", 0, { change: 60 }), person("I2", "Bea", "Moss", 0, { change: 86_400 })];
  const client = await open(await writeTree(folderWith(), ".gramps", { people }));
  expect((await client.call("get_recent_changes")).text).toMatch(
    /^1–2 of 2 changes:\n- 1970-01-02 00:00 UTC\n {2}- last change of person I2 Bea Moss\n- 1970-01-01 00:01 UTC\n.*I1 Ann/,
  );
});

test("a person is shown in full from the day on which they cannot be alive", async () => {
  vi.useFakeTimers({ toFake: ["Date"], now: new Date(1925, 0, 1) });
  onTestFinished(() => void vi.useRealTimers());
  const client = await open({ ...(await writeTree(folderWith(), ".gramps", smallTree())), privacy: "strict" });
  expect((await client.call("get_person", { handle: "I0005" })).text).toContain("may be alive");
  vi.setSystemTime(new Date(2025, 0, 1));
  expect((await client.call("get_person", { handle: "I0005" })).text).toContain("1876");
});

describe("a desktop tree that Gramps has open", () => {
  async function opened() {
    const { file } = await writeTree(folderWith(), "desktop tree", smallTree());
    const client = await open({ file });
    const amos = async () => (await client.call("get_person", { handle: "I0001" })).text;
    return { amos, database: edit(file) };
  }

  test("is read while Gramps holds its lock, and shows each edit at once", async () => {
    const { amos, database } = await opened();
    database.exec("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT");
    expect(await amos()).toContain("Amos Hale");
    database.exec(`BEGIN; ${RENAME_AMOS}`);
    expect(await amos()).toContain("Amos Hale");
    database.exec("COMMIT");
    expect(await amos()).toContain("Enos Hale");
  });

  test("is read once a change that is under way has been saved", async () => {
    const { amos, database } = await opened();
    database.exec(HALF_SAVED);
    const answer = amos();
    setTimeout(() => database.exec("COMMIT"), 150);
    expect(await answer).toContain("Enos Hale");
  });

  test("is not read from a change that stays unfinished", async () => {
    const { amos, database } = await opened();
    database.exec(HALF_SAVED);
    expect(await amos()).toContain("Gramps is in the middle of saving");
    database.exec("ROLLBACK");
    expect(await amos()).toContain("Amos Hale");
  });
});

describe("what cannot be served gets its reason", () => {
  const xml = toXml(smallTree());
  const EXPORT = "Family Trees > Export";

  test.each([
    ["tree.ged", "\ufeff0 HEAD\r\n1 CHAR UTF-8\r\n0 TRLR", new RegExp(`is a GEDCOM file.*Import.*${EXPORT}`)],
    ["renamed.gramps", Buffer.from("\ufeff0 HEAD\n", "utf16le"), /is a GEDCOM file/],
    ["empty.gramps", "", /is empty/],
    ["photo.gramps", Buffer.from([0xff, 0xd8, 0xff]), /is not a Gramps tree/],
    ["page.gramps", "<html></html>", /is XML, but not Gramps XML/],
    ["old.gramps", xml.replaceAll("1.7.2", "1.5.1"), /is Gramps XML 1\.5\.1.*Import it/],
    ["new.gramps", xml.replaceAll("1.7.2", "1.10.0"), /is Gramps XML 1\.10\.0.*Update Toolwright/],
    ["cut.gramps", xml.slice(0, 2000), /is damaged or incomplete: line \d+: unclosed tag/],
    ["cut-gzip.gramps", gzipSync(xml).subarray(0, -20), /is damaged or incomplete: unexpected end/],
    ["latin.gramps", Buffer.from(xml, "latin1"), /neither UTF-8 nor UTF-16/],
    ["twice.gramps", xml.replace('handle="_ruth"', 'handle="_amos"'), /a person has the handle of another/],
    ["nested.gramps", xml.replace("<gender>", "<person/><gender>"), /a person element is out of place/],
    [
      "entity.gramps",
      xml.replace('.dtd">', '.dtd" [<!ENTITY e SYSTEM "name.txt">]>').replace("Amos", "&e;"),
      /undefined entity/,
    ],
  ])("%s", async (name, bytes, reason) => {
    expect(await statsOfFile(name, bytes)).toMatch(reason);
  });

  test("a package that is cut short, or holds no tree", async () => {
    const whole = await toArchive({ "data.gramps": gzipSync(xml) });
    expect(await statsOfFile("cut.gpkg", whole.subarray(0, -200))).toContain("is damaged or incomplete");
    expect(await statsOfFile("other.gpkg", await toArchive({ "a.txt": "a" }))).toContain("with no data.gramps");
  });

  test("a small file that unpacks to more than the limit", async () => {
    const padding = " ".repeat(2 ** 21);
    const files = {
      "a.gramps": gzipSync(xml + padding),
      "inner.gpkg": await toArchive({ "data.gramps": gzipSync(xml + padding) }),
      "plain.gpkg": await toArchive({ "data.gramps": xml + padding }),
      "media.gpkg": await toArchive({ "scan.png": padding, "data.gramps": xml }),
    };
    for (const [name, bytes] of Object.entries(files)) {
      expect(await statsOfFile(name, bytes, { fileMaxBytes: "1MB" }), name).toContain(
        "larger than 1 MB once it is unpacked",
      );
      expect(await statsOfFile(name, bytes), name).toContain("6 people");
    }
  });

  test.each([
    ["ALTER TABLE metadata DROP COLUMN json_data", new RegExp(`Gramps 5 or earlier.*${EXPORT}`)],
    ['UPDATE metadata SET json_data = \'{"value":"22"}\'', new RegExp(`a later Gramps.*${EXPORT}`)],
    ["DROP TABLE metadata", /a SQLite database, but not a Gramps tree/],
    ["UPDATE person SET json_data = '{' WHERE handle = 'edith'", /row 3 of the table person is not a record/],
    ["DROP TABLE note", /is damaged or incomplete: no such table/],
  ])("a database after %s", async (sql, reason) => {
    const { file } = await writeTree(folderWith(), "desktop tree", smallTree());
    edit(file).exec(sql);
    expect(await statsOf({ file })).toMatch(reason);
  });

  test("a Berkeley DB tree, and a folder that is no tree", async () => {
    const old = folderWith({ "name.txt": "Old", "person.db": "" });
    expect(await statsOf({ file: old })).toMatch(new RegExp(`Gramps 5 or earlier.*${EXPORT}`));
    expect(await statsOf({ file: folderWith() })).toContain("is not a Gramps tree");
  });
});

describe("the desktop's trees", () => {
  test("are found on each system, and in the folder that Gramps' preferences name", () => {
    const root = folderWith({
      "home/.local/share/gramps/grampsdb/1/name.txt": "Linux\n",
      "home/.local/share/gramps/grampsdb/2/lock": "",
      "home/Library/Application Support/gramps/grampsdb/1/name.txt": "Mac",
      "home/.gramps/grampsdb/1/name.txt": "Old",
      "roaming/gramps/grampsdb/1/name.txt": "Windows\r\n",
      "portable/gramps/grampsdb/1/name.txt": "Portable",
      "moved/1/name.txt": "Moved",
      "home/.config/gramps/gramps60/gramps.ini": "",
    });
    const moved = join(root, "moved").replaceAll("\\", "\\\\");
    const preferences = `[paths]\npath='/elsewhere'\n\n[database]\n;;backup-path='/b'\npath='${moved}'\n`;
    writeFileSync(join(root, "home/.config/gramps/gramps60/gramps.ini"), preferences);
    const env = { HOME: join(root, "home"), APPDATA: join(root, "roaming"), GRAMPSHOME: join(root, "portable") };
    expect(findDesktopTrees(env).map(({ name }) => name)).toEqual([
      "Portable",
      "Windows",
      "Moved",
      "Linux",
      "Mac",
      "Old",
    ]);
  });

  test("are named when nothing is set, and can be opened by name", async () => {
    const HOME = folderWith();
    writeDesktopTree(join(HOME, ".local/share/gramps/grampsdb/a"), smallTree(), "Hale & Núñez");
    const listed = 'on this computer:\n- "Hale & Núñez"';
    expect(await statsOf({ env: { HOME } })).toContain(listed);
    expect(await statsOf({ env: { HOME, GRAMPS_FILE: "Hall" } })).toContain(listed);
    expect(await statsOf({ env: { HOME, GRAMPS_FILE: "hale & nunez" } })).toContain("6 people");
    expect(await statsOf({ env: { HOME, GRAMPS_FILE: '"~/.local/share/gramps/grampsdb/a/sqlite.db"' } })).toContain(
      "6 people",
    );

    writeDesktopTree(join(HOME, ".gramps/grampsdb/a"), {}, "Hale & Núñez");
    expect(await statsOf({ env: { HOME, GRAMPS_FILE: "Hale & Núñez" } })).toMatch(
      /Several trees are named[^]*\.gramps/,
    );
  });
});

test("a file and a server are never both meant", async () => {
  const { file } = await writeTree(folderWith(), ".gramps", smallTree());
  const GRAMPS_API_URL = "https://tree.example.org";
  expect(() => gramps({ env: { GRAMPS_FILE: file, GRAMPS_API_URL } })).toThrow("are both set");
  expect(() => gramps({ file, demo: true })).toThrow("Give only one");
  expect(await statsOf({ file, env: { GRAMPS_API_URL } })).toContain("6 people");
});

test("the demo is a family without broken links, whose living and private parts are hidden", async () => {
  const client = await clientOf(gramps({ env: {}, demo: true }));
  const text = async (name, args = {}) => (await client.call(name, args)).text;
  expect(await text("get_tree_stats")).toMatch(/Records: 23 people, 8 families[^]*are invented/);
  expect(await text("get_ancestors", { handle: "I0020", generations: 6 })).toContain(
    "Josiah Quillfeather (c. 1818–1889)",
  );
  expect(await text("get_person", { handle: "I0020" })).not.toMatch(/1988|Invented Lane/);
  expect(await text("get_person_extended", { handle: "I0015" })).not.toContain("marked private");
  expect(await text("get_person_timeline", { handle: "I0001" })).toMatch(/Aldermere, Westmarch[^]*Aldermere, Fenshire/);
  expect(JSON.stringify(await client.call("get_media_file", { handle: "O0001" }))).toContain("Dear Edwin");
  expect(await text("find_duplicates")).toMatch(/I0006 Clara Marrowby[^]*I0023 Clara Marrowbie/);
  expect(await text("check_tree")).toContain("I0009 Walter");

  const all = await open({ demo: true });
  for (let number = 1; number <= 23; number++) {
    const { text: details } = await all.call("get_person_extended", { handle: `I${`${number}`.padStart(4, "0")}` });
    expect(details).toMatch(/^Person /);
    expect(details).not.toContain("missing");
  }
});
