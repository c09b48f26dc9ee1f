import { isDeepStrictEqual } from "node:util";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Api } from "../../src/gramps/api/api.ts";
import { ServerTree } from "../../src/gramps/api/server-tree.ts";
import { gramps } from "../../src/gramps/index.ts";
import { kinds } from "../../src/gramps/model/kinds.ts";
import { describe as inWords } from "../../src/gramps/read/describe.ts";
import { Reader } from "../../src/gramps/read/reader.ts";
import { resolveSettings } from "../../src/gramps/settings.ts";
import { clientOf } from "../support/client.ts";
import { hasSharedData, sharedJson } from "../support/shared.ts";
import { toSimple } from "./support/shapes.js";
import { StandIn } from "./support/stand-in.js";

/** A field of each kind that is safe to set anywhere: its argument, its key, and a value that none has. */
const edits = {
  person: ["gender", "gender", "other", 3],
  event: ["description", "description", "Edited"],
  place: ["code", "code", "Edited"],
  source: ["author", "author", "Edited"],
  citation: ["page", "page", "Edited"],
  repository: ["name", "name", "Edited"],
  media: ["description", "desc", "Edited"],
  tag: ["priority", "priority", 9],
};

const login = {
  url: "http://gramps.test",
  username: "owner",
  password: "owner-pw",
  env: {},
  privacy: "show-all" as const,
};

/** Tens of thousands of requests follow, so these tests do without sockets. */
function exampleTree() {
  const tree = sharedJson("gramps/tree.json");
  const api = new StandIn(tree);
  vi.stubGlobal("fetch", api.fetch);
  onTestFinished(() => void vi.unstubAllGlobals());
  return { tree, api };
}

describe.skipIf(!hasSharedData)("in Gramps' example tree", () => {
  test("every object is shown", async () => {
    exampleTree();
    // One reader for all, so that each object is fetched once.
    const reader = new Reader(new ServerTree(new Api(resolveSettings(login))));
    const shown = [];
    for (const kind of kinds) {
      const handles = [...(await reader.table(kind.name)).keys()];
      for (const record of await reader.load(kind, handles, { backlinks: 1 }))
        shown.push(await inWords(reader, kind, record));
    }
    expect(shown).toHaveLength(10_536);
    expect(shown.filter((text) => /undefined|\[object|NaN|missing or hidden/.test(text))).toEqual([]);
  });

  test("an update of one field of any object changes that field alone", { timeout: 600_000 }, async () => {
    const { tree, api } = exampleTree();
    const client = await clientOf(gramps(login));
    const faults = [];
    let count = 0;
    for (const { name, plural } of kinds) {
      const [argument, key, value, stored = value] = edits[name] ?? ["private", "private", true];
      for (const original of tree[plural]) {
        const updated = await client.call(`update_${name}`, { handle: original.handle, [argument]: value });
        const [change, ...others] = api.db.history.pop()?.changes ?? [];
        const now = toSimple(change?.new);
        const isExact =
          others.length === 0 && isDeepStrictEqual(now, { ...original, [key]: stored, change: now?.change });
        if (!isExact) faults.push(updated.text);
        api.requests.length = 0;
        count++;
      }
    }
    expect({ count, faults }).toEqual({ count: 10_536, faults: [] });
  });
});
