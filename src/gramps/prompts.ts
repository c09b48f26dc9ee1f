import { prompt, z, type Prompt } from "../index.ts";

// They name no tool that a profile may lack.

const person = z.string().describe("A name or a Gramps ID");

export const researchPrompts: readonly Prompt[] = [
  prompt({
    name: "research_plan",
    title: "Plan research on a person",
    description: "Find what is missing or unsourced for a person, and where to look next",
    args: { person },
    execute: (args) =>
      `Read ${args.person} in my family tree, with their evidence and timeline. List what is established and by which ` +
      "source, what is stated without a source, and what is missing. Then suggest the records to look for next, the " +
      "most promising first, with the place and years of each. Change nothing in the tree.",
  }),
  prompt({
    name: "check_consistency",
    title: "Check a line for mistakes",
    description: "Look for impossible dates and likely duplicates among a person's ancestors",
    args: { person },
    execute: (args) =>
      `Go through four generations of the ancestors of ${args.person} in my family tree. Look for events before a ` +
      "birth or after a burial, parents too young or too old, and people who may be recorded twice. Give the IDs and " +
      "the evidence for each doubt. Change nothing in the tree.",
  }),
  prompt({
    name: "write_biography",
    title: "Write a short biography",
    description: "Tell a person's life from what the tree records",
    args: { person },
    execute: (args) =>
      `Write a short biography of ${args.person} from my family tree. Use only what the tree records, keep uncertain ` +
      "dates uncertain, and name the source of each fact that has one. End with the open questions.",
  }),
];

export const recordingPrompt: Prompt = prompt({
  name: "enter_record",
  title: "Enter a historical record",
  description: "Turn a transcription into a source, a citation, people and events",
  args: { transcription: z.string().describe("The record's text, and where it is from") },
  execute: ({ transcription }) =>
    "Help me enter this record in my family tree. First search for its source, people and places, and show me what " +
    "you would reuse, add and change. When I agree, save it, with a citation on every fact and the transcription as " +
    `a note on that citation.\n\n${transcription}`,
});
