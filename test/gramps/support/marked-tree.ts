/** No answer may hold this word, or match it. */
export const MARKER = "Zyzzyva";
/** The year of every hidden date. */
export const HIDDEN_YEAR = 2003;

const date = (year) => ({ dateval: [17, 5, year, false] });
const hiddenDate = date(HIDDEN_YEAR);
const name = (first_name, surname, more = {}) => ({ first_name, surname_list: [{ surname }], ...more });
const attribute = (more = {}) => ({ type: `${MARKER} type`, value: MARKER, ...more });

/**
 * A tree with the marker in every field that is private, or belongs to someone living. Ada (I1) and Bert (I2) are dead.
 * Their children are Cora (I3), who is alive and married to Dan (I4), a private child (I5), and Finn (I6), who is dead,
 * and whose link to them and name are private.
 */
export function markedTree() {
  const tree: any = { events: [], notes: [], media: [], citations: [], files: {}, home: "secret" };
  const add = (plural, prefix, fields) => {
    const handle = `${plural}${tree[plural].length + 1}`;
    tree[plural].push({ handle, gramps_id: `${prefix}${tree[plural].length}`, ...fields });
    return handle;
  };
  const note = (more = {}) => add("notes", "N", { text: { string: MARKER }, type: `${MARKER} note`, ...more });
  const citation = (more = {}) =>
    add("citations", "C", { page: MARKER, date: hiddenDate, source_handle: "book", note_list: [note()], ...more });
  const evidence = (more = {}) => ({ note_list: [note(more)], citation_list: [citation(more)] });
  const picture = (more = {}) => {
    const path = `${MARKER}${tree.media.length}.txt`;
    tree.files[path] = Buffer.from(MARKER);
    return add("media", "O", { desc: MARKER, path, mime: "text/plain", date: hiddenDate, ...evidence(), ...more });
  };
  const event = (type, more = {}) =>
    add("events", "E", {
      type,
      date: hiddenDate,
      description: MARKER,
      place: "town",
      attribute_list: [attribute()],
      media_list: [{ ref: picture() }],
      ...evidence(),
      ...more,
    });
  /** The parts that people and families share. `flag` marks each of them. */
  const details = (flag = {}) => ({
    attribute_list: [attribute({ ...flag, ...evidence() })],
    lds_ord_list: [{ type: 0, temple: MARKER, ...flag }],
    media_list: [{ ref: picture(), ...flag }, { ref: picture(flag) }],
    ...evidence(flag),
  });
  const personal = (flag = {}) => ({
    ...details(flag),
    alternate_names: [name(MARKER, MARKER, flag)],
    address_list: [{ street: MARKER, phone: MARKER, date: hiddenDate, ...flag }],
    urls: [{ path: MARKER, desc: MARKER, ...flag }],
    person_ref_list: [{ ref: "bert", rel: MARKER, ...flag }],
  });
  const hidden = { private: true };
  const life = (...more) => ({
    event_ref_list: [
      {
        ref: add("events", "E", { type: "Birth", date: date(1930), place: "hideout" }),
        attribute_list: [attribute(hidden)],
      },
      { ref: add("events", "E", { type: "Death", date: date(2010), place: "town" }) },
      ...more,
    ],
    birth_ref_index: 0,
    death_ref_index: 1,
  });
  const person = (number, handle, primary_name, more) => ({ gramps_id: `I${number}`, handle, primary_name, ...more });
  const corasBirth = event("Birth");
  const child = { parent_family_list: ["elders"] };

  tree.people = [
    person(1, "ada", name("Ada", "Moss"), {
      gender: 0,
      ...personal(hidden),
      ...life(
        { ref: event(`${MARKER} event`, hidden) },
        { ref: event("Census"), ...hidden },
        { ref: corasBirth, role: "Witness" },
      ),
      family_list: ["elders"],
    }),
    person(2, "bert", name("Bert", "Moss"), { gender: 1, ...life(), family_list: ["elders", "affair"] }),
    person(
      3,
      "cora",
      name("Cora", "Moss", { nick: MARKER, title: MARKER, call: MARKER, date: hiddenDate, ...evidence() }),
      {
        gender: 0,
        ...personal(),
        event_ref_list: [
          { ref: corasBirth, attribute_list: [attribute()] },
          { ref: event("Census"), role: MARKER },
        ],
        birth_ref_index: 0,
        ...child,
        family_list: ["young"],
        tag_list: ["tag"],
      },
    ),
    person(4, "dan", name("Dan", "Reed"), { gender: 1, ...personal(), family_list: ["young"] }),
    person(5, "secret", name(MARKER, MARKER), {
      ...hidden,
      ...personal(),
      event_ref_list: [{ ref: event("Death") }],
      death_ref_index: 0,
      ...child,
    }),
    person(6, "finn", name(MARKER, MARKER, hidden), { ...life(), ...child }),
  ];
  const marriage = () => ({ event_ref_list: [{ ref: event("Marriage"), role: "Family" }] });
  tree.families = [
    {
      gramps_id: "F1",
      handle: "elders",
      father_handle: "bert",
      mother_handle: "ada",
      child_ref_list: [{ ref: "secret" }, { ref: "cora", ...evidence() }, { ref: "finn", frel: MARKER, ...hidden }],
      ...details(hidden),
    },
    {
      gramps_id: "F2",
      handle: "young",
      father_handle: "dan",
      mother_handle: "cora",
      type: MARKER,
      ...details(),
      ...marriage(),
    },
    { gramps_id: "F3", handle: "affair", father_handle: "bert", ...hidden, ...details(), ...marriage() },
  ];
  tree.places = [
    {
      gramps_id: "P1",
      handle: "town",
      name: { value: "Town" },
      placeref_list: [{ ref: "hideout" }],
      ...evidence(hidden),
    },
    { gramps_id: "P2", handle: "hideout", name: { value: MARKER }, place_type: MARKER, ...hidden, ...evidence() },
  ];
  tree.sources = [
    {
      gramps_id: "S1",
      handle: "book",
      title: "Book",
      reporef_list: [{ ref: "safe" }, { ref: "library", call_number: MARKER, ...hidden }],
    },
    { gramps_id: "S2", handle: "diary", title: MARKER, ...hidden },
  ];
  citation({ source_handle: "diary" });
  tree.repositories = [
    { gramps_id: "R1", handle: "library", name: "Library", address_list: [{ street: MARKER, ...hidden }] },
    { gramps_id: "R2", handle: "safe", name: MARKER, ...hidden },
  ];
  tree.tags = [{ handle: "tag", name: "Tag" }];
  tree.bookmarks = { people: ["secret", "cora"], notes: ["notes1"] };
  return tree;
}
