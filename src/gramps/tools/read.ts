import { audio, image, tool, z, type Tool } from "../../index.ts";
import { formatDate, modifiers } from "../dates/date.ts";
import { toDateOrder } from "../dates/day.ts";
import { parseDate, type ParsedDate } from "../dates/parse.ts";
import { inputGuide } from "../guide.ts";
import { embedded, loadFile, loadThumbnail, readableImages, THUMBNAIL_PIXELS } from "../media/download.ts";
import { kindOf } from "../model/kinds.ts";
import { typeLists } from "../model/types.ts";
import { region } from "../model/values.ts";
import { find, hiddenRemark, search } from "../read/find.ts";
import { extensionFor, lineage } from "../read/lineage.ts";
import { list } from "../read/list.ts";
import { bookmarks, treeStats } from "../read/overview.ts";
import { pageOf, pageOfText } from "../read/pages.ts";
import { relations } from "../read/relations.ts";
import { familyTimeline, personTimeline } from "../read/timeline.ts";
import { types } from "../read/tree-types.ts";
import { getRecordById } from "../records.ts";
import type { Tree } from "../tree.ts";
import { joined } from "../wording.ts";
import { handle, kind, page, paging, reading } from "./common.ts";

const dateOrder = z.preprocess(
  (input) => (typeof input === "string" && toDateOrder(input)) || input,
  z.enum(["DMY", "MDY", "YMD"]),
);

/** The tools that only read, apart from those for one kind of record. */
export function readTools(tree: Tree): Tool[] {
  const person = kindOf("person");
  const family = kindOf("family");
  return [
    tool({
      ...reading,
      name: "search",
      title: "Search the tree",
      description:
        "Find records that hold all the given words, whatever their accents. Words match whole: " +
        'Garn* matches a start, "two words" a phrase, and OR either side.',
      args: { query: z.string().min(1).max(500), kind: kind.optional(), ...paging },
      async execute({ query, kind: only, ...wanted }) {
        const reader = tree.reader();
        const { hits, total } = await search(reader, query, { kinds: only ? [kindOf(only)] : [], ...wanted });
        if (hits.length === 0) {
          // The index also counts what is hidden from a guest.
          if (total > wanted.page * wanted.pagesize)
            return `No matches on this page. Page ${wanted.page + 1} may have some.`;
          return wanted.page > 1
            ? "No more matches."
            : joined(" ", "No matches. Try fewer words, or end one with * to match its start.", hiddenRemark(reader));
        }
        const lines = hits.map(async (hit) => `${hit.kind.name} ${await reader.line(hit.kind, hit.record)}`);
        return pageOf("matches", await Promise.all(lines), total, wanted);
      },
    }),
    tool({
      ...reading,
      name: "list_objects",
      title: "List records",
      description: "List the records of one kind, a page at a time, filtered and sorted if you like.",
      args: {
        kind,
        sort: z
          .string()
          .optional()
          .describe("Such as surname,birth for people or date for events. -change is newest first"),
        type: z.string().optional().describe("Only of this type, such as Birth or City"),
        tag: z.string().optional().describe("Only with this tag"),
        date: z.string().optional().describe("Only events, citations or media of this time, such as 1850 or 1850-1860"),
        gql: z
          .string()
          .max(2000)
          .optional()
          .describe('A Gramps QL filter, such as primary_name.surname_list.any.surname = "Garner" and gender = 0'),
        ...paging,
      },
      execute: (args) => list(tree.reader(), kindOf(args.kind), args),
    }),
    tool({
      ...reading,
      name: "find_by_gramps_id",
      title: "Find by Gramps ID",
      description: "Read the record that has a Gramps ID, whatever its kind.",
      args: { gramps_id: z.string().trim().min(1).max(200).describe("Such as I0001 or F0023"), page },
      execute: (args) => getRecordById(tree, args.gramps_id, args),
    }),
    ...(["ancestors", "descendants"] as const).map((direction) =>
      tool({
        ...reading,
        name: `get_${direction}`,
        title: `Get ${direction}`,
        description: `List a person's ${direction} as an outline, with their years of birth and death.`,
        args: {
          handle,
          generations: z.int().min(1).max(50).default(4).describe("How many, not counting the person"),
          page,
        },
        async execute(args) {
          const reader = tree.reader();
          const root = await find(reader, person, args.handle, { extend: extensionFor(direction) });
          return pageOfText(await lineage(reader, root, direction, args.generations), args.page);
        },
      }),
    ),
    tool({
      ...reading,
      name: "get_relations",
      title: "Get relationship",
      description: "Say how one person is related to another, by birth, adoption or marriage, and through whom.",
      args: {
        handle,
        other_handle: handle,
        depth: z.int().min(2).max(50).default(15).describe("How many generations to search"),
      },
      async execute(args) {
        const reader = tree.reader();
        const both = await Promise.all([find(reader, person, args.handle), find(reader, person, args.other_handle)]);
        return relations(reader, ...both, args.depth);
      },
    }),
    tool({
      ...reading,
      name: "get_person_timeline",
      title: "Get person's timeline",
      description: "List the events of a person's life in order, with their age at each.",
      args: {
        handle,
        relatives: z.boolean().default(true).describe("Include close relatives' births and deaths"),
        page,
      },
      async execute(args) {
        const reader = tree.reader();
        const found = await find(reader, person, args.handle, { extend: "all" });
        return pageOfText(await personTimeline(reader, found, args.relatives), args.page);
      },
    }),
    tool({
      ...reading,
      name: "get_family_timeline",
      title: "Get family's timeline",
      description: "List a family's events, and its members' births and deaths, in order.",
      args: { handle, page },
      async execute(args) {
        const reader = tree.reader();
        const found = await find(reader, family, args.handle, { extend: "all" });
        return pageOfText(await familyTimeline(reader, found), args.page);
      },
    }),
    tool({
      ...reading,
      name: "get_tree_stats",
      title: "Get tree statistics",
      description: "Give the tree's name, how many records it has of each kind, and its home person.",
      execute: () => treeStats(tree.reader()),
    }),
    tool({
      ...reading,
      name: "get_bookmarks",
      title: "Get bookmarks",
      description: "List the records that are bookmarked in Gramps.",
      args: { page },
      execute: async (args) => pageOfText(await bookmarks(tree.reader()), args.page),
    }),
    // Many clients do not let a model read a resource.
    tool({
      ...reading,
      name: "get_input_guide",
      title: "Get the input guide",
      description: "Explain how to write names, dates, references and lists, as text or as structure.",
      execute: inputGuide,
    }),
    tool({
      ...reading,
      name: "get_types",
      title: "Get types",
      description: "List the types that events, places, names and so on may have, including this tree's own.",
      args: { list: z.enum(Object.keys(typeLists)).optional().describe("Only this list") },
      execute: ({ list }) => types(tree.reader(), list),
    }),
    tool({
      ...reading,
      name: "parse_date",
      title: "Read a date",
      description: "Show how a date would be read, without saving anything.",
      args: { text: z.string(), date_order: dateOrder.optional().describe("How to read a date such as 3/4/1850") },
      output: {
        reading: z.string(),
        date: z.object({
          calendar: z.int(),
          modifier: z.int(),
          quality: z.int(),
          dateval: z.array(z.union([z.int(), z.boolean()])),
          sortval: z.int(),
          newyear: z.union([z.int(), z.array(z.int())]),
          text: z.string(),
        }),
      },
      execute({ text, date_order: order = tree.settings.dateOrder }, { render }) {
        const parsed = parseDate(text, order);
        // Some clients give the model only the text of a result, and others only its data.
        render(inWords(parsed));
        return { reading: inWords(parsed), date: parsed.date };
      },
    }),
    tool({
      ...reading,
      name: "get_media_thumbnail",
      title: "View media",
      description: "Look at a picture, or the first page of a PDF, scaled down. To read small writing, give a region.",
      args: {
        handle,
        size: z.int().min(16).max(2000).default(THUMBNAIL_PIXELS).describe("The longer side, in pixels"),
        region: region.schema.optional(),
      },
      async execute(args) {
        const { label, bytes, type } = await loadThumbnail(tree, args.handle, args.size, args.region);
        return [image(bytes, type), label];
      },
    }),
    tool({
      ...reading,
      name: "get_media_file",
      title: "Get media file",
      description: "Get the original file of a media object: a picture, a sound or a document.",
      args: { handle },
      async execute(args) {
        const file = await loadFile(tree, args.handle);
        const { label, bytes, type } = file;
        if (readableImages.has(type)) return [image(bytes, type), label];
        return [type.startsWith("audio/") ? audio(bytes, type) : embedded(file), label];
      },
    }),
  ];
}

function inWords({ date, warning = "" }: ParsedDate): string {
  if (date.modifier === modifiers.text) return warning;
  const iso = formatDate(date);
  const words = formatDate(date, "words");
  if (!words) return "No date.";
  const sentence = `Read as ${joined(", shown in Gramps as ", words, iso !== words && iso)}`;
  return joined(" ", sentence.replace(/\.?$/, "."), warning);
}
