import { tool, z } from "toolwright";

export const basic = tool({
  name: "test_elicitation",
  description: "Ask for a user name and an email address",
  args: { message: z.string() },
  execute: ({ message }, { input }) => input("account", message, { username: z.string(), email: z.string() }),
});

export const defaults = tool({
  name: "test_elicitation_sep1034_defaults",
  description: "Ask with a default for every type of field",
  execute: (_, { input }) =>
    input("profile", "Check these details.", {
      name: z.string().default("John Doe"),
      age: z.int().default(30),
      score: z.number().default(95.5),
      status: z.enum(["active", "inactive", "pending"]).default("active"),
      verified: z.boolean().default(true),
    }),
});

const options = z.enum(["option1", "option2", "option3"]);
const titled = z.union([1, 2, 3].map((n) => z.literal(`value${n}`).meta({ title: `Value ${n}` })));

export const choices = tool({
  name: "test_elicitation_sep1330_enums",
  description: "Ask with every kind of choice",
  execute: (_, { input }) =>
    input("choices", "Choose.", {
      untitledSingle: options,
      titledSingle: titled,
      legacyEnum: z.enum(["opt1", "opt2", "opt3"]).meta({ enumNames: ["One", "Two", "Three"] }),
      untitledMulti: z.array(options),
      titledMulti: z.array(titled),
    }),
});
