// Writes a tree, given as a GET gives it, in each of the three forms in which Gramps keeps one.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { DatabaseSync } from "@photostructure/sqlite";
import { pack } from "tar-stream";
import { calendars } from "../../../src/gramps/dates/calendars.ts";
import { complete, fromSimple, plurals } from "./shapes.js";

const escape = (text) => `${text}`.replace(/[<>&"\t\n\r]/g, (character) => `&#${character.charCodeAt(0)};`);

/** An element. Attributes that are undefined are left out, and so are children that are. */
function element(name, attributes = {}, ...children) {
  const given = Object.entries(attributes).filter(([, value]) => value !== undefined);
  const start = name + given.map(([key, value]) => ` ${key}="${escape(value)}"`).join("");
  const inside = children.flat(Infinity).filter(Boolean).join("");
  return inside ? `<${start}>${inside}</${name}>` : `<${start}/>`;
}

const text = (name, value) => value !== undefined && value !== "" && element(name, {}, escape(value));
const link = (name, handle, attributes, ...children) =>
  handle && element(name, { hlink: `_${handle}`, ...attributes }, children);
const links = (name, handles = []) => handles.map((handle) => link(name, handle));
const priv = (part) => ({ priv: part.private ? 1 : undefined });
const evidence = (part) => [links("noteref", part.note_list), links("citationref", part.citation_list)];

function date({ dateval = [], modifier = 0, quality = 0, calendar = 0, newyear = 0, text: words } = {}) {
  if (modifier === 6) return element("datestr", { val: words });
  if (!dateval.some(Boolean)) return "";
  const iso = ([day, month, year]) =>
    [year || "????", ...(day ? [month || "??", day] : month ? [month] : [])]
      .map((part) => `${part}`.padStart(2, "0"))
      .join("-");
  const shared = {
    quality: [undefined, "estimated", "calculated"][quality],
    cformat: calendar ? calendars[calendar].name : undefined,
    dualdated: dateval[3] ? 1 : undefined,
    newyear: Array.isArray(newyear) ? newyear.join("-") : [undefined, "Mar1", "Mar25", "Sep1"][newyear],
  };
  const compound = { 4: "daterange", 5: "datespan" }[modifier];
  if (compound) return element(compound, { start: iso(dateval), stop: iso(dateval.slice(4)), ...shared });
  const type = { 1: "before", 2: "after", 3: "about", 7: "from", 8: "to" }[modifier];
  return element("dateval", { val: iso(dateval), type, ...shared });
}

const ADDRESS_KEYS = ["street", "locality", "city", "county", "state", "country", "postal", "phone"];
const ORDINANCES = ["baptism", "endowment", "sealed_to_parents", "sealed_to_spouse", "confirmation", "initiatory"];

/** The lists that several kinds of record, or their links, have. */
function lists(part, attributeName = "attribute") {
  const each = (key, write) => (part[key] ?? []).map(write);
  const region = ([corner1_x, corner1_y, corner2_x, corner2_y] = []) =>
    corner1_x !== undefined && element("region", { corner1_x, corner1_y, corner2_x, corner2_y });
  return [
    each("event_ref_list", (item) => link("eventref", item.ref, { role: item.role, ...priv(item) }, lists(item))),
    each("lds_ord_list", (item) =>
      element(
        "lds_ord",
        { type: ORDINANCES[item.type], ...priv(item) },
        date(item.date),
        item.temple && element("temple", { val: item.temple }),
        link("place", item.place),
        link("sealed_to", item.famc),
        evidence(item),
      ),
    ),
    each("media_list", (item) => link("objref", item.ref, priv(item), region(item.rect), lists(item))),
    each("address_list", (item) =>
      element(
        "address",
        priv(item),
        date(item.date),
        ADDRESS_KEYS.map((key) => text(key, item[key])),
        evidence(item),
      ),
    ),
    each("attribute_list", (item) =>
      element(attributeName, { type: item.type, value: item.value, ...priv(item) }, evidence(item)),
    ),
    each("urls", (item) =>
      element("url", { href: item.path, type: item.type ?? "Unknown", description: item.desc, ...priv(item) }),
    ),
    evidence(part),
    links("tagref", part.tag_list),
  ];
}

function name(value, alt) {
  const parts = {
    first: "first_name",
    call: "call",
    suffix: "suffix",
    title: "title",
    nick: "nick",
    familynick: "famnick",
  };
  return element(
    "name",
    { alt, type: value.type ?? "Birth Name", ...priv(value) },
    Object.entries(parts).map(([tag, key]) => text(tag, value[key])),
    (value.surname_list ?? []).map(({ surname, prefix, connector, primary, origintype }) =>
      element(
        "surname",
        { prefix, connector, prim: primary === false ? 0 : undefined, derivation: origintype },
        escape(surname ?? ""),
      ),
    ),
    date(value.date),
    evidence(value),
  );
}

const record = (tag, value, attributes, ...children) =>
  element(
    tag,
    { handle: `_${value.handle}`, change: value.change ?? 0, id: value.gramps_id, ...priv(value), ...attributes },
    children,
    lists(value, /source|citation/.test(tag) ? "srcattribute" : undefined),
  );

const writers = {
  tags: (tag) => element("tag", { handle: `_${tag.handle}`, name: tag.name, color: tag.color, priority: tag.priority }),
  events: (event) =>
    record(
      "event",
      event,
      {},
      text("type", event.type),
      date(event.date),
      link("place", event.place),
      text("description", event.description),
    ),
  people: (person) =>
    record(
      "person",
      person,
      {},
      text("gender", "FMUX"[person.gender ?? 2]),
      name(person.primary_name),
      person.alternate_names?.map((other) => name(other, 1)),
      links("childof", person.parent_family_list),
      links("parentin", person.family_list),
      person.person_ref_list?.map((item) =>
        link("personref", item.ref, { rel: item.rel, ...priv(item) }, evidence(item)),
      ),
    ),
  families: (family) =>
    record(
      "family",
      family,
      {},
      family.type && element("rel", { type: family.type }),
      link("father", family.father_handle),
      link("mother", family.mother_handle),
      family.child_ref_list?.map((item) =>
        link("childref", item.ref, { frel: item.frel, mrel: item.mrel, ...priv(item) }, evidence(item)),
      ),
    ),
  citations: (citation) =>
    record(
      "citation",
      citation,
      {},
      date(citation.date),
      text("page", citation.page),
      text("confidence", citation.confidence),
      link("sourceref", citation.source_handle),
    ),
  sources: (source) =>
    record(
      "source",
      source,
      {},
      text("stitle", source.title),
      text("sauthor", source.author),
      source.reporef_list?.map((item) =>
        link("reporef", item.ref, { callno: item.call_number, medium: item.media_type, ...priv(item) }, evidence(item)),
      ),
    ),
  places: (place) =>
    record(
      "placeobj",
      place,
      { type: place.place_type },
      [place.name, ...(place.alt_names ?? [])].map((each) =>
        element("pname", { value: each.value, lang: each.lang }, date(each.date)),
      ),
      place.placeref_list?.map((item) => link("placeref", item.ref, {}, date(item.date))),
    ),
  media: (media) =>
    record(
      "object",
      media,
      {},
      element("file", { src: media.path, mime: media.mime, description: media.desc }),
      date(media.date),
    ),
  repositories: (repository) =>
    record("repository", repository, {}, text("rname", repository.name), text("type", repository.type ?? "Library")),
  notes: (note) =>
    record(
      "note",
      note,
      { type: note.type },
      text("text", note.text.string),
      note.text.tags?.map((style) =>
        element(
          "style",
          { name: style.name, value: style.value ?? undefined },
          style.ranges.map(([start, end]) => element("range", { start, end })),
        ),
      ),
    ),
};

const kindOf = Object.fromEntries(Object.entries(plurals).map(([_class, plural]) => [plural, _class.toLowerCase()]));

export function toXml(tree) {
  const sections = Object.entries(writers).map(([plural, write]) => {
    const home = plural === "people" && tree.home ? `_${tree.home}` : undefined;
    return element(
      plural === "media" ? "objects" : plural,
      { home },
      (tree[plural] ?? []).map((each) => `\n  ${write(each)}`),
    );
  });
  const bookmarks = Object.entries(tree.bookmarks ?? {}).map(([plural, handles]) =>
    handles.map((handle) => link("bookmark", handle, { target: kindOf[plural] })),
  );
  return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE database PUBLIC "-//Gramps//DTD Gramps XML 1.7.2//EN" "http://gramps-project.org/xml/1.7.2/grampsxml.dtd">
<database xmlns="http://gramps-project.org/xml/1.7.2/">
${element("header", {}, text("mediapath", tree.mediaPath))}
${sections.join("\n")}
${element("bookmarks", {}, bookmarks)}
</database>
`;
}

/** A gzip tar of the members, which are given by their names. */
export async function toArchive(members) {
  const archive = pack();
  for (const [path, bytes] of Object.entries(members)) archive.entry({ name: path }, bytes);
  archive.finalize();
  return gzipSync(await buffer(archive));
}

export function writeDesktopTree(folder, tree, treeName = "example") {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "name.txt"), treeName);
  const database = new DatabaseSync(join(folder, "sqlite.db"));
  database.exec(
    "PRAGMA synchronous = OFF; BEGIN; CREATE TABLE metadata (setting TEXT PRIMARY KEY, json_data TEXT, value BLOB)",
  );
  const settings = { version: "21", "default-person-handle": tree.home, "media-path": tree.mediaPath };
  for (const [plural, handles] of Object.entries(tree.bookmarks ?? {}))
    settings[plural === "people" ? "bookmarks" : `${kindOf[plural]}_bookmarks`] = handles;
  for (const [setting, value] of Object.entries(settings))
    database.prepare("INSERT INTO metadata VALUES (?, ?, NULL)").run(setting, JSON.stringify({ value }));
  for (const [_class, plural] of Object.entries(plurals)) {
    database.exec(`CREATE TABLE ${_class.toLowerCase()} (handle TEXT PRIMARY KEY, json_data TEXT)`);
    const insert = database.prepare(`INSERT INTO ${_class.toLowerCase()} VALUES (?, ?)`);
    for (const each of tree[plural] ?? []) insert.run(each.handle, JSON.stringify(complete(fromSimple(each, _class))));
  }
  database.exec("COMMIT");
  database.close();
}

export const forms = ["desktop tree", ".gramps", ".gpkg"];

/** Writes a tree into an empty folder, and returns the options of `gramps()` that serve it with its media. */
export async function writeTree(folder, form, tree) {
  const file = join(folder, form === "desktop tree" ? "6953a1f0" : `example${form}`);
  if (form === ".gpkg") {
    writeFileSync(file, await toArchive({ ...tree.files, "data.gramps": gzipSync(toXml(tree)) }));
    return { file };
  }
  if (form === ".gramps") writeFileSync(file, gzipSync(toXml(tree)));
  else writeDesktopTree(file, tree);
  const dir = join(folder, "media");
  mkdirSync(dir, { recursive: true });
  for (const [path, bytes] of Object.entries(tree.files ?? {})) writeFileSync(join(dir, path), bytes);
  return { file, media: { dir } };
}
