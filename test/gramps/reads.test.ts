import fc from "fast-check";
import { expect, test } from "vitest";
import { connect, person, smallTree } from "./support/tree.ts";

test("a record is concise text with IDs, by its ID or its handle", async () => {
  const { ok } = await connect();
  const text = await ok("get_person", { handle: "I0003" });
  expect(text).toBe(`Person I0003 (handle edith)
Name: Edith Hale de Núñez (nickname Edie; 1850; cites C0001)
Gender: female
Events:
- E0002 Birth, 1850-03-15 at P0003 Leeds, Yorkshire, England (Father's Age: 30; cites C0001)
- E0003 Death, 1920-02-01 at P0004 York, Yorkshire, England
Parents: F0001 of I0001 Amos Hale (b. 1820) and I0002 Ruth O'Neill
Families:
- F0002 of I0004 John Ward and I0003 Edith Hale de Núñez (1850–1920) (Married)
  - child I0005 Tom Ward (b. 1876) (to father: Stepchild; cites C0001)
Attributes: Occupation: Weaver (private; cites C0001)
Ordinances: Sealed to Parents
URLs: https://example.org/edith
Media: O0001 Portrait (image/png) (region 10,10,60,60)
Notes: N0001 General: See Edith at the mill.
Tags: ToDo
Private: yes
Used by:
- person I0004 John Ward`);
  expect(await ok("get_person", { handle: "edith" })).toBe(text);
  expect(await ok("find_by_gramps_id", { gramps_id: "I0003" })).toBe(text);
});

test("the extended reads add events with their places, citations with their sources, and media", async () => {
  const { ok } = await connect();
  const text = await ok("get_person_extended", { handle: "I0003" });
  expect(text).toMatch(/Events in detail:[^]*E0004 Marriage, 1875-03-10 at P0004 York/);
  expect(text).toMatch(/C0001 folio 12 in S0001 Leeds parish register\n {2}Confidence: high/);
  expect(text).toMatch(/Author: The vicar\n {2}Repositories: R0001[^]*File: portrait.png/);
  expect(await ok("get_family_extended", { handle: "F0002" })).toMatch(/Children: I0005[^]*Sources in detail/);
});

test("what the API does not send along with a record is fetched by its handle", async () => {
  const { api, ok } = await connect();
  const usual = await ok("get_person_extended", { handle: "I0003" });
  api.intercept = (request) => {
    delete request.query.extend;
  };
  expect(await ok("get_person_extended", { handle: "I0003" })).toBe(usual);
});

test.each([
  ["get_person", { handle: "i3" }, /Did you mean I0003 Edith/],
  ["get_person", { handle: "F0001" }, /belong to families: F0001/],
  ["get_person", { handle: "Amos Hale" }, /Did you mean I0001/],
  ["get_person", { handle: "../metadata/?" }, /no person/],
  ["get_tag", { handle: "Tood" }, /Did you mean "ToDo"/],
  ["find_by_gramps_id", { gramps_id: "e2" }, /Did you mean E0002/],
  ["find_by_gramps_id", { gramps_id: "zzz" }, /No record has/],
  ["list_objects", { kind: "person", sort: "surnme" }, /Did you mean "surname"/],
  ["list_objects", { kind: "event", type: "Mariage" }, /Did you mean "Marriage"/],
  ["list_objects", { kind: "persn" }, /person/],
  ["list_objects", { kind: "person", date: "1850" }, /Filter events/],
  ["list_objects", { kind: "person", gql: "= =" }, /gql filter is not valid/],
])("%s with %j says what may have been meant", async (tool, args, message) => {
  expect(await (await connect()).refused(tool, args)).toMatch(message);
});

test("search takes punctuation, prefixes, phrases and a kind", async () => {
  const { ok, call } = await connect();
  expect(await ok("search", { query: "O'Neill, Ruth" })).toBe("1–1 of 1 matches:\n- person I0002 Ruth O'Neill");
  expect(await ok("search", { query: "nun*" })).toMatch(/I0003/);
  expect(await ok("search", { query: '"parish register" OR Wolf' })).toMatch(/I0006[^]*S0001/);
  expect(await ok("search", { query: "Leeds", kind: "places" })).toMatch(/^1–1 of 1/);
  expect(await ok("search", { query: "AND OR Wolf OR AND" })).toMatch(/No matches/);
  const query = fc.string({ unit: fc.constantFrom(..."ab\"'*-.,( ".split(""), " OR "), minLength: 1 });
  const neverCrashes = fc.asyncProperty(query, async (text) => !(await call("search", { query: text })).isError);
  await fc.assert(neverCrashes, { seed: 6, numRuns: 60 });
});

test("a list is paged, sorted and filtered", async () => {
  const { ok } = await connect();
  const ids = async (args) => (await ok("list_objects", args)).match(/(?<=^- )\w+/gm)?.join();
  expect(await ok("list_objects", { kind: "people", sort: "-gramps_id", pagesize: 2, page: 2 })).toBe(
    "3–4 of 6 people:\n- I0004 John Ward\n- I0003 Edith Hale de Núñez (1850–1920)\nPage 3 has more.",
  );
  expect(await ok("list_objects", { kind: "person", page: 9 })).toMatch(/6 people, so page 9 is empty/);
  expect(await ids({ kind: "event", type: "birth", date: "1850-1876", sort: "date" })).toBe("E0002,E0005");
  expect(await ids({ kind: "event", date: "before 1850" })).toBe("E0001");
  expect(await ids({ kind: "event", type: "Fair" })).toBe("E0006");
  expect(await ids({ kind: "person", tag: "ToDo", gql: "gender = 0" })).toBe("I0003");
});

test("ancestors, descendants, relations and timelines", async () => {
  const { ok } = await connect();
  expect(await ok("get_ancestors", { handle: "I0005" })).toBe(`4 ancestors of I0005, numbered by generation:
0. I0005 Tom Ward (b. 1876)
  1. father I0004 John Ward (child: Stepchild)
  1. mother I0003 Edith Hale de Núñez (1850–1920)
    2. father I0001 Amos Hale (b. 1820)
    2. mother I0002 Ruth O'Neill`);
  expect(await ok("get_descendants", { handle: "I0001", generations: 1 }))
    .toBe(`1 descendant of I0001, numbered by generation:
0. I0001 Amos Hale (b. 1820)
  + I0002 Ruth O'Neill [F0001]
  1. I0003 Edith Hale de Núñez (1850–1920)
There are more beyond generation 1.`);
  expect(await ok("get_relations", { handle: "I0005", other_handle: "I0001" })).toMatch(
    /^I0001 .* is the grandfather of I0005/,
  );
  expect(await ok("get_relations", { handle: "I0005", other_handle: "I0006" })).toMatch(/No relationship/);
  expect(await ok("get_person_timeline", { handle: "I0003" })).toBe(`Timeline of I0003 Edith Hale de Núñez (1850–1920):
- 1850-03-15: E0002 Birth at P0003 Leeds, Yorkshire, England
- 1875-03-10: E0004 Marriage at P0004 York, Yorkshire, England (family F0002; age 24)
- 1876-07-04: E0005 Birth at P0003 Leeds, Yorkshire, England (child I0005 Tom Ward; age 26)
- 1920-02-01: E0003 Death at P0004 York, Yorkshire, England (age 69)`);
  expect((await ok("get_family_timeline", { handle: "F0002" })).match(/E\d+/g)).toEqual([
    "E0002",
    "E0004",
    "E0005",
    "E0003",
  ]);
});

test("a full pedigree takes at most two requests a generation", async () => {
  const handle = (number) => `${number}`.padStart(28, "h");
  const numbers = Array.from({ length: 511 }, (_, index) => index + 1);
  const people = numbers.map((n) => ({
    ...person(`I${n}`, "A", "B", n % 2, { parent_family_list: n < 256 ? [`f${n}`] : [] }),
    handle: handle(n),
  }));
  const families = numbers.slice(0, 255).map((n) => ({
    handle: `f${n}`,
    gramps_id: `F${n}`,
    father_handle: handle(2 * n),
    mother_handle: handle(2 * n + 1),
    child_ref_list: [{ ref: handle(n) }],
  }));
  const { api, ok } = await connect({ tree: { people, families } });
  await ok("get_tree_stats");
  for (const generations of [1, 8]) {
    api.requests.length = 0;
    expect(await ok("get_ancestors", { handle: "I1", generations })).toMatch(`${2 ** (generations + 1) - 2} ancestors`);
    expect(api.requests.length).toBeLessThanOrEqual(Math.min(2 * generations, generations + 2));
  }
});

test("statistics, bookmarks, types, recent changes, resources and prompts", async () => {
  const { client, ok } = await connect();
  const stats = await ok("get_tree_stats");
  expect(stats).toMatch(/6 people, 2 families[^]*Home person: I0005/);
  expect(await ok("get_bookmarks")).toMatch(/person I0003.*\n- place P0003/);
  expect(await ok("get_types", { list: "event" })).toMatch(/^event: Marriage.*own: Fair$/);
  await ok("update_tag", { handle: "ToDo", priority: 1 });
  expect(await ok("get_recent_changes")).toMatch(/Change 1, \d{4}-.* UTC, by owner: .*\n {2}- update tag ToDo$/);

  const read = async (uri) => (await client.readResource({ uri })).contents[0].text;
  expect(await read("gramps://metadata")).toBe(stats);
  expect(await read("gramps://types")).toMatch(/^event_role: Primary/m);
  expect(await read("gramps://input-guide")).toMatch(/^citation: source\*, page/m);
  expect(await ok("get_input_guide")).toBe(await read("gramps://input-guide"));
  const { prompts } = await client.listPrompts();
  expect(prompts).toHaveLength(4);
  for (const {
    name,
    arguments: [argument],
  } of prompts) {
    const { messages } = await client.getPrompt({ name, arguments: { [argument.name]: "Edith Hale" } });
    expect(messages[0].content.text).toContain("Edith Hale");
  }
});

test("a guest is not shown what is private", async () => {
  const { ok, refused } = await connect({ user: "guest" });
  expect(await refused("get_person", { handle: "edith" })).toMatch(/no person/);
  expect(await ok("get_family", { handle: "F0002" })).toMatch(/Mother: \(missing or hidden person/);
  expect(await refused("get_recent_changes")).toMatch(/guest/);
});

const everyRead: [string, object][] = [
  ...["get_person_extended", "get_person_timeline", "get_ancestors", "get_descendants"].map((name): any => [
    name,
    { handle: "edith" },
  ]),
  ["get_family_extended", { handle: "wards" }],
  ["get_family_timeline", { handle: "wards" }],
  ["get_place", { handle: "leeds" }],
  ["get_tag", { handle: "todo" }],
  ["list_objects", { kind: "event" }],
];

test("broken references, loops and malformed dates fail no read", async () => {
  const tree: any = smallTree();
  tree.events[1].place = "Nowhere";
  tree.events[2].date = { modifier: 4, dateval: [1, 2, 1920] };
  tree.places[0].placeref_list = [{ ref: "leeds" }];
  tree.families[0].father_handle = "tom";
  tree.people[5] = { ...tree.people[5], event_ref_list: [{ ref: "gone" }], birth_ref_index: 0 };
  const { ok } = await connect({ tree });
  for (const [name, args] of everyRead) await ok(name, args);
  expect(await ok("get_ancestors", { handle: "I0005", generations: 9 })).toMatch(/2. father I0005.*also listed/);
  expect(await ok("list_objects", { kind: "person", sort: "birth" })).toMatch(/6 people[^]*I0006[^]*not sorted/);
});

test("a record that the server crashes on does not fail the list that holds it", async () => {
  const { api, ok } = await connect();
  api.intercept = async (request, serve) => {
    const answer = await serve();
    const holdsIt =
      request.path === "/events/" && !request.query.keys && answer.body.some?.(({ handle }) => handle === "wedding");
    return holdsIt ? { status: 500, body: "Internal Server Error" } : answer;
  };
  const text = await ok("list_objects", { kind: "event" });
  expect(text.match(/E\d+/g)).toEqual(["E0001", "E0002", "E0003", "E0005", "E0006"]);
  expect(text).toMatch(/damaged record/);
});

test("no shape of any field fails a read, or shows as JSON", { timeout: 240_000 }, async () => {
  const { api, call } = await connect();
  const anyShape = fc.asyncProperty(
    fc.infiniteStream(
      fc.option(fc.jsonValue({ maxDepth: 2, stringUnit: fc.constantFrom("a", "1") }), { nil: undefined, freq: 2 }),
    ),
    async (junk) => {
      let count = 0;
      const spoil = (key, value) => (/^(\d*|handle)$/.test(key) || count++ % 3 ? value : (junk.next().value ?? value));
      api.intercept = async ({ method }, serve) => {
        const answer = await serve();
        return method === "GET" ? { ...answer, body: JSON.parse(JSON.stringify(answer.body), spoil) } : answer;
      };
      for (const [name, args] of everyRead) {
        const { isError, text } = await call(name, args);
        expect(isError, text).toBeFalsy();
        expect(text).not.toMatch(/undefined|\[object|NaN|\{"/);
      }
    },
  );
  await fc.assert(anyShape, { seed: 6, numRuns: 8, endOnFailure: true });
});
