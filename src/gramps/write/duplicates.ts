import { asData, asHandles, asText, handleOf, type Data } from "../data.ts";
import { formatDate, sortValueOf } from "../dates/date.ts";
import { primarySurname } from "../model/names.ts";
import { vitalEvent } from "../model/summaries.ts";
import { typeName } from "../model/types.ts";
import { listLinks } from "../read/describe.ts";
import { plain } from "../wording.ts";
import type { Draft } from "./draft.ts";

/** Two records of one birth are seldom further apart than this many days. */
const SAME_BIRTH = 10 * 365;

/** Warns of people with the same surname and first given name, unless their births show that they are others. */
export async function warnOfLikePeople(draft: Draft, person: Data, birth: Data | undefined): Promise<void> {
  const { view } = draft;
  const name = asData(person["primary_name"]);
  const surname = asText(primarySurname(name["surname_list"])?.["surname"]);
  const firstOf = (given: unknown): string => plain(asText(given)).split(" ")[0]!;
  // The database knows of letter case in ASCII only, so any other letter is left open and compared here.
  const where = [{ column: "surname", op: "like", value: surname.normalize().replace(/[^a-z ]/giu, "_") }];
  const { items } = await view.api.select("people", { select: ["handle", "given_name", "surname"], where });
  const namesakes = items.filter(
    (row) =>
      plain(asText(row["surname"])) === plain(surname) && firstOf(row["given_name"]) === firstOf(name["first_name"]),
  );

  const born = sortValueOf(birth?.["date"]);
  const others = await view.all("person", namesakes.map(handleOf));
  const births = await Promise.all(others.map((other) => vitalEvent(other, "birth", view)));
  const likely = others.filter((_, index) => {
    const theirs = sortValueOf(births[index]?.["date"]);
    return !born || !theirs || Math.abs(born - theirs) <= SAME_BIRTH;
  });
  if (likely.length === 0) return;
  const links = likely.map((other) => ({ kind: "person", handle: handleOf(other) }));
  draft.warn(`This may be a duplicate. If it is one of these, undo the change:\n${await listLinks(view, links, 5)}`);
}

/** Warns of a second birth or death, and of a second event of one type on one date. */
export async function warnOfLikeEvents(draft: Draft, person: Data, event: Data): Promise<void> {
  const type = typeName(event["type"]);
  const happensOnce = type === "Birth" || type === "Death";
  const likely = (await draft.view.all("event", asHandles(person["event_ref_list"]))).filter(
    (other) =>
      typeName(other["type"]) === type && (happensOnce || formatDate(other["date"]) === formatDate(event["date"])),
  );
  if (likely.length === 0) return;
  const links = likely.map((other) => ({ kind: "event", handle: handleOf(other) }));
  draft.warn(`This may be a duplicate. The person already has:\n${await listLinks(draft.view, links, 5)}`);
}
