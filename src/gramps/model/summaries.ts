// One line about a record, for lists and wherever another record refers to it.
import { asData, asEntries, asHandle, asHandles, asList, asText, handleOf, type Data } from "../data.ts";
import { daysOf, formatDate, formatYear, overlaps, today } from "../dates/date.ts";
import { excerpt, joined, withRemarks } from "../wording.ts";
import { child } from "./entries.ts";
import type { FieldType, View } from "./fields.ts";
import { formatName } from "./names.ts";
import { typeName } from "./types.ts";
import { reference } from "./values.ts";

export function vitalEvent(person: Data, which: "birth" | "death", view: Pick<View, "get">): Promise<Data | undefined> {
  return view.get("event", asHandle(asList(person["event_ref_list"])[Number(person[`${which}_ref_index`] ?? -1)]));
}

export function vitalEvents(person: Data, view: Pick<View, "get">): Promise<(Data | undefined)[]> {
  return Promise.all([vitalEvent(person, "birth", view), vitalEvent(person, "death", view)]);
}

export function nameOf(person: Data): string {
  return formatName(person["primary_name"]) || "(no name)";
}

export async function personSummary(person: Data, view: View): Promise<string> {
  const events = await vitalEvents(person, view);
  const [born, died] = events.map((event) => formatYear(event?.["date"]));
  return withRemarks(nameOf(person), born && died ? `${born}–${died}` : born ? `b. ${born}` : died && `d. ${died}`);
}

export function parentsOf(family: Data): string[] {
  return asHandles([family["father_handle"], family["mother_handle"]]);
}

export function childrenOf(family: Data): string[] {
  return asHandles(family["child_ref_list"]);
}

export async function familySummary(family: Data, view: View): Promise<string> {
  const parents = await Promise.all(parentsOf(family).map((handle) => view.label("person", handle)));
  return parents.length > 0 ? `of ${parents.join(" and ")}` : "(no parents recorded)";
}

export async function eventSummary(event: Data, view: View): Promise<string> {
  const place = asHandle(event["place"]);
  const when = joined(", ", typeName(event["type"]), formatDate(event["date"]));
  const description = excerpt(asText(event["description"]), 200);
  return joined(
    " ",
    when,
    place && `at ${await view.label("place", place, event["date"])}`,
    description && `– ${description}`,
  );
}

export function placeNameOf(place: Data): string {
  return asText(place["name"]) || asText(asData(place["name"])["value"]) || asText(place["title"]) || "(no name)";
}

/** Returns the first of a place's names or enclosures that holds at a date. With no date, it is today's, or else the first. */
function inForce(entries: readonly Data[], date: unknown): Data | undefined {
  const holdsAt = (when: unknown): Data | undefined =>
    entries.find((entry) => !daysOf(entry["date"]) || overlaps(entry["date"], when));
  return daysOf(date) ? holdsAt(date) : (holdsAt(today()) ?? entries[0]);
}

/** A place and those around it, from the inside out, as they were at `date`. */
export async function placeSummary(place: Data, view: View, date?: unknown): Promise<string> {
  const names = new Map<string, string>();
  for (let next: Data | undefined = place; next && !names.has(handleOf(next));) {
    const name = inForce([asData(next["name"]), ...asEntries(next["alt_names"])], date);
    names.set(handleOf(next), asText(name?.["value"]) || placeNameOf(next));
    next = await view.get("place", asHandle(inForce(asEntries(next["placeref_list"]), date)));
  }
  return [...names.values()].join(", ");
}

export async function citationSummary(citation: Data, view: View): Promise<string> {
  const source = asHandle(citation["source_handle"]);
  const within = source ? `in ${await view.label("source", source)}` : "(no source)";
  return joined(" ", excerpt(asText(citation["page"]), 200), within);
}

/** A family that a person is a parent in, with its children. */
export const ownFamily: FieldType<string> = {
  ...reference("family"),
  async show(value, view) {
    const family = (await view.get("family", asHandle(value))) ?? {};
    const children = asList(family["child_ref_list"]).map(async (link) => `- child ${await child.show(link, view)}`);
    const [label, ...lines] = await Promise.all([view.label("family", asHandle(value)), ...children]);
    return [withRemarks(label, typeName(family["type"]).replace(/^Unknown$/, "")), ...lines].join("\n");
  },
};
