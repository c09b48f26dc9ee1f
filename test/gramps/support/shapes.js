// The two forms of a Gramps object, and what the API does to one on its way in and out.
import { calendars } from "../../../src/gramps/dates/calendars.ts";
import { typeLists } from "../../../src/gramps/model/types.ts";

export class HttpError extends Error {
  /** With no message, the body is the framework's short one. With a `body`, it is that. */
  constructor(status, message, body) {
    super(message);
    this.status = status;
    this.body = body ?? (message ? { error: { code: status, message } } : { code: status });
  }
}

export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const words = (text) => text.split(/\s+/).filter(Boolean);

function mapValues(object, map) {
  const mapped = {};
  for (const key in object) mapped[key] = map(object[key], key);
  return mapped;
}

export const plurals = {
  Person: "people",
  Family: "families",
  Event: "events",
  Place: "places",
  Source: "sources",
  Citation: "citations",
  Repository: "repositories",
  Media: "media",
  Note: "notes",
  Tag: "tags",
};

const typeNames = {
  ...Object.fromEntries(Object.values(typeLists).map((list) => [list.class, list.names])),
  NameOriginType: [
    "Custom",
    "",
    ...words(
      "Inherited Given Taken Patronymic Matronymic Feudal Pseudonym Patrilineal Matrilineal Occupation Location",
    ),
  ],
  StyledTextTagType: words(
    "bold italic underline fontface fontsize fontcolor highlight superscript link strikethrough subscript",
  ),
};
const respelt = { "Bat Mitzvah": "Bas Mitzvah", "Father's Age": "Father Age", "Mother's Age": "Mother Age" };

const type = (_class, value) => ({ _class, value, string: "" });
const all = (value, keys) => Object.fromEntries(words(keys).map((key) => [key, value]));
const date = { _class: "Date" };
const cited = { private: false, ...all([], "citation_list note_list") };
const primary = { handle: null, gramps_id: null, change: 0, private: false, tag_list: [] };
const full = { ...primary, ...cited, ...all([], "media_list attribute_list") };
const located = all("", "street locality city county state country postal phone");

/** What the API fills in. */
const blanks = {
  Person: {
    ...full,
    ...all(
      [],
      "address_list alternate_names event_ref_list family_list lds_ord_list parent_family_list person_ref_list urls",
    ),
    ...all(-1, "birth_ref_index death_ref_index"),
    gender: 2,
    primary_name: { _class: "Name" },
  },
  Family: {
    ...full,
    ...all([], "child_ref_list event_ref_list lds_ord_list"),
    ...all(null, "father_handle mother_handle"),
    complete: 0,
    type: type("FamilyRelType", 3),
  },
  Event: { ...full, date, ...all("", "description place"), type: type("EventType", 12) },
  Place: {
    ...primary,
    ...cited,
    ...all([], "alt_loc alt_names media_list placeref_list urls"),
    ...all("", "code lat long title"),
    name: { _class: "PlaceName" },
    place_type: type("PlaceType", -1),
  },
  Source: {
    ...primary,
    ...all([], "attribute_list media_list note_list reporef_list"),
    ...all("", "abbrev author pubinfo title"),
  },
  Citation: {
    ...primary,
    ...all([], "attribute_list media_list note_list"),
    confidence: 2,
    date,
    page: "",
    source_handle: null,
  },
  Repository: { ...primary, ...all([], "address_list note_list urls"), name: "", type: type("RepositoryType", 1) },
  Media: { ...primary, ...cited, attribute_list: [], date, ...all("", "checksum desc mime path"), thumb: null },
  Note: { ...primary, format: 0, text: { _class: "StyledText" }, type: type("NoteType", 1) },
  Tag: { handle: null, change: 0, color: "#000000000000", name: "", priority: 0 },
  Date: { ...all(0, "calendar modifier newyear quality sortval"), dateval: [0, 0, 0, false], format: null, text: "" },
  Name: {
    ...cited,
    ...all("", "call famnick first_name group_as nick suffix title"),
    ...all(0, "display_as sort_as"),
    date,
    surname_list: [],
    type: type("NameType", 2),
  },
  Surname: { ...all("", "connector prefix surname"), primary: true, origintype: type("NameOriginType", 1) },
  EventRef: { ...cited, attribute_list: [], ref: null, role: type("EventRoleType", 1) },
  ChildRef: { ...cited, ref: null, ...all(type("ChildRefType", 1), "frel mrel") },
  PersonRef: { ...cited, ref: null, rel: "" },
  MediaRef: { ...cited, attribute_list: [], ref: null, rect: null },
  PlaceRef: { ref: null, date },
  RepoRef: { private: false, note_list: [], ref: null, call_number: "", media_type: type("SourceMediaType", 2) },
  Attribute: { ...cited, type: type("AttributeType", 3), value: "" },
  SrcAttribute: { private: false, type: type("SrcAttributeType", -1), value: "" },
  Address: { ...cited, ...located, date },
  Location: { ...located, parish: "" },
  Url: { private: false, path: "", desc: "", type: type("UrlType", -1) },
  LdsOrd: { ...cited, date, famc: null, place: "", temple: "", status: 0, type: 0 },
  PlaceName: { date, lang: "", value: "" },
  StyledText: { string: "", tags: [] },
  StyledTextTag: { name: type("StyledTextTagType", -1), value: null, ranges: [] },
};

const classByKey = {
  ...all("Name", "primary_name alternate_names"),
  ...all("PlaceName", "name alt_names"),
  date: "Date",
  media_list: "MediaRef",
  child_ref_list: "ChildRef",
  event_ref_list: "EventRef",
  person_ref_list: "PersonRef",
  placeref_list: "PlaceRef",
  reporef_list: "RepoRef",
  address_list: "Address",
  alt_loc: "Location",
  urls: "Url",
  lds_ord_list: "LdsOrd",
  surname_list: "Surname",
  text: "StyledText",
  tags: "StyledTextTag",
  attribute_list: "Attribute",
};

const invalid = () => new HttpError(400, "Error while processing object");

/** A body as the API reads it: classes added, and type names made numbers. A name that it does not know is custom. */
export function fromSimple(object, _class) {
  const fixed = mapValues(object, (value, key) => {
    const blank = blanks[_class][key];
    if (blank?._class?.endsWith("Type") || (key === "type" && _class !== "LdsOrd")) {
      if (typeof value !== "string") return value;
      const typeClass = blank?._class ?? `${_class}Type`;
      const names = typeNames[typeClass].map((name) => respelt[name] ?? name);
      if (names.includes(value) || value.trim() === "Unknown") return type(typeClass, names.indexOf(value));
      return { ...type(typeClass, names.indexOf("Custom")), string: value };
    }
    if (/^(rect|father_handle|mother_handle|famc)$/.test(key) && !value?.length) return null;
    if (key === "date" && value === null) return { ...date };
    const nested = (item) => {
      if (!isObject(item)) return item;
      if (!classByKey[key]) throw invalid();
      return fromSimple(
        item,
        key === "attribute_list" && /Source|Citation/.test(_class) ? "SrcAttribute" : classByKey[key],
      );
    };
    return Array.isArray(value) ? value.map(nested) : nested(value);
  });
  return { ...fixed, _class };
}

/** Checks the JSON types of the keys that Gramps knows. It has no quarrel with other keys, or with any reference. */
export function validate(object) {
  const kind = (value) => (Array.isArray(value) ? "list" : value === null ? "null" : typeof value);
  for (const [key, value] of Object.entries(object)) {
    const blank = blanks[object._class]?.[key];
    const isLoose = blank === undefined || blank === null || key === "newyear" || (key === "place" && value === null);
    const items = kind(blank) === "list" && classByKey[key] ? value : [];
    if (!isLoose && (kind(blank) !== kind(value) || !items.every(isObject))) throw invalid();
    if (value > { gender: 3, confidence: 4 }[key]) throw invalid();
    [value].flat().filter(isObject).forEach(validate);
  }
}

/** Fills in what is left out, and works out each date's sort value. Throws on an object with no class, as Gramps does. */
export function complete(value) {
  if (Array.isArray(value)) return value.map(complete);
  if (!isObject(value)) return value;
  const blank =
    blanks[value._class] ?? (typeNames[value._class] && type(value._class, value._class === "EventType" ? 12 : 0));
  if (!blank) throw new TypeError("An object has no class.");
  const whole = mapValues({ ...blank, ...value }, complete);
  if (typeNames[whole._class] && typeNames[whole._class][whole.value] !== "Custom") whole.string = "";
  if (whole._class === "Date" && whole.dateval.length >= 3) {
    const [day, month, year] = whole.dateval;
    whole.sortval = day || month || year ? calendars[whole.calendar].dayNumber(year || 1, month || 1, day || 1) : 0;
  }
  return whole;
}

/** A stored object as a GET gives it. */
export function toSimple(value) {
  if (Array.isArray(value)) return value.map(toSimple);
  if (!isObject(value)) return value;
  const { _class } = value;
  if (typeNames[_class]) {
    const name = typeNames[_class][value.value] ?? (_class === "NameOriginType" ? "Unknown " : "Unknown");
    return name === "Custom" ? value.string : (respelt[name] ?? name);
  }
  const simple = _class === "Date" ? { year: value.dateval?.[2] } : {};
  for (const key in value) {
    if (key !== "_class" && key !== "thumb") simple[key] = toSimple(value[key]) ?? shownForNull[key] ?? null;
  }
  return simple;
}

const shownForNull = { rect: [], father_handle: "", mother_handle: "", famc: "" };

export const classByReference = {
  ...all("Person", "father_handle mother_handle child_ref_list person_ref_list"),
  ...all("Family", "family_list parent_family_list famc"),
  ...all("Place", "place placeref_list"),
  event_ref_list: "Event",
  source_handle: "Source",
  citation_list: "Citation",
  reporef_list: "Repository",
  media_list: "Media",
  note_list: "Note",
  tag_list: "Tag",
};

export const handlesIn = (value) =>
  [value]
    .flat()
    .map((item) => item?.ref ?? item)
    .filter((item) => item && !isObject(item));
export const linkedBy = (tag) => /^gramps:\/\/\w+\/handle\/(.+)/.exec(tag?.value)?.[1];

/** The handles that an object refers to, at any depth. */
export function referencesOf(value, found = []) {
  for (const key in value) {
    const member = value[key];
    if (member?.length === 0) continue;
    if (classByReference[key]) found.push(...handlesIn(member));
    if (key === "tags") found.push(...handlesIn(member.map(linkedBy)));
    if (typeof member === "object") referencesOf(member, found);
  }
  return found;
}

/** Gramps' comparison for a transaction's `old`. It looks only at the keys of `old`, and is lax about dates. */
export function differs(old, stored, key) {
  if (Array.isArray(old) && Array.isArray(stored)) {
    return old.length !== stored.length || old.some((item, index) => differs(item, stored[index]));
  }
  if (!isObject(old) || !isObject(stored))
    return old !== stored && Number(old) !== (typeof stored === "boolean" ? Number(stored) : NaN);
  if (key === "date") {
    const unequal = (part) => differs(old[part], stored[part]);
    return ["calendar", "modifier", "quality"].some(unequal) || (unequal("dateval") && unequal("text"));
  }
  return Object.keys(old).some((each) => each !== "change" && differs(old[each], stored[each], each));
}
