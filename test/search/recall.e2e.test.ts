import { expect, test } from "vitest";
import { tool } from "../../src/index.ts";
import { clientOf } from "../support/client.ts";
import { hasSharedData, sharedJson } from "../support/shared.ts";

const sets = [
  { set: ".", at1: 71, at5: 90 },
  { set: "metatool", at1: 49, at5: 68 },
];

test.skipIf(!hasSharedData).each(sets)(
  "recall on the set $set is at least $at1 and $at5",
  async ({ set, at1, at5 }) => {
    const listed = sharedJson(`tool-search/${set}/tools.json`);
    const tools = listed.map(({ name, description, inputSchema }) =>
      tool({ name, description, inputSchema, execute: () => "" }),
    );
    const client = await clientOf({ tools, search: true, target: "raw" });
    const search = async (query) => {
      const { structuredContent }: any = await client.call("search_tools", { query });
      return structuredContent.tools.map(({ name }) => name);
    };

    const ranks: number[] = [];
    for (const { query, tools: wanted } of sharedJson(`tool-search/${set}/queries.json`))
      ranks.push((await search(query)).indexOf(wanted[0]));
    const recallAt = (k) => (100 * ranks.filter((rank) => rank >= 0 && rank < k).length) / ranks.length;
    expect(recallAt(1)).toBeGreaterThanOrEqual(at1);
    expect(recallAt(5)).toBeGreaterThanOrEqual(at5);
    for (const { name } of listed) expect((await search(name))[0]).toBe(name);
  },
);
