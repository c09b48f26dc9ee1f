import { z } from "../../index.ts";
import { asText, type Data } from "../data.ts";
import { excerpt, joined, withRemarks } from "../wording.ts";
import * as entries from "./entries.ts";
import type { Field, Fields, FieldType, View } from "./fields.ts";
import { personName } from "./names.ts";
import * as rules from "./rules.ts";
import * as summaries from "./summaries.ts";
import { standardType, typeLists, typeName } from "./types.ts";
import {
  choice,
  colour,
  coordinate,
  date,
  flag,
  integer,
  noteText,
  reference,
  referenceOrNew,
  styledText,
  text,
  type,
} from "./values.ts";

/** One kind of record. Its tools, answers, checks and guide all follow from this. */
export interface Kind {
  /** Gramps' class, in lower case. */
  readonly name: string;
  /** The plural of its name, which is also its path in the API. */
  readonly plural: string;
  /** The letter that its Gramps IDs start with. Without one, it goes by its `name` field. */
  readonly prefix?: string;
  /** A sentence for the descriptions of its tools. */
  readonly about: string;
  /** The keys, at any depth of any record, that hold references to it. */
  readonly referredToBy: readonly string[];
  /** What the API can sort it by, beside `change`. */
  readonly sorts: readonly string[];
  readonly fields: Fields;
  /** What a new one has where nothing was said, if Gramps' own default would mislead. */
  readonly defaults?: Data;
  /** What its summary needs, for the API to send along with it. */
  readonly extend?: string;
  readonly summary: (record: Data, view: View, date?: unknown) => string | Promise<string>;
  readonly rule?: rules.Rule;
  /** Whether the record must be deleted too, now that a record that it referred to is deleted. */
  readonly isOrphaned?: (record: Data) => boolean;
}

export interface RecordWithKind {
  readonly kind: Kind;
  readonly record: Data;
}

const one = (key: string, fieldType: FieldType, more?: Partial<Field>): Field => ({ key, fieldType, ...more });
const many = (key: string, fieldType: FieldType, about?: string): Field => ({ key, fieldType, about, isList: true });
const main = { isRequired: true, inSummary: true };
const summarised = { inSummary: true };
const shown = { isReadOnly: true };

const confidence = choice("very low", "low", "normal", "high", "very high");
const when = one("date", date, { about: "Such as 1850-03-15, abt 1850 or 1850-1860" });

const attributes = many("attribute_list", entries.attribute("Attribute", typeLists.attribute), '"Type: value"');
const sourceAttributes = { ...attributes, fieldType: entries.attribute("SrcAttribute", typeLists.source_attribute) };
const addresses = many("address_list", entries.address);
const urls = many("urls", entries.url);
const media = many("media_list", entries.mediaLink, "IDs");
const ordinances = { ...many("lds_ord_list", entries.ordinance), ...shown };
const notes = many("note_list", referenceOrNew("note", { text: z.string() }), "IDs, or {text} to add one");
const citations = many(
  "citation_list",
  referenceOrNew("citation", {
    source: z.string(),
    page: z.string().optional(),
    confidence: confidence.schema.optional(),
  }),
  "IDs, or {source, page, confidence} to add one",
);
const common = {
  tags: many("tag_list", reference("tag"), "Tag names"),
  private: one("private", flag),
  gramps_id: one("gramps_id", { ...text, schema: z.string().trim().min(1) }, summarised),
};

export const kinds: readonly Kind[] = [
  {
    name: "person",
    plural: "people",
    prefix: "I",
    about: "Birth and death are events. Parents, partners and children are set on a family.",
    referredToBy: ["father_handle", "mother_handle", "child_ref_list", "person_ref_list"],
    sorts: ["gramps_id", "surname", "name", "birth", "death", "gender"],
    fields: {
      name: one("primary_name", personName("Birth Name"), {
        ...main,
        about: '"Given Surname", "Surname, Given", "Given /Surname/", or parts such as {surname}',
      }),
      gender: one("gender", choice(...rules.genders)),
      alternate_names: many("alternate_names", personName("Also Known As"), 'Such as "Married Name: Eva Roth"'),
      events: many("event_ref_list", entries.eventLink("Primary"), 'IDs, or such as "Witness: E0001"'),
      parents: { ...many("parent_family_list", reference("family")), ...shown },
      families: { ...many("family_list", summaries.ownFamily), ...shown },
      associations: many("person_ref_list", entries.association, 'Such as "Godfather: I0001"'),
      attributes,
      addresses,
      ordinances,
      urls,
      media,
      citations,
      notes,
      ...common,
    },
    extend: "event_ref_list",
    summary: summaries.personSummary,
    rule: rules.personRule,
  },
  {
    name: "family",
    plural: "families",
    prefix: "F",
    about: "It joins up to two parents and their children, whose own records are kept in step.",
    referredToBy: ["family_list", "parent_family_list", "famc"],
    sorts: ["gramps_id", "surname", "type"],
    fields: {
      father: one("father_handle", reference("person", null), summarised),
      mother: one("mother_handle", reference("person", null), summarised),
      type: one("type", type(typeLists.family_relation), { about: "Married, Unmarried, Civil Union or Unknown" }),
      children: {
        ...many("child_ref_list", entries.child, 'IDs in order, or such as "Adopted: I0001"'),
        ...summarised,
      },
      events: many("event_ref_list", entries.eventLink("Family"), "IDs, such as that of the marriage"),
      attributes,
      ordinances,
      media,
      citations,
      notes,
      ...common,
    },
    summary: summaries.familySummary,
    rule: rules.familyRule,
    isOrphaned: (family) => summaries.parentsOf(family).length + summaries.childrenOf(family).length === 0,
  },
  {
    name: "event",
    plural: "events",
    prefix: "E",
    about: "It belongs to the people and families that list it among their events.",
    referredToBy: ["event_ref_list"],
    sorts: ["gramps_id", "date", "type", "place", "description"],
    fields: {
      type: one("type", type(typeLists.event), { ...main, about: "Such as Birth, Burial or Census" }),
      date: { ...when, ...summarised },
      place: one("place", reference("place"), { ...summarised, about: "The ID of an existing place" }),
      description: one("description", text, summarised),
      attributes,
      media,
      citations,
      notes,
      ...common,
    },
    summary: summaries.eventSummary,
    rule: rules.eventRule,
  },
  {
    name: "place",
    plural: "places",
    prefix: "P",
    about: "It has its own name only, and lies inside other places, as a town does in its county.",
    referredToBy: ["place", "placeref_list"],
    sorts: ["gramps_id", "title", "type", "latitude", "longitude"],
    fields: {
      name: one("name", entries.placeName, main),
      type: one("place_type", type(typeLists.place), { about: "Such as City, Parish or Country" }),
      enclosed_by: many("placeref_list", entries.enclosure, "IDs of the places directly around it"),
      alternate_names: many("alt_names", entries.placeName),
      latitude: one("lat", coordinate(90, "NS")),
      longitude: one("long", coordinate(180, "EW")),
      code: one("code", text),
      title: one("title", text),
      urls,
      media,
      citations,
      notes,
      ...common,
    },
    summary: summaries.placeSummary,
    rule: rules.placeRule,
  },
  {
    name: "source",
    plural: "sources",
    prefix: "S",
    about: "It is a whole book, register or site. A citation points into it.",
    referredToBy: ["source_handle"],
    sorts: ["gramps_id", "title", "author", "pubinfo", "abbrev"],
    fields: {
      title: one("title", text, main),
      author: one("author", text),
      publication: one("pubinfo", text),
      abbreviation: one("abbrev", text),
      repositories: many("reporef_list", entries.holding, "IDs"),
      attributes: sourceAttributes,
      media,
      notes,
      ...common,
    },
    summary: ({ title }) => excerpt(asText(title), 150),
  },
  {
    name: "citation",
    plural: "citations",
    prefix: "C",
    about: "It is a page or entry in a source, and supports the records that list it among their citations.",
    referredToBy: ["citation_list"],
    sorts: ["gramps_id", "date", "confidence"],
    fields: {
      source: one("source_handle", reference("source", null), main),
      page: one("page", text, summarised),
      date: when,
      confidence: one("confidence", confidence),
      attributes: sourceAttributes,
      media,
      notes,
      ...common,
    },
    summary: summaries.citationSummary,
    isOrphaned: (citation) => !citation["source_handle"],
  },
  {
    name: "repository",
    plural: "repositories",
    prefix: "R",
    about: "It is an archive, library or site that holds sources.",
    referredToBy: ["reporef_list"],
    sorts: ["gramps_id", "name", "type"],
    fields: {
      name: one("name", text, main),
      type: one("type", type(typeLists.repository), { about: "Such as Archive, Library or Web site" }),
      addresses,
      urls,
      notes,
      ...common,
    },
    defaults: { type: standardType(typeLists.repository, "Unknown") },
    summary: ({ name }) => asText(name),
  },
  {
    name: "media",
    plural: "media",
    prefix: "O",
    about: "It is the record of a picture, scan or other file.",
    referredToBy: ["media_list"],
    sorts: ["gramps_id", "title", "date", "mime", "path"],
    fields: {
      description: one("desc", text, summarised),
      file: one("path", text, shown),
      file_type: one("mime", text, { ...shown, ...summarised }),
      date: when,
      attributes,
      citations,
      notes,
      ...common,
    },
    summary: ({ desc, path, mime }) => withRemarks(excerpt(asText(desc) || asText(path), 100), mime),
  },
  {
    name: "note",
    plural: "notes",
    prefix: "N",
    about: "It is free text, and belongs to the records that list it among their notes.",
    referredToBy: ["note_list"],
    sorts: ["gramps_id", "type", "text"],
    fields: {
      type: one("type", type(typeLists.note), { ...summarised, about: "Such as General, Research or Transcript" }),
      text: one("text", styledText, { isRequired: true, about: "The whole text" }),
      ...common,
    },
    summary: (note) => joined(": ", typeName(note["type"]), excerpt(noteText(note["text"]), 100)),
  },
  {
    name: "tag",
    plural: "tags",
    about: "It is a coloured label for other records, and goes by its name.",
    referredToBy: ["tag_list"],
    sorts: ["name", "priority", "color"],
    fields: {
      name: one("name", text, main),
      color: one("color", colour, { about: "Such as #cc0000" }),
      priority: one("priority", integer),
    },
    summary: ({ name }) => asText(name),
    rule: rules.tagRule,
  },
];

const kindByName = new Map(kinds.flatMap((kind) => [kind.name, kind.plural].map((name) => [name, kind])));

/** Finds a kind by its name, its plural or its Gramps class. */
export function findKind(name: unknown): Kind | undefined {
  return kindByName.get(asText(name).toLowerCase());
}

/** Returns the kind for a name that is known to be valid. Use `findKind` for input. */
export function kindOf(name: string): Kind {
  const kind = kindByName.get(name);
  if (!kind) throw new TypeError(`There is no kind "${name}".`);
  return kind;
}
