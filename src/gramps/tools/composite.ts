// Writes that touch several records. Each is one draft, so it is saved whole or not at all.
import { tool, z, type Tool } from "../../index.ts";
import { handleOf, idOf, type Data } from "../data.ts";
import { sortValueOf } from "../dates/date.ts";
import { writeFields } from "../model/fields.ts";
import { kindOf } from "../model/kinds.ts";
import { typeName } from "../model/types.ts";
import { createArguments } from "../records.ts";
import type { Tree } from "../tree.ts";
import { warnOfLikeEvents, warnOfLikePeople } from "../write/duplicates.ts";
import { Gazetteer } from "../write/places.ts";
import { adding, handle } from "./common.ts";

const date = z.string().optional();
const place = z.string().optional();
const PLACES =
  'A place is an ID, or names from the inside out such as "Leeds, Yorkshire, England". ' +
  "Existing places are reused and missing ones are added.";

export function compositeTools({ writer }: Tree): Tool[] {
  const [person, event] = [createArguments(kindOf("person")), createArguments(kindOf("event"))];
  return [
    tool({
      ...adding,
      name: "quick_add_person",
      title: "Add a person with birth and death",
      description: `Add a person with their birth and death in one step, and warn if they may be in the tree already. ${PLACES}`,
      args: {
        name: person["name"]!,
        gender: person["gender"]!,
        birth_date: date.describe('Such as "1850-03-15" or "abt 1850"'),
        birth_place: place,
        death_date: date,
        death_place: place,
      },
      execute: (args, { signal }) =>
        writer.write(signal, async (draft) => {
          const places = new Gazetteer(draft);
          const vital = async (type: string, when?: string, where?: string): Promise<Data | undefined> => {
            if (!when?.trim() && !where?.trim()) return undefined;
            return draft.create("event", { type, date: when, place: await places.handleFor(where) });
          };
          const birth = await vital("Birth", args.birth_date, args.birth_place);
          const death = await vital("Death", args.death_date, args.death_place);
          const events = [birth, death].flatMap((each) => (each ? handleOf(each) : []));
          const added = await draft.create("person", { name: args.name, gender: args.gender, events });

          await warnOfLikePeople(draft, added, birth);
          const died = sortValueOf(death?.["date"]);
          // A date with only a year sorts as its first day.
          if (died && died + 366 <= sortValueOf(birth?.["date"])) draft.warn("The death is before the birth.");
          return "add a person";
        }),
    }),
    tool({
      ...adding,
      name: "add_event_to_person",
      title: "Add an event to a person",
      description: `Add a new event to a person's events in one step. A marriage belongs to a family instead. ${PLACES}`,
      args: {
        handle: handle.describe("The person's Gramps ID or handle"),
        type: event["type"]!,
        date: event["date"]!,
        place,
        description: event["description"]!,
        role: z.string().min(1).optional().describe("Primary unless given; or such as Witness"),
        citations: event["citations"]!,
        notes: event["notes"]!,
      },
      execute: ({ handle: reference, place: where, role, ...fields }, { signal }) =>
        writer.write(signal, async (draft) => {
          const kind = kindOf("person");
          const owner = await draft.target(kind, reference);
          const added = await draft.create("event", { ...fields, place: await new Gazetteer(draft).handleFor(where) });
          await warnOfLikeEvents(draft, owner, added);
          if (!role && /^(?:Marriage|Engagement|Divorce|Annulment)/.test(typeName(added["type"]))) {
            draft.warn("This is usually an event of the couple's family, where both partners have it.");
          }
          await writeFields(kind.fields, { add_events: [{ event: handleOf(added), role }] }, owner, draft);
          return `add an event to ${idOf(owner)}`;
        }),
    }),
  ];
}
