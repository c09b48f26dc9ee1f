import { tool, z, type Tool } from "../../index.ts";
import { handleOf, idOf, type Data } from "../data.ts";
import { writeFields } from "../model/fields.ts";
import { kindOf, kinds } from "../model/kinds.ts";
import { textOr } from "../model/values.ts";
import { recentChanges } from "../read/overview.ts";
import { createArguments } from "../records.ts";
import type { Tree } from "../tree.ts";
import { isFamilyEvent, planRecord } from "../write/add-record.ts";
import { warnOfDuplicates, warnOfSimilarEvents } from "../write/duplicates.ts";
import { merge } from "../write/merge.ts";
import { PlaceResolver } from "../write/places.ts";
import { undo } from "../write/undo.ts";
import { adding, handle, kindAmong, overwriting, page, paging, reading } from "./common.ts";

const date = z.string().optional();
const place = z.string().optional();
const text = z.string().optional();
const position = z.int().optional();
const MAX_PEOPLE = 100;
const PLACES =
  'A place is an ID, or names from the inside out such as "Leeds, Yorkshire, England". ' +
  "Existing places are reused and missing ones are added.";

/** The tools that change several records in one draft, and those for the history of changes. */
export function changeTools(tree: Tree): Tool[] {
  const { writer } = tree;
  const person = createArguments(kindOf("person"));
  const event = createArguments(kindOf("event"));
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
          const places = new PlaceResolver(draft);
          const vital = async (type: string, when?: string, where?: string): Promise<Data | undefined> => {
            if (!when?.trim() && !where?.trim()) return undefined;
            return draft.create("event", { type, date: when, place: await places.handleFor(where) });
          };
          const birth = await vital("Birth", args.birth_date, args.birth_place);
          const death = await vital("Death", args.death_date, args.death_place);
          const events = [birth, death].filter((each) => each !== undefined).map(handleOf);
          const added = await draft.create("person", { name: args.name, gender: args.gender, events });

          await warnOfDuplicates(draft, "person", added);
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
          const { stored: owner } = await draft.target(kind, reference);
          const added = await draft.create("event", {
            ...fields,
            place: await new PlaceResolver(draft).handleFor(where),
          });
          await warnOfSimilarEvents(draft, owner, added);
          if (!role && isFamilyEvent(added)) {
            draft.warn("This is usually an event of the couple's family, where both partners have it.");
          }
          await writeFields(kind.fields, { add_events: [{ event: handleOf(added), role }] }, owner, draft);
          return `add an event to ${idOf(owner)}`;
        }),
    }),
    tool({
      ...adding,
      name: "add_record",
      title: "Enter a document",
      description:
        "Enter a whole document, such as a census household, a baptism or a marriage, as one change: its source, " +
        `citation, event, people and families. Look for its people with find_people first. ${PLACES}`,
      args: {
        source: textOr({ title: z.string(), author: text, publication: text }).describe("An ID, or a new source"),
        page: text,
        confidence: createArguments(kindOf("citation"))["confidence"]!,
        transcription: text,
        media: z.array(z.string()).optional().describe("IDs of its scans"),
        type: z.string().min(1).describe("Of the event, such as Census, Baptism or Marriage"),
        date,
        place,
        description: text,
        people: z
          .array(
            z.strictObject({
              person: text.describe("The ID of someone in the tree. Without it, a person is added"),
              name: text,
              gender: person["gender"]!,
              role: text.describe("Only if the event is not their own: such as Father, Godparent or Witness"),
              relation: text.describe("As written, such as Head or Lodger"),
              age: text,
              birth_date: date,
              birth_place: place,
              attributes: z.array(z.string()).optional().describe('Such as "Occupation: Weaver"'),
              father: position.describe("A position in this list, from 1, as are mother and partner"),
              mother: position,
              partner: position,
            }),
          )
          .min(1)
          .max(MAX_PEOPLE),
      },
      execute: (document, { signal }) =>
        writer.write(signal, async (draft) => {
          await planRecord(draft, document);
          return "add a document";
        }),
    }),
    tool({
      ...overwriting,
      name: "merge",
      title: "Merge two records",
      description:
        "Merge a duplicate into the record to keep, which gains all its details and links. Values that differ are " +
        "kept in a note. It only shows what would change unless preview is false.",
      args: {
        kind: kindAmong(kinds.filter(({ prefix }) => prefix).map(({ name }) => name)),
        keep: handle,
        duplicate: handle,
        preview: z.boolean().default(true),
      },
      execute: ({ kind, ...request }, { signal }) => merge(writer, kindOf(kind), request, signal),
    }),
    tool({
      ...reading,
      name: "get_recent_changes",
      title: "Get recent changes",
      description: "List the latest changes to the tree, by anyone, with the numbers that undo takes.",
      args: {
        ...paging,
        pagesize: paging.pagesize.unwrap().default(10),
        records_page: page.describe("Lists each change's records, 50 to a page"),
      },
      execute: ({ records_page: recordsPage, ...rest }) => recentChanges(tree.reader(), rest, recordsPage),
    }),
    tool({
      ...overwriting,
      name: "undo",
      title: "Undo a change",
      description:
        "Reverse a change, even a delete. Without a number, it is the last one made through this server that is " +
        "not undone yet. It refuses if that would lose a later edit.",
      args: {
        change: z.int().min(1).optional().describe("The number from a write's answer or get_recent_changes"),
        force: z.boolean().default(false).describe("Even if it deletes hidden details"),
      },
      execute: ({ change, force }, { signal }) => undo(tree.writer, change, force, signal),
    }),
  ];
}
