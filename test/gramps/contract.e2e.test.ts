import { Ajv } from "ajv";
import { describe, expect, test } from "vitest";
import { kinds } from "../../src/gramps/model/kinds.ts";
import { typeLists } from "../../src/gramps/model/types.ts";
import { hasSharedData, sharedJson } from "../support/shared.ts";
import { connect, PNG } from "./support/tree.ts";

const shared = { notes: [{ text: "A" }], tags: ["ToDo"], private: true };
const cited = { ...shared, citations: [{ source: "S0001", page: "1" }] };
const pictured = { media: [{ media: "O0001", region: [1, 2, 3, 4] }] };
const attributes = [{ type: "Age", value: "3", citations: ["C0001"], private: true }];
const urls = [{ path: "https://example.org", description: "A", type: "FTP" }];
const addresses = [
  {
    street: "A",
    locality: "B",
    city: "C",
    county: "D",
    state: "E",
    postal: "F",
    country: "G",
    phone: "H",
    date: "1900",
  },
];
const name = {
  first_name: "A",
  surname: "B",
  prefix: "de",
  other_surnames: ["C"],
  suffix: "D",
  title: "E",
  nick: "F",
  call: "G",
  date: "1900",
};

/** Every argument of every kind. */
const everything = {
  person: {
    name,
    gender: "male",
    alternate_names: [name],
    events: ["Witness: E0006"],
    associations: ["A: I0001"],
    attributes,
    addresses,
    urls,
    ...pictured,
    ...cited,
  },
  family: {
    father: "I0006",
    mother: "I0002",
    type: "Married",
    children: ["Foster: I0005"],
    events: ["E0006"],
    attributes,
    ...pictured,
    ...cited,
  },
  event: { type: "Will", date: "1900-1910", place: "P0001", description: "A", attributes, ...pictured, ...cited },
  place: {
    name: { value: "A", language: "en", date: "1900" },
    type: "City",
    enclosed_by: [{ place: "P0001", date: "1900" }],
    alternate_names: ["B"],
    latitude: 1,
    longitude: 2,
    code: "A",
    title: "B",
    urls,
    ...pictured,
    ...cited,
  },
  source: {
    title: "A",
    author: "B",
    publication: "C",
    abbreviation: "D",
    repositories: [{ repository: "R0001", call_number: "1", media_type: "Film" }],
    attributes: ["custom:A: B"],
    ...pictured,
    ...shared,
  },
  citation: {
    source: "S0001",
    page: "A",
    date: "1900",
    confidence: "low",
    attributes: ["custom:A: B"],
    ...pictured,
    ...shared,
  },
  repository: { name: "A", type: "Safe", addresses, urls, ...shared },
  media: { data: PNG.toString("base64"), description: "A", date: "1900", attributes, ...cited },
  note: { type: "Report", text: "A", tags: ["ToDo"], private: true },
  tag: { name: "A", color: "#000001", priority: 1 },
};

/** Calls every tool, and gives the requests that this made. */
async function tour() {
  const { api, client, ok } = await connect();
  const called = new Set();
  const use = (tool, args = {}) => ok((called.add(tool), tool), args);
  for (const [kind, args] of Object.entries(everything)) {
    const [, handle] = /handle (\w+)/.exec(await use(`create_${kind}`, args));
    await use(`get_${kind}`, { handle });
    await use(`update_${kind}`, { handle, ...(kind === "tag" ? { priority: 2 } : { gramps_id: "X" }) });
    await use(`delete_${kind}`, { handle, force: true });
  }
  for (const tool of ["person_extended", "person_timeline", "ancestors", "descendants"])
    await use(`get_${tool}`, { handle: "I0003" });
  for (const tool of ["family_extended", "family_timeline"]) await use(`get_${tool}`, { handle: "F0002" });
  for (const tool of ["input_guide", "tree_stats", "bookmarks", "types", "recent_changes"]) await use(`get_${tool}`);
  await use("get_relations", { handle: "I0005", other_handle: "I0001" });
  await use("get_media_file", { handle: "O0001" });
  await use("get_media_thumbnail", { handle: "O0001" });
  await use("get_media_thumbnail", { handle: "O0001", region: [1, 2, 3, 4] });
  await use("search", { query: "Hale", kind: "person" });
  await use("list_objects", { kind: "event", sort: "-date", type: "Birth", date: "after 1800" });
  await use("find_by_gramps_id", { gramps_id: "I0001" });
  await use("quick_add_person", { name: "A B", birth_place: "Hull" });
  await use("add_event_to_person", { handle: "I0001", type: "Will" });
  await use("parse_date", { text: "1850" });
  for (const tool of ["find_people", "find_duplicates", "check_tree"]) await use(tool);
  const people = [
    { name: "C D", age: "3", father: 2 },
    { person: "I0004", relation: "Head" },
  ];
  await use("add_record", { source: { title: "A" }, type: "Census", date: "1881", transcription: "A", people });
  await use("merge", { kind: "person", keep: "I0001", duplicate: "I0006", preview: false });
  await use("undo");
  expect(called).toEqual(new Set((await client.listTools()).tools.map((tool) => tool.name)));
  return api.requests;
}

test("no tool uses the API's PUT, DELETE, undo or profiles", async () => {
  const unsafe = (await tour()).filter(
    ({ method, path, query }) => !/GET|POST/.test(method) || path.includes("undo") || query.profile || query.force,
  );
  expect(unsafe).toEqual([]);
});

describe.skipIf(!hasSharedData)("the API's own description", () => {
  const { paths, components } = hasSharedData ? sharedJson("gramps/openapi.json") : ({} as any);
  const ajv = new Ajv({ strict: false, validateFormats: false, validateSchema: false });
  const classOf = ({ name: kind }) => kind[0].toUpperCase() + kind.slice(1);
  const resolved = (schema) => {
    const reference = schema.$ref ?? schema.allOf?.[0].$ref;
    return reference ? components.schemas[reference.split("/").at(-1)] : schema;
  };

  /** The keys in a value, at any depth, that its schema does not declare. Types are described only as text. */
  function undeclared(value, given, at) {
    const schema = resolved(given);
    if (Array.isArray(value)) return value.flatMap((item) => undeclared(item, schema.items ?? {}, at));
    if (typeof value !== "object" || !value || !schema.properties) return [];
    return Object.entries(value).flatMap(([key, member]) =>
      schema.properties[key]
        ? undeclared(member, schema.properties[key], `${at}.${key}`)
        : key === "_class"
          ? []
          : [`${at}.${key}`],
    );
  }

  test("declares each request's path, parameters and body", async () => {
    const faults = new Set();
    for (const { method, path, query, body } of await tour()) {
      const template = Object.keys(paths)
        .filter((each) => new RegExp(`^${each.replace(/\{\w+\}/g, "[^/]+")}$`).test(`/api${path}`))
        .find((each) => paths[each][method.toLowerCase()]);
      const operation = paths[template]?.[method.toLowerCase()];
      if (!operation) faults.add(`${method} ${path}`);
      for (const [key, text] of Object.entries<string>(query)) {
        const schema = operation?.parameters?.find((parameter) => parameter.name === key)?.schema;
        const value = { array: text.split(","), integer: Number(text), boolean: text === "1" }[schema?.type] ?? text;
        // For a list, the description puts the choices for its items on the list itself.
        const fixed = schema?.type === "array" ? { items: { ...schema.items, enum: schema.enum } } : schema;
        if (!schema || !ajv.validate(fixed, value)) faults.add(`${template} ${key}=${text}`);
      }
      const schema = operation?.requestBody?.content["application/json"].schema;
      if (schema) for (const key of undeclared(body, schema, template)) faults.add(key);
      if (path === "/transactions/")
        for (const key of undeclared(body[0], components.schemas.Transaction, path)) faults.add(key);
      const added =
        path === "/objects/"
          ? body
          : path === "/transactions/"
            ? body.filter(({ old }) => !old).map((item) => item.new)
            : [];
      for (const object of added)
        for (const key of undeclared(object, components.schemas[object._class], object._class)) faults.add(key);
    }
    // The recordings show that every date has a format, and that a link to an event has citations.
    expect(
      [...faults].filter((fault: string) => !/\.(date\.format|event_ref_list\.citation_list)$/.test(fault)),
    ).toEqual([]);
  });

  test("declares every field of every kind, and has no field that is overlooked", () => {
    const derived = /^(_class|handle|change|backlinks|extended|profile|\w+_ref_index|checksum|format|alt_loc)$/;
    for (const kind of kinds) {
      const { properties } = components.schemas[classOf(kind)];
      const fields = Object.values(kind.fields);
      expect(new Set(fields.map(({ key }) => key))).toEqual(
        new Set(Object.keys(properties).filter((key) => !derived.test(key))),
      );
      for (const { key, isList = false } of fields) expect(properties[key].type === "array", key).toBe(isList);
    }
  });

  test("numbers the types as we do", () => {
    const maps = sharedJson("gramps/types.json");
    for (const [list, { names, custom }] of Object.entries(typeLists)) {
      const { "-1": _, ...numbered } = maps[`/api/types/default/${list}_types/map`];
      expect(Object.fromEntries(names.entries())).toEqual(numbered);
      expect(Object.keys(maps["/api/types/"].custom)).toEqual(expect.arrayContaining([...custom]));
    }
  });
});
