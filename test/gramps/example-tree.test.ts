import { isDeepStrictEqual } from "node:util";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { gramps } from "../../src/gramps/index.ts";
import { kinds } from "../../src/gramps/model/kinds.ts";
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

describe.skipIf(!hasSharedData)("Gramps' example tree", () => {
  // Some 100,000 requests, so this test does without sockets.
  test("every object is shown, and an update of one field changes that field alone", { timeout: 900_000 }, async () => {
    const tree = sharedJson("gramps/tree.json");
    const api = new StandIn(tree);
    vi.stubGlobal("fetch", api.fetch);
    onTestFinished(() => void vi.unstubAllGlobals());
    const client = await clientOf(
      gramps({ url: "http://gramps.test", username: "owner", password: "owner-pw", env: {} }),
    );

    const faults = [];
    let count = 0;
    for (const { name, plural } of kinds) {
      const [argument, key, value, stored = value] = edits[name] ?? ["private", "private", true];
      for (const original of tree[plural]) {
        const { handle } = original;
        const shown = await client.call(`get_${name}`, { handle });
        if (
          shown.isError ||
          !shown.text.includes(handle) ||
          /undefined|\[object|NaN|missing or hidden/.test(shown.text)
        )
          faults.push(shown.text);

        const updated = await client.call(`update_${name}`, { handle, [argument]: value });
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
