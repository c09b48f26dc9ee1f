// Warnings that a new record may be in the tree already.
import { MAX_ROWS } from "../api/api.ts";
import { asData, asEntries, asHandles, asText, handleOf, type Data } from "../data.ts";
import { formatDate, sortValueOf, YEAR } from "../dates/date.ts";
import { kindOf } from "../model/kinds.ts";
import { primarySurname } from "../model/names.ts";
import { reachable } from "../model/rules.ts";
import { placeNameOf, vitalEvent } from "../model/summaries.ts";
import { typeName } from "../model/types.ts";
import { listRecords } from "../read/describe.ts";
import { isSpeltAlike } from "../research/spelling.ts";
import { foldText } from "../wording.ts";
import type { Draft } from "./draft.ts";

/** Two records of the same birth are seldom further apart than this. */
const SAME_BIRTH_DAYS = 10 * YEAR;

/** Warns if a new person, place or source is like one that the tree has. */
export async function warnOfDuplicates(draft: Draft, kind: string, record: Data, subject = "This"): Promise<void> {
  const finders = new Map(Object.entries({ person: similarPeople, place: similarPlaces, source: similarSources }));
  const likely = await finders.get(kind)?.(draft, record);
  if (!likely?.length) return;
  const list = await listRecords(draft.shown, kind, likely, 5);
  draft.warn(`${subject} may be a duplicate. If it is one of these, undo the change:\n${list}`);
}

function isAlike(one: string, other: string): boolean {
  return isSpeltAlike(foldText(one), foldText(other));
}

function namePartsOf(person: Data): [given: string, surname: string] {
  const name = asData(person["primary_name"]);
  return [asText(name["first_name"]).split(" ")[0]!, asText(primarySurname(name["surname_list"])?.["surname"])];
}

/** Finds people with nearly the same surname and first given name, unless their births are far apart. */
async function similarPeople({ api, shown, view }: Draft, person: Data): Promise<Data[]> {
  const [given, surname] = namePartsOf(person);
  const isNamesake = (parts: readonly string[]): boolean => isAlike(parts[0]!, given) && isAlike(parts[1]!, surname);
  // The database knows of letter case in ASCII only, so any other letter is left open and compared here.
  const patternOf = (text: string): string => text.normalize().replace(/[^a-z]/giu, "_");
  const startOf = (text: string): string => text && `${patternOf(text)[0]}%`;
  const select = async (surnamePattern: string): Promise<Data[]> => {
    const where = [
      { column: "surname", op: "like", value: surnamePattern },
      { column: "given_name", op: "like", value: startOf(given) },
    ];
    return (await api.select("people", { select: ["handle", "given_name", "surname"], where })).items;
  };
  const items = await select(startOf(surname));
  // In a large tree, more people have these initials than one answer holds.
  if (items.length === MAX_ROWS) items.push(...(await select(patternOf(surname))));
  const rows = items.filter((row) => isNamesake([asText(row["given_name"]).split(" ")[0]!, asText(row["surname"])]));
  const people = await shown.all("person", [...new Set(rows.map(handleOf))]);
  // A row also matches by a name that is hidden.
  const others = people.filter((other) => isNamesake(namePartsOf(other)));

  const [birth] = (await view.all("event", asHandles(person["event_ref_list"]))).filter(
    ({ type }) => typeName(type) === "Birth",
  );
  const born = sortValueOf(birth?.["date"]);
  const births = await Promise.all(others.map((other) => vitalEvent(other, "birth", shown)));
  return others.filter((_, index) => {
    const theirs = sortValueOf(births[index]?.["date"]);
    return !born || !theirs || Math.abs(born - theirs) <= SAME_BIRTH_DAYS;
  });
}

/** Finds places with nearly the same name, unless they are known to lie elsewhere. */
async function similarPlaces({ shown }: Draft, place: Data): Promise<Data[]> {
  const places = await shown.scan(kindOf("place"));
  const around = async (inner: Data): Promise<string[]> =>
    reachable(asHandles(inner["placeref_list"]), async (outer) =>
      asHandles((await shown.get("place", outer))?.["placeref_list"]),
    );
  const liesWithin = async (one: Data, other: Data): Promise<boolean> => {
    const outers = asHandles(other["placeref_list"]);
    return outers.length === 0 || (await around(one)).some((outer) => outers.includes(outer));
  };
  const namesakes = places.filter((other) =>
    [placeNameOf(other), ...asEntries(other["alt_names"]).map(({ value }) => asText(value))].some((name) =>
      isAlike(name, placeNameOf(place)),
    ),
  );
  const areNear = await Promise.all(
    namesakes.map(async (other) => (await liesWithin(other, place)) || liesWithin(place, other)),
  );
  return namesakes.filter((_, index) => areNear[index]);
}

async function similarSources({ shown }: Draft, source: Data): Promise<Data[]> {
  const title = foldText(asText(source["title"]));
  return (await shown.scan(kindOf("source"))).filter((other) => foldText(asText(other["title"])) === title);
}

/** Warns a person or family of a second birth or death, and of a second event of one type on one date. */
export async function warnOfSimilarEvents(draft: Draft, owner: Data, event: Data, who = "The person"): Promise<void> {
  const type = typeName(event["type"]);
  const happensOnce = type === "Birth" || type === "Death";
  const shown = await draft.shown.get("father_handle" in owner ? "family" : "person", handleOf(owner));
  const likely = (await draft.shown.all("event", asHandles(shown?.["event_ref_list"]))).filter(
    (other) =>
      typeName(other["type"]) === type && (happensOnce || formatDate(other["date"]) === formatDate(event["date"])),
  );
  if (likely.length === 0) return;
  draft.warn(`This may be a duplicate. ${who} already has:\n${await listRecords(draft.view, "event", likely, 5)}`);
}
