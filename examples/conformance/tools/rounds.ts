import { tool, z, type Context } from "toolwright";

const askName = async ({ input }: Context, key = "user_name") =>
  (await input(key, "What is your name?", { name: z.string() })).name;

export const name = tool({
  name: "test_input_required_result_elicitation",
  description: "Ask the user's name",
  execute: async (_, ctx) => `Hello, ${await askName(ctx)}!`,
});

export const streaming = tool({
  name: "test_streaming_elicitation",
  description: "Report progress, then ask the user's name",
  async execute(_, ctx) {
    ctx.progress({ percent: 50 });
    return `Hello, ${await askName(ctx)}!`;
  },
});

export const state = tool({
  name: "test_input_required_result_request_state",
  description: "Ask for a confirmation",
  async execute(_, { input }) {
    const { ok } = await input("confirm", "Go on?", { ok: z.boolean() });
    return ok ? "state-ok" : "Stopped.";
  },
});

export const tampered = tool({
  name: "test_input_required_result_tampered_state",
  description: "Ask for a confirmation, with state that must come back unchanged",
  execute: (_, { input }) => input("confirm", "Go on?", { ok: z.boolean() }),
});

export const twoRounds = tool({
  name: "test_input_required_result_multi_round",
  description: "Ask one question after another",
  async execute(_, ctx) {
    const name = await askName(ctx, "step1");
    const { color } = await ctx.input("step2", `Which colour do you like, ${name}?`, { color: z.string() });
    return `${name} likes ${color}.`;
  },
});

export const together = tool({
  name: "test_input_required_result_multiple_inputs",
  description: "Ask the user, the model and the client in one round",
  async execute(_, ctx) {
    const [name, greeting, roots] = await Promise.all([askName(ctx), ctx.sample("Write a greeting."), ctx.roots()]);
    return `${greeting.text} ${name}, you have ${roots.length} folders open.`;
  },
});

export const adaptive = tool({
  name: "test_input_required_result_capabilities",
  description: "Ask the user if the client can, and its model otherwise",
  execute: async (_, ctx) =>
    ctx.client.capabilities.elicitation ? askName(ctx) : (await ctx.sample("Make up a name.")).text,
});
