// The field types for values that have parts. Each may be given as text or as an object.
import { ToolError, z } from "../../index.ts";
import { asData, asEntries, asHandle, asHandles, asList, asText, idOf, type Data } from "../data.ts";
import { formatDate } from "../dates/date.ts";
import { excerpt, foldText, joined, withRemarks } from "../wording.ts";
import { argumentsOf, writeFields, type Field, type Fields, type FieldType, type View } from "./fields.ts";
import { standardType, typeLists, typeName, type TypeList } from "./types.ts";
import { date, flag, reference, region, text, textOr, type } from "./values.ts";

interface EntryDefinition {
  class: string;
  /** A field that is stored as `ref` is named after the kind of record that it refers to. */
  fields: Fields;
  /** The fields that a text stands for. By default, it is the value of the first field. */
  fromText?(text: string, current: Data): Data;
  /** What a new one has where nothing was said, if Gramps' own default would mislead. */
  defaults?(entry: Data): Data;
  /** Its main content as text. By default, it is the handle that the entry refers to. */
  identify?: (entry: Data) => string;
  /** The details in which two with one identity may differ and both be wanted. */
  distinguish?(entry: Data): string[];
  remarks?(entry: Data): unknown[];
}

export function entry(definition: EntryDefinition): FieldType<string | Data> {
  const { fields, identify: mainContent = asHandle } = definition;
  const refersTo = Object.keys(fields).find((name) => fields[name]!.key === "ref");
  const identify = (value: unknown): string => (typeof value === "string" ? value : mainContent(asData(value)));
  const fromText = (line: string, current: Data): Data =>
    definition.fromText?.(line, current) ?? { [Object.keys(fields)[0]!]: line };
  return {
    schema: textOr(argumentsOf(fields, "create")),
    parts: Object.keys(fields),
    identify,
    distinguish: (value) => definition.distinguish?.(asData(value)) ?? [],
    async write(input, current, edit) {
      const written = { _class: definition.class, ...asData(current) };
      const args = typeof input === "string" ? fromText(oneItem(input), written) : input;
      await writeFields(fields, args, written, edit);
      if (identify(written) === "") throw new ToolError("It cannot be empty.");
      return current ? written : { ...definition.defaults?.(written), ...written };
    },
    async show(value, view) {
      const parts = asData(value);
      const [main, citations, notes] = await Promise.all([
        refersTo ? view.label(refersTo, identify(value)) : identify(value),
        idsOf("citation", parts["citation_list"], view),
        idsOf("note", parts["note_list"], view),
      ]);
      return withRemarks(
        main,
        ...(definition.remarks?.(parts) ?? []),
        formatDate(parts["date"]),
        ...asEntries(parts["attribute_list"]).map(attributeText),
        parts["private"] && "private",
        citations && `cites ${citations}`,
        notes && `notes ${notes}`,
      );
    },
  };
}

/** Text that is several items, or an object written badly, would otherwise be stored as it stands. */
function oneItem(input: string): string {
  const item = input.trim();
  if (!/\n|^\{|^\[\s*["'{]/.test(item)) return item;
  const fix = "Give each item as one line of text, or as an object of its parts.";
  throw new ToolError(`"${excerpt(item, 80)}" cannot be read as one item. ${fix}`);
}

async function idsOf(kind: string, list: unknown, view: View): Promise<string> {
  const ids = asHandles(list).map(async (handle) => idOf((await view.get(kind, handle)) ?? { handle }));
  return (await Promise.all(ids)).join(", ");
}

export const citationIds: Field = { key: "citation_list", fieldType: reference("citation"), isList: true };

const target = (kind: string): Field => ({ key: "ref", fieldType: reference(kind), isRequired: true });
const plainText = (key: string): Field => ({ key, fieldType: text });

/** Splits `Witness: E0001` into its label and the rest. */
function labelled(input: string): [label: string | undefined, rest: string] {
  const [, label, rest = input] = /^(.+?):\s+(.*)$/s.exec(input) ?? [];
  return [label, rest];
}

/** A type's name, unless it is the usual one. */
function unusual(value: unknown, ...usual: string[]): string {
  return usual.includes(typeName(value)) ? "" : typeName(value);
}

function attributeText(attribute: Data): string {
  return joined(": ", typeName(attribute["type"]), asText(attribute["value"]));
}

export function attribute(name: "Attribute" | "SrcAttribute", types: TypeList): FieldType<string | Data> {
  return entry({
    class: name,
    fields: {
      type: { key: "type", fieldType: type(types), isRequired: true },
      value: { ...plainText("value"), isRequired: true },
      ...(name === "Attribute" && { citations: citationIds }),
      private: { key: "private", fieldType: flag },
    },
    fromText(input) {
      const [, label, value] = /^((?:custom:)?[^:=]+)[:=](.+)$/is.exec(input) ?? [];
      if (label) return { type: label, value };
      throw new ToolError(`Write "${input}" as a type and a value, such as "Occupation: Weaver".`);
    },
    identify: attributeText,
  });
}

/** Only a file's address has spaces, and only a query has another address in it. */
function isOneAddress(text: string): boolean {
  return !/^[^?]*[\s,;][a-z]+:\/\//i.test(text) && (/^file:/i.test(text) || !/\s/.test(text));
}

export const url = entry({
  class: "Url",
  fields: {
    path: { ...plainText("path"), isRequired: true },
    description: plainText("desc"),
    type: { key: "type", fieldType: type(typeLists.url) },
  },
  fromText(input) {
    const [label, path] = labelled(input);
    if (isOneAddress(path)) return { type: label, path };
    throw new ToolError(`"${excerpt(path, 80)}" is more than one address. To describe one, give {path, description}.`);
  },
  defaults: ({ path }) => ({ type: standardType(typeLists.url, /^[^/]+@/.test(asText(path)) ? "E-mail" : "Web Home") }),
  identify: ({ path }) => asText(path),
  remarks: (parts) => [parts["desc"], unusual(parts["type"], "Web Home", "Unknown")],
});

const addressParts = ["street", "locality", "city", "county", "state", "postal", "country", "phone"];

export const address = entry({
  class: "Address",
  fields: {
    ...Object.fromEntries(addressParts.map((part) => [part, plainText(part)])),
    date: { key: "date", fieldType: date },
  },
  // An address that is there already is given as the text that it is shown as, and keeps its parts.
  fromText: (input, current) => (addressParts.some((part) => current[part]) ? {} : { street: input }),
  identify: (parts) => joined(", ", ...addressParts.map((part) => parts[part])),
  distinguish: (parts) => [formatDate(parts["date"])],
});

export const placeName = entry({
  class: "PlaceName",
  fields: {
    value: { ...plainText("value"), isRequired: true },
    language: plainText("lang"),
    date: { key: "date", fieldType: date },
  },
  identify: ({ value }) => asText(value),
  distinguish: (parts) => [asText(parts["lang"]), formatDate(parts["date"])],
  remarks: ({ lang }) => [lang],
});

/** What Gramps keeps on a link, beside the record that it leads to. */
const linkNotes: Fields = {
  notes: { key: "note_list", fieldType: reference("note"), isList: true },
  private: { key: "private", fieldType: flag },
};
const linkEvidence: Fields = { citations: citationIds, ...linkNotes };
// A link's attributes are given as text only, since their parts would be spelt out in the schema of every tool.
const linkAttribute = { ...attribute("Attribute", typeLists.attribute), schema: z.string() };
const linkDetails: Fields = {
  attributes: { key: "attribute_list", fieldType: linkAttribute, isList: true },
  ...linkEvidence,
};

export function eventLink(usualRole: "Primary" | "Family"): FieldType<string | Data> {
  return entry({
    class: "EventRef",
    fields: { event: target("event"), role: { key: "role", fieldType: type(typeLists.event_role) }, ...linkDetails },
    fromText: (input) => ({ role: labelled(input)[0], event: labelled(input)[1] }),
    defaults: () => ({ role: standardType(typeLists.event_role, usualRole) }),
    remarks: ({ role }) => [unusual(role, usualRole) && `as ${typeName(role)}`],
  });
}

export const child = entry({
  class: "ChildRef",
  fields: {
    person: target("person"),
    father_relation: { key: "frel", fieldType: type(typeLists.child_reference) },
    mother_relation: { key: "mrel", fieldType: type(typeLists.child_reference) },
    ...linkEvidence,
  },
  fromText(input) {
    const [relation, person] = labelled(input);
    return { person, father_relation: relation, mother_relation: relation };
  },
  remarks: childRelations,
});

/** How a child belongs to each parent, unless by birth. */
export function childRelations({ frel, mrel }: Data): string[] {
  const father = unusual(frel, "Birth");
  const mother = unusual(mrel, "Birth");
  return father === mother ? [father] : [father && `to father: ${father}`, mother && `to mother: ${mother}`];
}

export const association = entry({
  class: "PersonRef",
  fields: { person: target("person"), relation: plainText("rel"), ...linkEvidence },
  fromText: (input) => ({ relation: labelled(input)[0], person: labelled(input)[1] }),
  distinguish: ({ rel }) => [foldText(asText(rel))],
  remarks: ({ rel }) => [rel],
});

export const mediaLink = entry({
  class: "MediaRef",
  fields: { media: target("media"), region: { key: "rect", fieldType: region }, ...linkDetails },
  distinguish: ({ rect }) => [asList(rect).map(asText).join()],
  remarks: ({ rect }) => [asList(rect).length > 0 && `region ${asList(rect).map(asText).join(",")}`],
});

export const enclosure = entry({
  class: "PlaceRef",
  fields: { place: target("place"), date: { key: "date", fieldType: date } },
  distinguish: (parts) => [formatDate(parts["date"])],
});

export const holding = entry({
  class: "RepoRef",
  fields: {
    repository: target("repository"),
    call_number: plainText("call_number"),
    media_type: { key: "media_type", fieldType: type(typeLists.source_media) },
    ...linkNotes,
  },
  defaults: () => ({ media_type: standardType(typeLists.source_media, "Unknown") }),
  distinguish: (parts) => [asText(parts["call_number"]), unusual(parts["media_type"], "Unknown")],
  remarks: (parts) => [parts["call_number"], unusual(parts["media_type"], "Unknown")],
});

const ordinances = ["Baptism", "Endowment", "Sealed to Parents", "Sealed to Spouse", "Confirmation", "Initiatory"];

/** An LDS ordinance, which tools show but never set. */
export const ordinance = entry({
  class: "LdsOrd",
  fields: {},
  identify: (parts) => ordinances[Number(parts["type"])] ?? "Ordinance",
  remarks: ({ temple }) => [temple],
});
