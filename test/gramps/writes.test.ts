import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { connect, isWrite, person, smallTree } from "./support/tree.ts";

test.each([
  ["Anna Maria Berg", { first_name: "Anna Maria", surname_list: [{ surname: "Berg", prefix: "" }] }],
  ["Berg, Anna Maria", { first_name: "Anna Maria", surname_list: [{ surname: "Berg" }] }],
  ["Ana /García López/ II", { first_name: "Ana", suffix: "II", surname_list: [{ surname: "García López" }] }],
  [
    'Dr. Jan "Hans" van der Berg, Jr.',
    {
      title: "Dr.",
      first_name: "Jan",
      nick: "Hans",
      suffix: "Jr.",
      surname_list: [{ prefix: "van der", surname: "Berg" }],
    },
  ],
  ["Martin Van Buren", { first_name: "Martin", surname_list: [{ prefix: "", surname: "Van Buren" }] }],
  ["Mary", { first_name: "Mary", surname_list: [{ surname: "" }] }],
  ["/Berg/", { first_name: "", surname_list: [{ surname: "Berg" }] }],
  ["Married Name: Eva Roth", { first_name: "Eva", type: { value: 3 } }],
  [
    { first_name: "Eva", call: "Evi", nick: null, citations: ["C0001"] },
    { call: "Evi", citation_list: ["entry"] },
  ],
])("the name %j", async (name, expected) => {
  const { ok, stored } = await connect();
  await ok("create_person", { gramps_id: "X", name });
  expect(stored("X").primary_name).toMatchObject(expected);
});

test.each([
  ["Edith Hall de Núñez", "Edith", "Hall"],
  ["Hall de Núñez, Edith May", "Edith May", "Hall"],
  ["Edith May /Hall/", "Edith May", "Hall"],
  ["Edith May Hall de Núñez", "Edith May", "Hall"],
  ["Edith May Hale", "Edith May", "Hale"],
])("the name %j, for someone with two surnames, changes the right one", async (name, first_name, surname) => {
  const { ok, stored } = await connect();
  await ok("update_person", { handle: "I0003", name });
  expect(stored("I0003").primary_name).toMatchObject({ first_name, surname_list: [{ surname }, { surname: "Núñez" }] });
});

test("a name whose parts cannot be told apart is refused", async () => {
  const { refused } = await connect();
  for (const name of ["Edith Hale de Nunez", "Edith Hall de Nunez", "Hale de Nunez, Edith"]) {
    expect(await refused("update_person", { handle: "I0003", name })).toMatch(/"other_surnames":\["de Núñez"\]/);
  }
  expect(await refused("quick_add_person", { name: "Mary Hale (née Brown)" })).toMatch(/alternate name/);
  expect(await refused("update_person", { handle: "I0006", name: "Wolfe" })).toMatch(/a given name or a surname/);
});

test("a primary surname that comes last stays last", async () => {
  const tree: any = smallTree();
  tree.people[5].primary_name.surname_list.unshift({ surname: "Silva", primary: false });
  const { ok } = await connect({ tree });
  const name = { other_surnames: ["Costa", "Silva"] };
  expect(await ok("update_person", { handle: "I0006", name })).toMatch(/→ Lone Costa Silva Wolf/);
});

test.each([
  ["a list", ["Occupation: Weaver"]],
  ["a list's JSON", '[{"type": "Occupation", "value": "Weaver"}]'],
])("a list can be given as %s", async (_, attributes) => {
  const { ok, stored } = await connect();
  await ok("update_person", { handle: "I0006", attributes });
  expect(stored("I0006").attribute_list).toMatchObject([{ type: { value: 15 }, value: "Weaver" }]);
});

test.each([
  ["one text", "Occupation: Weaver"],
  ["one object", { type: "Occupation", value: "Weaver" }],
  ["an object's JSON", '{"type": "Occupation", "value": "Weaver"}'],
])("an update never replaces a list with %s", async (_, attributes) => {
  const { refused } = await connect();
  expect(await refused("update_person", { handle: "I0006", attributes })).toMatch(/Send a list/);
});

test("an object that arrives as its JSON is read as the object", async () => {
  const { ok, stored } = await connect();
  await ok("update_person", { handle: "I0006", name: '{"first_name": "Lena"}', notes: ['{"text": "New"}'] });
  expect(stored("I0006").primary_name).toMatchObject({ first_name: "Lena", surname_list: [{ surname: "Wolf" }] });
  expect(stored("N0002").text.string).toBe("New");
});

test.each([
  ["person", "I0006", { name: "{'first_name': 'Lena'}" }, /cannot be read as one item/],
  ["person", "I0006", { name: '["Lena Wolf"]' }, /cannot be read as one item/],
  ["person", "I0006", { add_attributes: ["Age: 3\nTime: noon"] }, /cannot be read as one item/],
  ["person", "I0006", { add_urls: ["https://example.org/a https://example.org/b"] }, /more than one address/],
  ["person", "I0006", { add_urls: ["https://example.org/a,https://example.org/b"] }, /more than one address/],
  ["event", "E0002", { date: "null" }, /"null" is not a value/],
  ["place", "P0003", { latitude: "E1.5" }, /N or S/],
])("text that only looks like a value is not stored (%s %s, %j)", async (kind, handle, args, reason) => {
  expect(await (await connect()).refused(`update_${kind}`, { handle, ...args })).toMatch(reason);
});

test.each(["file:///My Scans/a.pdf", "https://example.org/?from=a,https://example.com"])(
  "%s is one address",
  async (url) => {
    expect(await (await connect()).ok("update_person", { handle: "I0006", add_urls: [url] })).toContain(url);
  },
);

test("the ID of a deleted record does not go to a new one", async () => {
  const { ok, refused } = await connect();
  const [, id] = /person (\w+)/.exec(await ok("create_person", { name: "A B" }));
  await ok("delete_person", { handle: id });
  await ok("delete_person", { handle: "I0006" });
  expect(await ok("quick_add_person", { name: "C D" })).toMatch(/Created person I0007/);
  await refused("update_person", { handle: id, gender: "male" });
});

test.each([
  ["create_family", { father: "I0002" }, /The father, I0002, is recorded as female/],
  ["update_event", { handle: "E0002", type: "Baptism" }, /I0003 now has no Birth event/],
  ["add_event_to_person", { handle: "I0006", type: "Marriage" }, /event of the couple's family/],
  ["update_person", { handle: "I0003", attributes: ["Occupation: Spinner"] }, /Weaver.* is gone.*citations or privacy/],
])("%s with %j is saved with a warning", async (tool, args, warning) => {
  expect(await (await connect()).ok(tool, args)).toMatch(warning);
});

test("every kind is created from text and from structure, and reads back", async () => {
  const { ok } = await connect();
  const cases = {
    person: [
      {
        name: "A B",
        gender: "Female",
        urls: ["a@example.org"],
        associations: ["Godmother: I0002"],
        addresses: [{ city: "Hull" }],
      },
      /female[^]*I0002 Ruth.*Godmother[^]*Hull[^]*a@example.org \(E-mail\)/,
    ],
    family: [{ mother: "I0006", type: "unmarried", children: ["Adopted: I0005"] }, /Unmarried[^]*I0005.*Adopted/],
    event: [
      {
        type: "Census",
        date: "abt 1881",
        attributes: [{ type: "Age", value: "31" }],
        citations: [{ source: "S0001", page: "p. 9" }],
      },
      /about 1881[^]*Age: 31[^]*p. 9 in S0001/,
    ],
    place: [
      { name: "Hull", type: "Town", enclosed_by: [{ place: "P0002", date: "before 1974" }], latitude: 53.7 },
      /P0002.*before 1974[^]*53.7/,
    ],
    source: [
      { title: "1881", repositories: [{ repository: "R0001", call_number: "RG11" }], attributes: ["custom:Shelf: 4"] },
      /RG11[^]*Shelf: 4/,
    ],
    citation: [{ source: "S0001", confidence: "very high" }, /very high/],
    repository: [{ name: "12", addresses: ["1 Mill Lane"] }, /Name: 12\nAddresses: 1 Mill Lane/],
    note: [{ text: "One\nTwo", type: "research", tags: ["ToDo"] }, /Research\nText: One\nTwo\nTags: ToDo/],
    tag: [{ name: "Done", color: "#00aa00" }, /#00aa00/],
  };
  for (const [kind, [args, shown]] of Object.entries<any>(cases)) {
    const [, handle] = /handle (\w+)/.exec(await ok(`create_${kind}`, args));
    expect(await ok(`get_${kind}`, { handle })).toMatch(shown);
  }
});

describe("quick_add_person and add_event_to_person", () => {
  test("reuse places, add those that are missing, and list what they made in one write", async () => {
    const { ok, stored, writes } = await connect();
    const args = {
      name: "Ann Lee",
      birth_date: "1850",
      birth_place: "jorvik, England",
      death_place: "Otley, Yorkshire",
    };
    const text = await ok("quick_add_person", args);
    expect(text.match(/Created \w+/g)).toEqual(["Created person", "Created event", "Created place", "Created event"]);
    expect(text).toMatch(/Birth, 1850 at P0004 York/);
    expect(stored("P0000")).toMatchObject({ name: { value: "Otley" }, placeref_list: [{ ref: "yorkshire" }] });
    expect(stored("I0000")).toMatchObject({ birth_ref_index: 0, death_ref_index: 1 });
    expect(writes()).toHaveLength(1);
  });

  test("add a new place once, and refuse a place that is ambiguous or a mistyped ID", async () => {
    const { ok, refused } = await connect();
    const text = await ok("quick_add_person", {
      name: "A B",
      birth_place: "York, Ontario",
      death_place: "York, Ontario",
    });
    expect(text.match(/Created place/g)).toHaveLength(2);
    expect(text).toMatch(/Check that it is none of:\n.*P0004/);
    expect(await refused("quick_add_person", { name: "A B", birth_place: "York" })).toMatch(/P0004[^]*P0006/);
    expect(await refused("add_event_to_person", { handle: "I0006", type: "Census", place: "P0404" })).toMatch(
      /no place/,
    );
  });

  test("take an ID among a place's names for that place, never for a name", async () => {
    const { ok, refused, stored } = await connect();
    const text = await ok("quick_add_person", {
      name: "A B",
      birth_place: "P0003 Leeds, Yorkshire, England",
      death_place: "Otley, P0002",
    });
    expect(text.match(/Created place/g)).toHaveLength(1);
    expect(stored("P0000").placeref_list).toMatchObject([{ ref: "yorkshire" }]);
    for (const place of ["Otley, P0404", "P0003 York", "P0003, Maine"]) {
      expect(await refused("quick_add_person", { name: "A B", birth_place: place })).toMatch(/No place matches/);
    }
  });

  test("build no second hierarchy for a place whose surroundings are spelt otherwise", async () => {
    const { ok, refused } = await connect();
    for (const place of ["Leeds, Yorks, England", "Leeds, Yorkshire, UK"]) {
      expect(await refused("quick_add_person", { name: "A B", birth_place: place })).toMatch(/partly matches[^]*P0003/);
    }
    await ok("create_place", { name: "Kent", enclosed_by: ["P0001"] });
    expect(await ok("quick_add_person", { name: "A B", birth_place: "Leeds, Kent, England" })).toMatch(/Created place/);
    await ok("create_place", { name: "Leeds", enclosed_by: ["P0003"] });
    expect(await ok("quick_add_person", { name: "C D", birth_place: "Leeds, Yorkshire" })).toMatch(/at P0003/);
  });

  test("warn of likely duplicates, and only of those", async () => {
    const { ok } = await connect();
    expect(await ok("quick_add_person", { name: "tom James WARD", birth_date: "abt 1878" })).toMatch(
      /duplicate[^]*I0005/,
    );
    expect(await ok("quick_add_person", { name: "Ruth O'Neill" })).toMatch(/duplicate[^]*I0002/);
    expect(await ok("quick_add_person", { name: "Amos Hale", birth_date: "1900" })).not.toMatch(/duplicate/);
    expect(await ok("quick_add_person", { name: "A B", birth_date: "1900", death_date: "1890" })).toMatch(
      /before the birth/,
    );
    expect(await ok("add_event_to_person", { handle: "I0005", type: "Birth", date: "1877" })).toMatch(
      /duplicate[^]*E0005/,
    );
  });

  test("give a new event an ID that is free, and make it the person's death", async () => {
    const { ok, stored } = await connect();
    const args = { handle: "I0005", type: "Death", date: "1940", place: "Hull, England", notes: [{ text: "At sea" }] };
    expect(await ok("add_event_to_person", args)).toMatch(
      /Created event E0007[^]*Updated person I0005 Tom Ward \(1876–1940\)/,
    );
    expect(stored("E0007")).toMatchObject({ place: stored("P0007").handle, note_list: [stored("N0002").handle] });
  });

  test("leave nothing behind if a late part is wrong, or the server refuses", async () => {
    const { api, refused } = await connect();
    await refused("quick_add_person", { name: "A B", birth_place: "Hull", death_date: "3/4/1900" });
    await refused("add_event_to_person", { handle: "I0006", type: "Census", place: "Hull", role: "Bystander" });
    api.intercept = (request) =>
      isWrite(request) ? { status: 405, body: { error: { message: "Over quota" } } } : undefined;
    expect(await refused("quick_add_person", { name: "A B", birth_place: "Hull" })).toMatch(/Over quota/);
  });
});

test.each([["hang up"], [{ status: 500, body: "Internal Server Error" }], [{ status: 504, body: "" }]])(
  "a write that is saved and answered with %j is not sent again",
  async (answer) => {
    const { api, call, ok, refused, stored, writes } = await connect();
    await ok("create_note", { text: "Earlier" });
    api.intercept = async (request, serve) => (isWrite(request) ? (await serve(), answer) : undefined);
    const result = await call("create_note", { gramps_id: "X", text: "Once" });
    expect(result).toMatchObject({ isError: true, text: expect.stringMatching(/unknown whether.*get_recent_changes/) });
    expect([writes().length, stored("X").text.string]).toEqual([2, "Once"]);
    expect(await refused("undo")).toMatch(/no last change/);
  },
);

test("a write that gets no answer in time is not sent again", async () => {
  const { api, call, ok, writes } = await connect();
  await ok("get_tree_stats");
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  api.intercept = (request) => (isWrite(request) ? new Promise(() => vi.advanceTimersByTime(280_000)) : undefined);
  const result = await call("create_note", { text: "Once" }, { timeout: 600_000 });
  expect([result.text, writes().length]).toEqual([expect.stringMatching(/unknown whether.*too long/), 1]);
});

test("a duplicate is noticed among more people with its initials than one query returns", async () => {
  const people = Array.from({ length: 1000 }, (_, index) => ({
    ...person(`X${index}`, "Joe", "Stone", 1),
    handle: `x${index}`,
  }));
  const { ok } = await connect({ tree: { people: [...people, person("I1", "John", "Smith", 1)] } });
  expect(await ok("create_person", { name: "John Smith" })).toMatch(/duplicate[^]*I1 John Smith/);
});

test("a reference by an ID or a name that two records share is refused", async () => {
  const tree: any = smallTree();
  tree.people[5].gramps_id = "I0005";
  tree.tags.push({ handle: "twin", name: "ToDo" });
  const { refused } = await connect({ tree });
  expect(await refused("create_family", { father: "I0005" })).toMatch(/2 people share the ID I0005.*tom, lone/);
  expect(await refused("delete_tag", { handle: "ToDo", force: true })).toMatch(/2 tags share the name.*todo, twin/);
});

test("a note's text or a source, given in place of an ID, is answered with the form for a new one", async () => {
  const { refused } = await connect();
  expect(await refused("update_person", { handle: "I0006", notes: ["Check the census"] })).toMatch(/note is \{text\}/);
  expect(await refused("update_person", { handle: "I0006", add_citations: ["S0001"] })).toMatch(/\{source, page/);
});

test("a second family of parents is pointed out", async () => {
  const { ok } = await connect();
  expect(await ok("create_family", { mother: "I0006", children: ["I0005"] })).toMatch(/I0005.* also a child in F0002/);
  expect(await ok("update_family", { handle: "F0001", add_children: ["I0006"] })).not.toMatch(/also a child/);
});

test("text that is cut in the middle of a character is never sent", async () => {
  const { refused, writes } = await connect();
  expect(await refused("create_note", { text: "Tree \ud83c" })).toMatch(/half of a character/);
  expect(writes()).toEqual([]);
});

test("a record that cannot be read is not taken for one that is not there", async () => {
  const { api, refused } = await connect();
  api.intercept = ({ path }) => (path === "/people/" ? { status: 500, body: "Internal Server Error" } : undefined);
  expect(await refused("delete_note", { handle: "N0001", force: true })).toMatch(/failed on \/people/);
  expect(await refused("get_person", { handle: "a-handle-of-some-length" })).toMatch(/failed on \/people/);
});

test("a change that would lock the tree for minutes is refused", async () => {
  const notes = Array.from({ length: 2000 }, (_, index) => ({
    handle: `n${index}`,
    gramps_id: `N${index}`,
    tag_list: ["t"],
  }));
  const { refused } = await connect({ tree: { notes, tags: [{ handle: "t", name: "Imported" }] } });
  expect(await refused("delete_tag", { handle: "Imported", force: true })).toMatch(
    /2001 records, and the limit is 2000/,
  );
});

test("a write that is saved says so even if the reads after it fail", async () => {
  const { api, ok, writes } = await connect();
  api.intercept = (request) => (writes().length > 0 && !isWrite(request) ? { status: 503, body: "" } : undefined);
  expect(await ok("update_event", { handle: "E0002", private: true })).toBe("Saved:\n- Updated event E0002");
});

test("each role may write what Gramps Web lets it, and an old server nothing that is unguarded", async () => {
  const contributor = await connect({ user: "contributor" });
  expect(await contributor.ok("quick_add_person", { name: "A B", birth_place: "Hull" })).toMatch(/only an editor can/);
  expect(await contributor.refused("update_person", { handle: "I0006", gender: "male" })).toMatch(/only add.*editor/);
  expect(await (await connect({ user: "member" })).refused("create_note", { text: "A" })).toMatch(/only read/);
  const old = await connect();
  old.api.version = "3.20.0";
  expect(await old.refused("update_person", { handle: "I0006", gender: "male" })).toMatch(/3\.21 or later/);
});

describe("undo", () => {
  test("walks back through this server's changes only, and takes anyone's by number", async () => {
    const { ok, other, refused, stored } = await connect();
    await ok("update_tag", { handle: "ToDo", priority: 1 });
    await ok("update_tag", { handle: "ToDo", priority: 2 });
    await other("DELETE", "/sources/register");
    await ok("undo");
    expect(await ok("undo")).toMatch(/Undid change 1[^]*Priority: 1 → 0/);
    expect(await refused("undo")).toMatch(/get_recent_changes/);
    expect(await ok("undo", { change: 3 })).toMatch(/Restored citation C0001/);
    expect(stored("I0003").primary_name.citation_list).toEqual(["entry"]);
    expect(await refused("undo", { change: 3 })).toMatch(/undone already/);
    expect(await refused("undo", { change: 99 })).toMatch(/no change 99/);
  });

  test("reverses one change, whatever the record's ID says", async () => {
    const { ok, stored } = await connect();
    const handle = "X (completes change 1)";
    await ok("create_note", { gramps_id: handle, text: "First" });
    await ok("update_note", { handle, text: "Second" });
    await ok("undo");
    expect(stored(handle).text.string).toBe("First");
  });

  test("refuses to lose a later edit, to strand a later reference, or to restore a broken one", async () => {
    const { ok, other, refused } = await connect();
    await ok("update_event", { handle: "E0006", date: "1881" });
    await other("PUT", "/events/fair", { ...(await other("GET", "/events/fair")).body, description: "Theirs" });
    expect(await refused("undo")).toMatch(/E0006 has changed since/);

    await ok("create_note", { gramps_id: "X", text: "New" });
    await ok("update_person", { handle: "I0006", add_notes: ["X"] });
    expect(await refused("undo", { change: 3 })).toMatch(/since been used by:\n- person I0006/);

    await ok("update_person", { handle: "I0006", notes: [] });
    await ok("delete_note", { handle: "X" });
    expect(await refused("undo", { change: 5 })).toMatch(/would refer to the note/);
  });

  test("does not restore as a birth an event that has become something else", async () => {
    const { ok, stored } = await connect();
    await ok("update_person", { handle: "I0005", events: [] });
    await ok("update_event", { handle: "E0005", type: "Baptism" });
    await ok("undo", { change: 1 });
    expect(stored("I0005")).toMatchObject({ event_ref_list: [{ ref: "tom-birth" }], birth_ref_index: -1 });
  });

  test("restores the tree after any run of writes, none of which damages it", { timeout: 240_000 }, async () => {
    const { api, call, ok, snapshot } = await connect();
    const before = snapshot();
    const id = (letter, most) => fc.integer({ min: 1, max: most }).map((number) => `${letter}000${number}`);
    const [someone, event] = [id("I", 7), id("E", 7)];
    const step = (name, args, requiredKeys = ["handle"]) =>
      fc.tuple(fc.constant(name), fc.record<any>(args, { requiredKeys }));
    const members = { father: someone, mother: someone };
    const write = fc.oneof(
      step("create_family", { ...members, children: fc.array(someone, { maxLength: 2 }) }, []),
      step("update_family", {
        handle: id("F", 3),
        ...members,
        add_children: fc.tuple(someone),
        remove_children: fc.tuple(someone),
      }),
      step("update_person", { handle: someone, events: fc.array(event, { maxLength: 3 }), gramps_id: someone }),
      step("update_event", { handle: event, type: fc.constantFrom("Birth", "Death", "Will"), place: id("P", 6) }),
      step("add_event_to_person", { handle: someone, type: fc.constantFrom("Birth", "Death") }, ["handle", "type"]),
      ...Object.entries({ person: someone, family: id("F", 3), event, place: id("P", 6), source: id("S", 1) }).map(
        ([kind, handle]) => step(`delete_${kind}`, { handle, force: fc.constant(true) }, ["handle", "force"]),
      ),
    );
    const run = fc.asyncProperty(fc.array(write, { minLength: 3, maxLength: 8 }), async (writes) => {
      let saved = 0;
      for (const [name, args] of writes) {
        if ((await call(name, { ...args })).text.startsWith("Saved")) saved++;
        expect(api.db.damage()).toEqual([]);
      }
      while (saved-- > 0) await ok("undo");
      expect(snapshot()).toEqual(before);
    });
    await fc.assert(run, { seed: 6, numRuns: 15, endOnFailure: true });
  });
});
