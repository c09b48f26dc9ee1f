import { describe, expect, onTestFinished, test, vi } from "vitest";
import { gramps } from "../../src/gramps/index.ts";
import { kinds } from "../../src/gramps/model/kinds.ts";
import { keyOf, linksIn } from "../../src/gramps/model/links.ts";
import { Lifespans } from "../../src/gramps/privacy/alive.ts";
import { kindsWithDuplicates } from "../../src/gramps/research/duplicates.ts";
import { clientOf } from "../support/client.ts";
import { hasSharedData, sharedJson } from "../support/shared.ts";
import { forms } from "./support/files.js";
import { HIDDEN_YEAR, MARKER, markedTree } from "./support/marked-tree.ts";
import { StandIn } from "./support/stand-in.js";
import { connect } from "./support/tree.ts";

const LEAK = new RegExp(`${MARKER}|\\b${HIDDEN_YEAR}\\b`, "i");

/** Connects with the default privacy, unless another is given. */
const marked = (options = {}) => connect({ tree: markedTree(), privacy: undefined, ...options });

/** Calls every read tool, prompt and resource on every record, and returns the answers that hold a marker. */
async function leaks({ client, call }) {
  const tree = markedTree();
  const records = kinds.flatMap(({ name, plural }) => tree[plural].map((record) => ({ ...record, kind: name })));
  const people = tree.people.map(({ handle }) => handle);
  const answers: string[] = [];
  for (const { name, inputSchema, annotations } of (await client.listTools()).tools) {
    if (!annotations.readOnlyHint) continue;
    const named = /media|person|family|ancestors|descendants/
      .exec(name)?.[0]
      .replace(/ancestors|descendants/, "person");
    const own = records.filter(({ kind }) => kind === (named ?? name.slice(4)));
    const special = {
      search: ["Moss", "Town", "Book", "Birth", "Z*", "2*"].map((query) => ({ query, pagesize: 200 })),
      list_objects: kinds.flatMap(({ name: kind, sorts }) =>
        [undefined, sorts[1]].map((sort) => ({ kind, sort: sort ?? "gramps_id", pagesize: 200 })),
      ),
      find_by_gramps_id: records.map(({ gramps_id = "none" }) => ({ gramps_id })),
      get_object: records.map(({ kind, handle }) => ({ kind, handle, extended: true })),
      get_relations: people.flatMap((handle) => people.map((other_handle) => ({ handle, other_handle }))),
      find_people: [{}, { name: "Z*" }, { years: "1000-2100" }, { place: "Town" }, { alive_in: 2005 }],
      find_duplicates: kindsWithDuplicates.map((kind) => ({ kind })),
      parse_date: [{ text: "1850" }],
    }[name];
    const calls = special ?? (inputSchema.required ? own.map(({ handle }) => ({ handle })) : [{}]);
    expect(calls, name).not.toEqual([]);
    for (const args of calls) answers.push(`${name}: ${JSON.stringify(await call(name, args))}`);
  }
  const uris = (await client.listResources()).resources.map(({ uri }) => uri);
  for (const { uriTemplate } of (await client.listResourceTemplates()).resourceTemplates)
    uris.push(...tree.media.map(({ handle }) => uriTemplate.replace("{handle}", handle)));
  for (const uri of uris) answers.push(JSON.stringify(await client.readResource({ uri }).catch(String)));
  for (const { name, arguments: args } of (await client.listPrompts()).prompts) {
    for (const handle of people)
      answers.push(JSON.stringify(await client.getPrompt({ name, arguments: { [args[0].name]: handle } })));
  }
  return answers.filter((answer) => LEAK.test(answer));
}

describe("by default", { timeout: 120_000 }, () => {
  test.each(["full", "compact"])("no tool, prompt or resource of the %s profile shows a marker", async (profile) => {
    const connection = await marked({ profile });
    const { db } = connection.api;
    db.transact(`Edit Person (${MARKER})`, "editor", () => {
      for (const [_class, handle] of [
        ["Person", "secret"],
        ["Note", "notes1"],
        ["Person", "finn"],
      ])
        db.commit(_class, handle, db.tables[_class].get(handle));
    });
    expect(await leaks(connection)).toEqual([]);
  });

  test.each(forms)("no tool, prompt or resource shows a marker from a %s", async (form) => {
    expect(await leaks(await marked({ form }))).toEqual([]);
    // The markers did reach the file.
    const { ok } = await marked({ form, privacy: "show-all" });
    expect(await ok("get_person", { handle: "I1" })).toMatch(LEAK);
    expect(await ok("get_media_file", { handle: "O1" })).toMatch(LEAK);
  });

  test("the living show their name and relatives, and the dead all that is not private", async () => {
    const { ok } = await marked();
    expect(await ok("get_person_extended", { handle: "I3" })).toMatch(`Person I3 (handle cora)
Name: Cora Moss
Parents: F1 of I2 Bert Moss (1930–2010) and I1 Ada Moss (1930–2010)
Families: F2 of I4 Dan Reed and I3 Cora Moss
This person may be alive`);
    expect(await ok("get_person", { handle: "I1" })).toMatch(/Gender: female[^]*Death, 2010-05-17 at P1 Town\n/);
    expect(await ok("get_person", { handle: "I6" })).not.toMatch(/F1/);
    expect(await ok("get_relations", { handle: "I6", other_handle: "I1" })).toMatch(/^No relationship/);
  });

  test("a search or filter does not match a hidden value", async () => {
    const { ok, refused } = await marked();
    for (const query of [MARKER, `Cora ${MARKER}`, `${MARKER} OR 1930`, "Zy*"])
      expect(await ok("search", { query })).toMatch(/^No matches/);
    expect(await ok("search", { query: "Cora OR Ada", kind: "person" })).toMatch(/^1–2 of 2/);
    for (const filter of [
      { kind: "person", gql: `attribute_list.any.value ~ "${MARKER}" or primary_name.nick ~ "${MARKER}"` },
      { kind: "person", gql: `primary_name.first_name = "${MARKER}" or address_list.length > 0 or private = true` },
      { kind: "person", gql: `event_ref_list.any.ref.get_event.description = "${MARKER}"` },
      { kind: "person", gql: 'gramps_id = "I3" and gender = 0' },
      { kind: "person", tag: "Tag" },
      { kind: "note", gql: `text.string ~ "${MARKER}"` },
      { kind: "event", date: `${HIDDEN_YEAR}` },
      { kind: "event", type: "Marriage" },
    ]) {
      expect(await ok("list_objects", filter)).toMatch(/^No /);
    }
    expect(await ok("list_objects", { kind: "person", sort: "-birth" })).toMatch(/of 5 people:\n- I1.*\n- I2.*\n- I6/);
    expect(await refused("list_objects", { kind: "event", type: "Zyzzyv event" })).not.toMatch(LEAK);
    expect(await refused("get_person", { handle: "Zyzzyv*" })).not.toMatch(/Did you mean/);
  });

  test("find_people does not match a hidden value", async () => {
    const { ok, refused } = await marked();
    for (const query of [
      { name: MARKER },
      { name: "Zyzziva", sounds_like: true },
      { name: "private" },
      { years: `${HIDDEN_YEAR}` },
      { event: "Census" },
      { event: "Marriage" },
      { name: "Cora", place: "Town" },
      { name: "Cora", alive_in: 2005 },
      { name: "Dan", unsourced: true },
    ]) {
      expect(await ok("find_people", query)).toMatch(/^No people/);
    }
    expect(await refused("find_people", { place: "Zyzzyv" })).not.toMatch(LEAK);
    expect(await refused("find_people", { event: "Zyzzyv event" })).not.toMatch(LEAK);
  });

  test("duplicates and problems are the same whatever the hidden values are", async () => {
    const answersWith = async (year, surname) => {
      const tree = markedTree();
      const [ada, , cora, , secret] = tree.people;
      tree.events.push({ handle: "born", gramps_id: "E900", type: "Birth", date: { dateval: [17, 5, year, false] } });
      const birth = { event_ref_list: [{ ref: "born" }], birth_ref_index: 0 };
      tree.people.push({ handle: "twin", gramps_id: "I7", primary_name: cora.primary_name, ...birth });
      const name = { first_name: "Bert", surname_list: [{ surname }] };
      secret.primary_name = name;
      ada.alternate_names[0] = { ...name, private: true };
      cora.note_list.push(`missing ${surname}`);
      tree.events[0].date = { dateval: [year === HIDDEN_YEAR ? 17 : 32, 5, HIDDEN_YEAR, false] };
      const { ok } = await marked({ tree });
      return [await ok("find_duplicates"), await ok("check_tree")];
    };
    const answers = await answersWith(HIDDEN_YEAR, "Moss");
    expect(answers[0]).toMatch(
      /^1–1 of 1.*\n- I3 Cora Moss \| I7 Cora Moss\n {2}Possibly: the same name, which is rare in this tree.\n/,
    );
    expect(answers[1]).toMatch(/^No problems/);
    expect(await answersWith(1960, "Other")).toEqual(answers);
  });

  describe("a merge", () => {
    /** The marked tree with I7, who died long ago, and I8, who is as much alive as Dan and has details of his own. */
    function withStrangers() {
      const tree = markedTree();
      tree.events.push({ handle: "died", gramps_id: "E900", type: "Death", date: { dateval: [0, 0, 2010, false] } });
      tree.notes.push({ handle: "his", gramps_id: "N900", text: { string: MARKER } });
      const primary_name = { first_name: "Old", surname_list: [{ surname: "One" }] };
      tree.people.push(
        { handle: "old", gramps_id: "I7", primary_name, event_ref_list: [{ ref: "died" }], death_ref_index: 0 },
        { handle: "new", gramps_id: "I8", primary_name, note_list: ["his"], urls: [{ path: "his", private: true }] },
      );
      return tree;
    }

    test("of a living person into a dead one keeps their details hidden, and can be undone", async () => {
      const tree = withStrangers();
      tree.families[1].father_handle = "bert";
      tree.people[1].family_list.push("young");
      tree.people[3].family_list = [];
      tree.families[1].type = "Married";
      const connection = await marked({ tree });
      const { ok, refused, snapshot, stored } = connection;
      const before = snapshot();
      expect(await refused("merge", { kind: "person", keep: "I3", duplicate: "I7" })).toMatch(/keep I7/);
      const answers = [];
      for (const preview of [true, false])
        answers.push(await ok("merge", { kind: "person", keep: "I7", duplicate: "I3", preview }));
      answers.push(await ok("get_person_extended", { handle: "I7" }));
      expect(answers.join()).not.toMatch(LEAK);
      expect(await leaks(connection)).toEqual([]);
      expect(stored("I7").address_list).toMatchObject([{ street: MARKER, private: true }]);

      const note = stored(stored("I7").note_list.at(-1));
      expect(note.text.string).toMatch(/Gender: female\nTags: Tag/);
      expect(await refused("update_note", { handle: note.handle, private: false })).toMatch(/no note/);
      await ok("undo");
      expect(snapshot()).toEqual(before);
    });

    test("of two living people marks nothing, and can be undone after a restart", async () => {
      const { ok, stored, snapshot, api } = await marked({ tree: withStrangers() });
      const before = snapshot();
      expect(await ok("merge", { kind: "person", keep: "I4", duplicate: "I8", preview: false })).not.toMatch(LEAK);
      expect(stored("N900").private).toBe(false);
      const restarted = await clientOf(gramps({ url: api.url, username: "owner", password: "owner-pw", env: {} }));
      expect((await restarted.call("undo", { change: 1, force: true })).text).toMatch(/^Undid/);
      expect(snapshot()).toEqual(before);
    });

    test("of any two people that it accepts keeps every link, shows no marker, and is undone", async () => {
      const { ok, call, snapshot } = await marked({ tree: withStrangers() });
      const before = snapshot();
      // A living person's tags are kept as words, in a private note.
      const evidence = (tree) =>
        linksIn(Object.values(tree))
          .filter(({ kind }) => !/person|family|tag/.test(kind))
          .map(keyOf);
      const ids = ["I1", "I3", "I4", "I7"];
      let merged = 0;
      for (const [keep, duplicate] of ids.flatMap((one) => ids.map((other) => [one, other]))) {
        if ((await call("merge", { kind: "person", keep, duplicate })).isError) continue;
        merged++;
        const answers = [await ok("merge", { kind: "person", keep, duplicate, preview: false })];
        answers.push(await ok("get_person_extended", { handle: keep }));
        for (const kind of ["event", "note", "citation", "media"])
          answers.push(await ok("list_objects", { kind, pagesize: 200 }));
        expect(answers.join("\n"), `${duplicate} into ${keep}`).not.toMatch(LEAK);
        const kept = new Set(evidence(snapshot()));
        expect(evidence(before).filter((key) => !kept.has(key))).toEqual([]);
        await ok("undo");
        expect(snapshot()).toEqual(before);
      }
      expect(merged).toBeGreaterThan(3);
    });

    test("keeps a hidden value that differs in a private note", async () => {
      const tree = markedTree();
      tree.events.push({ handle: "other", gramps_id: "E900", type: "Birth", place: "town" });
      const { ok, stored } = await marked({ tree });
      const duplicate = stored("I1").event_ref_list[0].ref;
      expect(await ok("merge", { kind: "event", keep: "E900", duplicate })).not.toMatch(/P2/);
      expect(await ok("merge", { kind: "event", keep: "E900", duplicate, preview: false })).not.toMatch(/P2/);
      expect(stored(stored("E900").note_list[0])).toMatchObject({
        private: true,
        text: { string: expect.stringMatching(/Place: P2/) },
      });
    });
  });

  test("a document with a living person in it shows nothing hidden of them", async () => {
    const { ok } = await marked();
    const people = [{ person: "I3", gender: "male", partner: 2, mother: 3 }, { person: "I4" }, { person: "I1" }];
    const answer = await ok("add_record", { source: "S1", type: "Census", date: "1999", people });
    expect(answer).not.toMatch(LEAK);
    expect(answer).not.toMatch(/female/);
  });

  test("replacing or clearing a list keeps its hidden items, and no answer shows them", async () => {
    const { ok, refused, snapshot, stored } = await marked();
    const before = snapshot();
    const lists = { attributes: [], media: [], citations: [], notes: [] };
    const personal = { ...lists, alternate_names: [], addresses: [], urls: [], associations: [] };
    const answers = [
      await ok("update_person", { handle: "I1", ...personal }),
      await ok("update_person", { handle: "I3", ...personal, events: [], tags: [] }),
      await ok("update_family", { handle: "F1", ...lists, children: ["I3", "I6"] }),
      await ok("update_family", { handle: "F2", ...lists, events: [] }),
    ];
    expect(snapshot()).toEqual(before);

    for (const handle of ["I1", "I3"]) {
      await ok("get_person", { handle });
      answers.push(await ok("update_person", { handle, add_attributes: ["Caste: A"] }));
      answers.push(await ok("update_person", { handle, attributes: ["Caste: B"], name: { surname: "Mosse" } }));
      answers.push(await refused("update_person", { handle, remove_events: ["Witness: E999"] }));
      answers.push(await refused("update_person", { handle, remove_urls: ["none"] }));
      answers.push(await ok("add_event_to_person", { handle, type: "Birth", date: "1999" }));
    }
    expect(stored("I1").attribute_list.map(({ value }) => value)).toEqual([MARKER, "B"]);
    expect(stored("I3").attribute_list.map(({ value }) => value)).toEqual([MARKER, "A", "B"]);
    expect(stored("I3").primary_name).toMatchObject({ nick: MARKER, surname_list: [{ surname: "Mosse" }] });
    answers.push(await ok("update_person", { handle: "I1", events: [] }), await ok("undo"));
    answers.push(await ok("quick_add_person", { name: "Cora Mosse", birth_date: "1700", birth_place: "Town" }));
    expect(answers.at(-1)).toMatch(/duplicate[^]*I3 Cora Mosse$/m);
    expect(answers.filter((answer) => LEAK.test(answer))).toEqual([]);
  });

  test("a write cannot uncover or overwrite what is hidden", async () => {
    const connection = await marked();
    const { ok, refused, stored, other, api } = connection;
    const birth = stored("I1").event_ref_list[0].ref;
    expect(await refused("update_person", { handle: "I5", private: false })).toMatch(/no person/);
    expect(await refused("update_person", { handle: "I6", name: "Finn" })).toMatch(/name: Its value is hidden/);
    expect(await refused("update_event", { handle: birth, place: "P1" })).toMatch(/place: Its value is hidden/);
    expect(await refused("delete_event", { handle: birth })).toMatch(/hides would be deleted/);
    expect(await refused("delete_source", { handle: "S1" })).not.toMatch(LEAK);

    const { body } = await other("GET", "/repositories/library");
    await other("PUT", "/repositories/library", { ...body, private: true });
    expect(await refused("undo", { change: api.db.history.length })).toMatch(/marked something as private/);

    expect(await ok("update_family", { handle: "F2", father: "I2", mother: "", type: "Married" })).not.toMatch(LEAK);
    await ok("undo");
    for (const handle of ["I3", "I4"]) expect(await ok("delete_person", { handle, force: true })).not.toMatch(LEAK);
    expect(await leaks(connection)).toEqual([]);
  });

  test("the notes and citations on a link to a hidden record are hidden", async () => {
    const tree = markedTree();
    const evidence = (id) => {
      tree.notes.push({ handle: `note${id}`, gramps_id: `N${id}`, text: { string: MARKER } });
      tree.citations.push({ handle: `citation${id}`, gramps_id: `C${id}`, page: MARKER, source_handle: "book" });
      return { note_list: [`note${id}`], citation_list: [`citation${id}`] };
    };
    const [, bert, cora] = tree.people;
    bert.person_ref_list = [{ ref: "secret", ...evidence(901) }];
    bert.event_ref_list.push({ ref: cora.event_ref_list[0].ref, role: "Witness", ...evidence(902) });
    bert.media_list = [{ ref: tree.media.find((media) => media.private).handle, ...evidence(903) }];
    const { ok } = await marked({ tree });
    for (const kind of ["note", "citation"])
      expect(await ok("list_objects", { kind, pagesize: 200 })).not.toMatch(LEAK);
  });

  test.each(["a living person", "a citation of a private source"])(
    "a citation on a link to a picture is hidden if %s uses the picture",
    async (user) => {
      const tree = markedTree();
      const [, bert, cora] = tree.people;
      tree.media.push({ handle: "group", gramps_id: "O900", citation_list: ["own"] });
      for (const handle of ["linked", "own"])
        tree.citations.push({ handle, gramps_id: handle, page: MARKER, source_handle: "book" });
      bert.media_list = [{ ref: "group", citation_list: ["linked"] }];
      (user === "a living person" ? cora : Object.assign(tree.citations.at(-3), { media_list: [] })).media_list.push({
        ref: "group",
      });
      const { ok } = await marked({ tree });
      expect(await ok("list_objects", { kind: "citation", pagesize: 200 })).not.toMatch(LEAK);
    },
  );

  test.each([
    ["cora", false],
    ["bert", true],
  ])("a citation and its scan that use each other follow %s, who cites them", async (handle, isShown) => {
    const tree = markedTree();
    tree.media.push({ handle: "scan", gramps_id: "O900", citation_list: ["entry"] });
    const media_list = [{ ref: "scan", citation_list: ["entry"] }];
    tree.citations.push({ handle: "entry", gramps_id: "C900", source_handle: "book", media_list });
    tree.people.find((person) => person.handle === handle).citation_list = ["entry"];
    const { call } = await marked({ tree });
    expect(!(await call("get_citation", { handle: "C900" })).isError).toBe(isShown);
    expect(!(await call("get_media", { handle: "O900" })).isError).toBe(isShown);
  });

  test.each([
    ["a private note", "POST", "/notes/", { text: { string: MARKER }, private: true }],
    ["a living person's address", "PUT", "/people/cora", { address_list: [{ street: "New" }] }],
    ["a living person's nickname", "PUT", "/people/cora", { primary_name: { first_name: "Cora", nick: "New" } }],
  ])("undoing someone else's change that added %s needs force", async (_, method, path, fields) => {
    const { ok, refused, other, api, snapshot } = await marked();
    const before = snapshot();
    await other(method, path, { ...(method === "PUT" && (await other("GET", path)).body), ...fields });
    const change = api.db.history.length;
    expect(await refused("undo", { change })).toMatch(/hides would be deleted.*force/);
    expect(await ok("undo", { change, force: true })).not.toMatch(LEAK);
    expect(snapshot()).toEqual(before);
  });

  test("undoing someone else's change of what is shown needs no force", async () => {
    const { ok, other, api } = await marked();
    const { body } = await other("GET", "/people/ada");
    await other("PUT", "/people/ada", { ...body, urls: [...body.urls, { path: "https://example.org" }] });
    expect(await ok("undo", { change: api.db.history.length })).toMatch(/URLs: removed https/);
  });

  test("an event in which a living person's role is unknown is hidden", async () => {
    const tree = markedTree();
    tree.people[2].event_ref_list[0].role = "Unknown";
    const { refused } = await marked({ tree });
    expect(await refused("get_event", { handle: "E0" })).not.toMatch(LEAK);
  });

  test("a death in a later year uncovers nothing", async () => {
    const { ok } = await marked();
    await ok("add_event_to_person", { handle: "I3", type: "Burial", date: `${new Date().getFullYear() + 30}` });
    expect(await ok("get_person", { handle: "I3" })).not.toMatch(LEAK);
  });

  test("someone else's private mark is not undone if their change also removed one", async () => {
    const { refused, other, api } = await marked();
    const { body } = await other("GET", "/repositories/library");
    await other("PUT", "/repositories/library", { ...body, private: true, address_list: [] });
    expect(await refused("undo", { change: api.db.history.length })).toMatch(/marked something as private/);
  });

  test("a death before a living person's birth gets a warning, and uncovers nothing", async () => {
    const { ok } = await marked();
    const saved = await ok("add_event_to_person", { handle: "I3", type: "Death", date: "1850" });
    expect(saved).toMatch("the death of I3 is before the birth (hidden; hidden)");
    expect(saved + (await ok("get_person", { handle: "I3" }))).not.toMatch(LEAK);
  });

  test("a living child's link keeps its hidden details when it is moved", async () => {
    const { ok, stored } = await marked();
    const link = stored("F1").child_ref_list[1];
    const removed = await ok("update_family", { handle: "F1", remove_children: ["I3"] });
    expect(removed + (await ok("update_family", { handle: "F1", add_children: ["I3"] }))).not.toMatch(LEAK);
    expect(stored("F1").child_ref_list).toContainEqual(link);
  });

  test("a private record that the model adds can still be linked", async () => {
    const { ok, stored } = await marked();
    const added = await ok("create_note", { text: "For the family", private: true, gramps_id: "X1" });
    expect(added).toMatch(/Created note X1 \(hidden/);
    expect(await ok("update_person", { handle: "I2", add_notes: ["X1"] })).toMatch(/Notes: changed, and hidden/);
    expect(stored("I2").note_list).toEqual([stored("X1").handle]);
  });
});

test("GRAMPS_PRIVACY shows the living, or everything", async () => {
  const living = await marked({ env: { GRAMPS_PRIVACY: "show-living" } });
  expect(await living.ok("get_person", { handle: "I3" })).toMatch(/Addresses: Zyzzyva/);
  expect(await living.ok("get_person", { handle: "I1" })).not.toMatch(/Addresses/);
  await living.refused("get_person", { handle: "I5" });
  const all = await marked({ env: { GRAMPS_PRIVACY: "show-all" } });
  expect(await all.ok("get_person", { handle: "I5" })).toMatch(/Name: Zyzzyva/);
  expect(() => gramps({ env: { GRAMPS_PRIVACY: "none" } })).toThrow(/strict, show-living or show-all/);
});

describe.skipIf(!hasSharedData)("in Gramps' example tree", { timeout: 120_000 }, () => {
  test("as many people are probably alive as Gramps 6.0.8 finds, which is 763 in 2026", async () => {
    vi.useFakeTimers({ toFake: ["Date"], now: new Date("2026-12-01") });
    onTestFinished(() => void vi.useRealTimers());
    const tree = sharedJson("gramps/tree.json");
    const records = new Map<string, any>(
      [...tree.people, ...tree.families, ...tree.events].map((each) => [each.handle, each]),
    );
    const lifespans = new Lifespans({ get: async (_, handle) => records.get(handle) });
    const alive = await Promise.all(tree.people.map((person) => lifespans.isProbablyAlive(person)));
    expect(alive.filter(Boolean)).toHaveLength(763);
  });

  test("a private number and a living person's birth are hidden, and relations are named", async () => {
    const api = new StandIn(sharedJson("gramps/tree.json"));
    vi.stubGlobal("fetch", api.fetch);
    onTestFinished(() => void vi.unstubAllGlobals());
    const client = await clientOf(
      gramps({ url: "http://gramps.test", username: "owner", password: "owner-pw", env: {} }),
    );
    const text = async (name, args) => (await client.call(name, args)).text;
    const lewis = await text("get_person_extended", { handle: "I0044" });
    expect(lewis).toMatch(/Birth, 1855-06-21/);
    expect(lewis).not.toMatch(/Social Security/);
    expect(await text("get_person", { handle: "I0001" })).not.toMatch(/1987/);
    expect(await text("get_relations", { handle: "I0045", other_handle: "I0106" })).toMatch(
      /is the father-in-law of.*\n.*husband I0044.* → father .*I0106/,
    );
  });
});
