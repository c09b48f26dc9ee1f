import { ToolError } from "../../index.ts";
import { asData, asList, asText, isData, type Data } from "../data.ts";
import { didYouMean, foldText } from "../wording.ts";

/** One of Gramps' lists of types. */
export interface TypeList {
  readonly class: string;
  /** The names, indexed by the number that Gramps stores. `Unknown` is -1 if it is not among them. */
  readonly names: readonly string[];
  /** The keys of `/types/custom/` that hold the tree's own additions. */
  readonly custom: readonly string[];
}

function typeList(name: string, custom: string, names: string): TypeList {
  return { class: name, custom: custom.split(" "), names: names.split(/,\s*/) };
}

// The API's own tables of numbers are in the server's language, while its records name types in English.
export const typeLists = {
  event: typeList(
    "EventType",
    "event_types",
    `Custom, Marriage, Marriage Settlement, Marriage License, Marriage Contract, Marriage Banns, Engagement, Divorce,
    Divorce Filing, Annulment, Alternate Marriage, Adopted, Birth, Death, Adult Christening, Baptism, Bar Mitzvah,
    Bat Mitzvah, Blessing, Burial, Cause Of Death, Census, Christening, Confirmation, Cremation, Degree, Education,
    Elected, Emigration, First Communion, Immigration, Graduation, Medical Information, Military Service,
    Naturalization, Nobility Title, Number of Marriages, Occupation, Ordination, Probate, Property, Religion,
    Residence, Retirement, Will, Stillbirth`,
  ),
  event_role: typeList(
    "EventRoleType",
    "event_role_types",
    `Custom, Primary, Clergy, Celebrant, Aide, Bride, Groom, Witness, Family, Informant, Godparent, Father, Mother,
    Parent, Child, Multiple birth, Friend, Neighbor, Officiator`,
  ),
  family_relation: typeList(
    "FamilyRelType",
    "family_relation_types",
    "Married, Unmarried, Civil Union, Unknown, Custom",
  ),
  child_reference: typeList(
    "ChildRefType",
    "child_reference_types",
    "None, Birth, Adopted, Stepchild, Sponsored, Foster, Unknown, Custom",
  ),
  name: typeList("NameType", "name_types", "Custom, Also Known As, Birth Name, Married Name"),
  attribute: typeList(
    "AttributeType",
    "person_attribute_types family_attribute_types event_attribute_types media_attribute_types",
    `Custom, Caste, Description, Identification Number, National Origin, Number of Children, Social Security Number,
    Nickname, Cause, Agency, Age, Father's Age, Mother's Age, Witness, Time, Occupation`,
  ),
  source_attribute: typeList("SrcAttributeType", "source_attribute_types", "Custom"),
  place: typeList(
    "PlaceType",
    "place_types",
    `Custom, Country, State, County, City, Parish, Locality, Street, Province, Region, Department, Neighborhood,
    District, Borough, Municipality, Town, Village, Hamlet, Farm, Building, Number`,
  ),
  note: typeList(
    "NoteType",
    "note_types",
    `Custom, General, Research, Transcript, Person Note, Attribute Note, Address Note, Association Note, LDS Note,
    Family Note, Event Note, Event Reference Note, Source Note, Source Reference Note, Place Note, Repository Note,
    Repository Reference Note, Media Note, Media Reference Note, Child Reference Note, Name Note, Source text,
    Citation, Report, Html code, To Do, Link, Analysis`,
  ),
  repository: typeList(
    "RepositoryType",
    "repository_types",
    "Custom, Library, Cemetery, Church, Archive, Album, Web site, Bookstore, Collection, Safe",
  ),
  source_media: typeList(
    "SourceMediaType",
    "source_media_types",
    "Custom, Audio, Book, Card, Electronic, Fiche, Film, Magazine, Manuscript, Map, Newspaper, Photo, Tombstone, Video",
  ),
  url: typeList("UrlType", "url_types", "Custom, E-mail, Web Home, Web Search, FTP"),
};

/** The lists of the types in a record's parts, by the part's key, or by the type's own where that is not `type`. */
export const nestedTypes: Readonly<Record<string, TypeList>> = {
  role: typeLists.event_role,
  frel: typeLists.child_reference,
  mrel: typeLists.child_reference,
  media_type: typeLists.source_media,
  attribute_list: typeLists.attribute,
  primary_name: typeLists.name,
  alternate_names: typeLists.name,
  urls: typeLists.url,
};

/** The few names that records spell differently from Gramps' screens. */
const respellings = new Map([
  ["Bas Mitzvah", "Bat Mitzvah"],
  ["Father Age", "Father's Age"],
  ["Mother Age", "Mother's Age"],
]);

/** The name of a type, whether it is given as a GET gives it or as it is stored. */
export function typeName(type: unknown): string {
  if (!isData(type)) return respellings.get(asText(type)) ?? asText(type);
  const list = Object.values(typeLists).find((candidate) => candidate.class === type["_class"]);
  return asText(type["string"]) || (list?.names[Number(type["value"])] ?? "Unknown");
}

/** Returns a standard type's name as records spell it. */
export function recordSpelling(name: string): string {
  return [...respellings].find(([, shown]) => shown === name)?.[0] ?? name;
}

/** Whether an event in which someone has this role may be their own. */
export function isOwnRole(role: unknown): boolean {
  return ["Primary", "Family", "Bride", "Groom", "Unknown"].includes(typeName(role));
}

export function standardNames({ names }: TypeList): string[] {
  return [...new Set([...names, "Unknown"])].filter((name) => name !== "Custom");
}

/** The names that a tree has added to a list, given the answer of `/types/custom/`. */
export function customNames({ custom }: TypeList, all: unknown): string[] {
  return [...new Set(custom.flatMap((key) => asList(asData(all)[key]).map(asText)))].filter(Boolean);
}

export function standardType(list: TypeList, name: string): Data {
  return { _class: list.class, value: list.names.indexOf(name), string: "" };
}

/** The stored form of the type that `text` names. Gramps would make a new, permanent type of any misspelling. */
export async function toType(
  list: TypeList,
  text: string,
  loadCustom: () => Promise<unknown>,
  canAdd = true,
): Promise<Data> {
  const wanted = text.replace(/^\s*custom:/i, "").trim();
  const among = (names: string[]): string | undefined =>
    names.find((name) => name === wanted) ?? names.find((name) => foldText(name) === foldText(typeName(wanted)));
  const standard = among(standardNames(list));
  if (standard) return standardType(list, standard);

  const known = customNames(list, await loadCustom());
  const custom = among(known) ?? (canAdd && wanted !== text.trim() && wanted);
  if (custom) return { ...standardType(list, "Custom"), string: custom };

  const all = [...standardNames(list), ...known];
  throw new ToolError(
    `"${wanted}" is not a known type.${didYouMean(wanted, all)} Known: ${all.join(", ")}.` +
      (canAdd ? ` To add a new type to the tree for good, write "custom:${wanted}".` : ""),
  );
}
