// The records of Gramps XML 1.7, in the form in which Gramps Web sends them. What the XML leaves out has Gramps' default.
import type { Data } from "../data.ts";
import { NO_DATE, NO_ITEMS } from "./contents.ts";
import { dateIn } from "./xml-dates.ts";
import { Element, toInteger } from "./xml-element.ts";

/** Each of these is in the order of Gramps' numbers. */
const GENDERS = ["F", "M", "U", "X"];
const ORDINANCES = ["baptism", "endowment", "sealed_to_parents", "sealed_to_spouse", "confirmation", "initiatory"];
const ORDINANCE_STATUSES =
  ",BIC,Canceled,Child,Cleared,Completed,DNS,Infant,Pre-1970,Qualified,DNS/CAN,Stillborn,Submitted,Uncleared".split(
    ",",
  );

const handle = (link: Element): string => link.handle();
const notes = (parent: Element): readonly string[] => parent.all("noteref", handle);
const citations = (parent: Element): readonly string[] => parent.all("citationref", handle);
const attributes = (parent: Element): readonly Data[] => parent.all("attribute", attribute);
const media = (parent: Element): readonly Data[] => parent.all("objref", mediaLink);

function numberIn(names: readonly string[], name: string, fallback = 0): number {
  return names.includes(name) ? names.indexOf(name) : fallback;
}

/** Adds the keys that every record but a tag has. */
function primary(element: Element, record: Data): Data {
  record["handle"] = element.handle("handle");
  record["gramps_id"] = element.get("id");
  record["change"] = toInteger(element.get("change"));
  record["private"] = element.flag("priv");
  record["tag_list"] = element.all("tagref", handle);
  return record;
}

/** Adds the keys of a part that can be private, and can have citations and notes. */
function cited(element: Element, part: Data): Data {
  part["private"] = element.flag("priv");
  part["citation_list"] = citations(element);
  part["note_list"] = notes(element);
  return part;
}

function attribute(element: Element): Data {
  return cited(element, { type: element.get("type"), value: element.get("value") });
}

function sourceAttribute(element: Element): Data {
  return { type: element.get("type"), value: element.get("value"), private: element.flag("priv") };
}

function mediaLink(element: Element): Data {
  const corners = ["corner1_x", "corner1_y", "corner2_x", "corner2_y"];
  const [rect = NO_ITEMS] = element.all("region", (region) => corners.map((key) => toInteger(region.get(key))));
  return cited(element, { ref: element.handle(), rect, attribute_list: attributes(element) });
}

function eventLink(element: Element): Data {
  return cited(element, {
    ref: element.handle(),
    role: element.get("role", "Primary"),
    attribute_list: attributes(element),
  });
}

function url(element: Element): Data {
  return {
    path: element.get("href"),
    desc: element.get("description"),
    type: element.get("type"),
    private: element.flag("priv"),
  };
}

const ADDRESS_KEYS = ["street", "locality", "city", "county", "state", "country", "postal", "phone"];

function address(element: Element): Data {
  const lines = Object.fromEntries(ADDRESS_KEYS.map((key) => [key, element.child(key).text]));
  return cited(element, { ...lines, date: dateIn(element) });
}

function ordinance(element: Element): Data {
  return cited(element, {
    type: numberIn(ORDINANCES, element.get("type")),
    date: dateIn(element),
    temple: element.child("temple").get("val"),
    place: element.child("place").handle(),
    status: numberIn(ORDINANCE_STATUSES, element.child("status").get("val")),
    famc: element.child("sealed_to").handle(),
  });
}

function name(element: Element): Data {
  return cited(element, {
    first_name: element.child("first").text,
    surname_list: element.all("surname", (surname) => ({
      surname: surname.text,
      prefix: surname.get("prefix"),
      connector: surname.get("connector"),
      origintype: surname.get("derivation"),
      primary: surname.get("prim", "1") === "1",
    })),
    call: element.child("call").text,
    suffix: element.child("suffix").text,
    title: element.child("title").text,
    nick: element.child("nick").text,
    famnick: element.child("familynick").text,
    group_as: element.child("group").text,
    type: element.get("type") || (element.flag("alt") ? "Also Known As" : "Birth Name"),
    date: dateIn(element),
    sort_as: toInteger(element.get("sort")),
    display_as: toInteger(element.get("display")),
  });
}

/** The indexes of the birth and death are set later, when all events have been read. */
function person(element: Element): Data {
  const names = element.all("name", (each) => each);
  const main = names.find((each) => !each.flag("alt"));
  return primary(element, {
    primary_name: name(main ?? new Element("name")),
    alternate_names: names.filter((each) => each !== main).map(name),
    gender: numberIn(GENDERS, element.child("gender").text.trim(), GENDERS.indexOf("U")),
    event_ref_list: element.all("eventref", eventLink),
    birth_ref_index: -1,
    death_ref_index: -1,
    parent_family_list: element.all("childof", handle),
    family_list: element.all("parentin", handle),
    person_ref_list: element.all("personref", (link) => cited(link, { ref: link.handle(), rel: link.get("rel") })),
    lds_ord_list: element.all("lds_ord", ordinance),
    address_list: element.all("address", address),
    attribute_list: attributes(element),
    urls: element.all("url", url),
    media_list: media(element),
    citation_list: citations(element),
    note_list: notes(element),
  });
}

function family(element: Element): Data {
  return primary(element, {
    type: element.child("rel").get("type", "Unknown"),
    father_handle: element.child("father").handle(),
    mother_handle: element.child("mother").handle(),
    child_ref_list: element.all("childref", (link) =>
      cited(link, { ref: link.handle(), frel: link.get("frel", "Birth"), mrel: link.get("mrel", "Birth") }),
    ),
    event_ref_list: element.all("eventref", eventLink),
    lds_ord_list: element.all("lds_ord", ordinance),
    attribute_list: attributes(element),
    media_list: media(element),
    citation_list: citations(element),
    note_list: notes(element),
    complete: 0,
  });
}

function event(element: Element): Data {
  return primary(element, {
    type: element.child("type").text.trim(),
    date: dateIn(element),
    place: element.child("place").handle(),
    description: element.child("description").text,
    attribute_list: attributes(element),
    media_list: media(element),
    citation_list: citations(element),
    note_list: notes(element),
  });
}

function place(element: Element): Data {
  const title = element.child("ptitle").text;
  const [main = { value: title, lang: "", date: NO_DATE }, ...others] = element.all("pname", (each) => ({
    value: each.get("value"),
    lang: each.get("lang"),
    date: dateIn(each),
  }));
  return primary(element, {
    name: main,
    alt_names: others,
    title,
    place_type: element.get("type", "Unknown"),
    code: element.child("code").text,
    lat: element.child("coord").get("lat"),
    long: element.child("coord").get("long"),
    placeref_list: element.all("placeref", (link) => ({ ref: link.handle(), date: dateIn(link) })),
    alt_loc: element.all("location", (location) =>
      Object.fromEntries([...ADDRESS_KEYS, "parish"].map((key) => [key, location.get(key)])),
    ),
    urls: element.all("url", url),
    media_list: media(element),
    citation_list: citations(element),
    note_list: notes(element),
  });
}

function source(element: Element): Data {
  return primary(element, {
    title: element.child("stitle").text,
    author: element.child("sauthor").text,
    pubinfo: element.child("spubinfo").text,
    abbrev: element.child("sabbrev").text,
    reporef_list: element.all("reporef", (link) => ({
      ref: link.handle(),
      call_number: link.get("callno"),
      media_type: link.get("medium", "Book"),
      private: link.flag("priv"),
      note_list: notes(link),
    })),
    attribute_list: element.all("srcattribute", sourceAttribute),
    media_list: media(element),
    note_list: notes(element),
  });
}

function citation(element: Element): Data {
  return primary(element, {
    source_handle: element.child("sourceref").handle(),
    page: element.child("page").text,
    date: dateIn(element),
    confidence: toInteger(element.child("confidence").text, 2),
    attribute_list: element.all("srcattribute", sourceAttribute),
    media_list: media(element),
    note_list: notes(element),
  });
}

function repository(element: Element): Data {
  return primary(element, {
    name: element.child("rname").text,
    type: element.child("type").text.trim(),
    address_list: element.all("address", address),
    urls: element.all("url", url),
    note_list: notes(element),
  });
}

function mediaObject(element: Element): Data {
  const file = element.child("file");
  return primary(element, {
    path: file.get("src"),
    mime: file.get("mime"),
    desc: file.get("description"),
    checksum: file.get("checksum"),
    date: dateIn(element),
    attribute_list: attributes(element),
    citation_list: citations(element),
    note_list: notes(element),
  });
}

function style(element: Element): Data {
  const value = element.attributes["value"] ?? null;
  return {
    name: element.get("name"),
    value: value !== null && element.get("name") === "fontsize" ? toInteger(value) : value,
    ranges: element.all("range", (range) => [toInteger(range.get("start")), toInteger(range.get("end"))]),
  };
}

function note(element: Element): Data {
  return primary(element, {
    type: element.get("type", "General"),
    text: { string: element.child("text").text, tags: element.all("style", style) },
    format: toInteger(element.get("format")),
  });
}

function tag(element: Element): Data {
  return {
    handle: element.handle("handle"),
    name: element.get("name"),
    color: element.get("color", "#000000000000"),
    priority: toInteger(element.get("priority")),
    change: toInteger(element.get("change")),
  };
}

/** The elements that are records, each with its kind and its conversion. */
export const recordElements = new Map<string, readonly [kind: string, convert: (element: Element) => Data]>([
  ["person", ["person", person]],
  ["family", ["family", family]],
  ["event", ["event", event]],
  ["placeobj", ["place", place]],
  ["source", ["source", source]],
  ["citation", ["citation", citation]],
  ["repository", ["repository", repository]],
  ["object", ["media", mediaObject]],
  ["note", ["note", note]],
  ["tag", ["tag", tag]],
]);
