// The tools that say how a value is to be written.
import { tool, z, type Tool } from "../../index.ts";
import { formatDate, modifiers } from "../dates/date.ts";
import { toDateOrder } from "../dates/day.ts";
import { parseDate, type Reading } from "../dates/parse.ts";
import { inputGuide } from "../guide.ts";
import { typeLists } from "../model/types.ts";
import { types } from "../read/overview.ts";
import type { Tree } from "../tree.ts";
import { joined } from "../wording.ts";
import { reading } from "./common.ts";

const dateOrder = z.preprocess(
  (input) => (typeof input === "string" && toDateOrder(input)) || input,
  z.enum(["DMY", "MDY", "YMD"]),
);

export function referenceTools(tree: Tree): Tool[] {
  return [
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
      execute: ({ list }) => types(tree.api, list),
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
  ];
}

function inWords({ date, warning = "" }: Reading): string {
  if (date.modifier === modifiers.text) return warning;
  const [iso, words] = [formatDate(date), formatDate(date, "words")];
  if (!words) return "No date.";
  const sentence = `Read as ${joined(", shown in Gramps as ", words, iso !== words && iso)}`;
  return joined(" ", sentence.replace(/\.?$/, "."), warning);
}
