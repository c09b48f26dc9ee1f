// Gramps' example tree as Gramps 6 itself stores and exports it, against what Gramps Web gives for the same tree.
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { loadTreeFile } from "../../src/gramps/file/tree-file.ts";
import { gramps } from "../../src/gramps/index.ts";
import { kinds } from "../../src/gramps/model/kinds.ts";
import { resolveSettings } from "../../src/gramps/settings.ts";
import { clientOf } from "../support/client.ts";
import { folderWith } from "../support/process.ts";
import { hasSharedData, sharedJson, sharedPath } from "../support/shared.ts";
import { answersOf, inOrderOfIds } from "./support/answers.ts";
import { StandIn } from "./support/stand-in.js";

const forms = {
  "desktop tree": () => {
    const database = gunzipSync(readFileSync(sharedPath("gramps/files/sqlite.db.gz")));
    return `${folderWith({ "sqlite.db": database, "name.txt": "example" })}/sqlite.db`;
  },
  ".gramps": () => sharedPath("gramps/files/example.gramps"),
  ".gpkg": () => sharedPath("gramps/files/example.gpkg"),
};

describe.skipIf(!hasSharedData)("Gramps' example tree", { timeout: 300_000 }, () => {
  test.each(Object.keys(forms))("as a %s has the records that Gramps Web sends", async (form) => {
    const tree = sharedJson("gramps/tree.json");
    const { contents } = await loadTreeFile(forms[form](), resolveSettings({ env: {} }));
    for (const { name, plural } of kinds) {
      const table = contents.tables.get(name)!;
      expect(table.size, plural).toBe(tree[plural].length);
      for (const record of tree[plural]) expect(table.get(record.handle)).toEqual(record);
    }
  });

  test.each(["strict", "show-all"] as const)("gives the stand-in's answers in each form, with %s", async (privacy) => {
    const tree = inOrderOfIds(sharedJson("gramps/tree.json"));
    const bookmarks = {
      people: ["AWFKQCJELLUWDY2PD3", "35WJQC1B7T7NPV8OLV", "Q8HKQC3VMRM1M6M7ES"],
      families: ["9OUJQCBOHW9UEK9CNV"],
    };
    vi.stubGlobal("fetch", new StandIn({ ...tree, home: "GNUJQCL9MD64AM56OH", bookmarks }).fetch);
    onTestFinished(() => void vi.unstubAllGlobals());
    const options = { env: {}, privacy, readOnly: true };
    const login = { url: "http://gramps.test", username: "owner", password: "owner-pw" };
    // I0044 has every kind of nested data.
    const sample = (records) =>
      records.filter(({ gramps_id: id }, at) => id === "I0044" || at % Math.ceil(records.length / 8) === 0);
    const questions = { tree, sample, words: ["Garner", "Zielinski", "Garn* Lewis", '"Great Falls" OR microfilm'] };

    const expected = await answersOf(await clientOf(gramps({ ...options, ...login })), questions);
    for (const [form, file] of Object.entries(forms))
      expect(await answersOf(await clientOf(gramps({ ...options, file: file() })), questions), form).toEqual(expected);
  });

  test("as Gramps 5.1 exported it can be read too", async () => {
    const client = await clientOf(gramps({ env: {}, file: sharedPath("gramps/files/data-5.1.gramps") }));
    const people = readFileSync(sharedPath("gramps/files/data-5.1.gramps"), "utf8").match(/<person /g)!.length;
    expect((await client.call("get_tree_stats")).text).toContain(`Records: ${people} people`);
  });
});
