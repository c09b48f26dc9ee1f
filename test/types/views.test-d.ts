import { defineApp, result, tool, z, type Tool } from "toolwright";
import { connect, type ArgsOf, type DataOf } from "toolwright/view";
import { expectTypeOf } from "vitest";

const declared = defineApp().tool({
  args: { team: z.string(), limit: z.number().default(5) },
  output: { tickets: z.array(z.object({ id: z.number(), due: z.date() })) },
  view: "./board.view.tsx",
  execute: () => ({ tickets: [] }),
});
expectTypeOf<ArgsOf<typeof declared>>().toEqualTypeOf<{ team: string; limit?: number | undefined }>();
expectTypeOf<DataOf<typeof declared>>().toEqualTypeOf<{ tickets: { id: number; due: string }[] }>();

// Without an `output`, the data is what `execute` returns.
const whole = tool({ execute: async () => result({ text: "2 tickets", data: { ids: [1, 2] as number[] } }) });
const bare = tool({ execute: () => ["a"] as string[] });
const textOnly = tool({ execute: () => "Done." });
expectTypeOf<DataOf<typeof whole>>().toEqualTypeOf<{ ids: number[] }>();
expectTypeOf<DataOf<typeof bare>>().toEqualTypeOf<string[]>();
expectTypeOf<DataOf<typeof textOnly>>().toEqualTypeOf<undefined>();

const view = connect<typeof declared, { tab: number }>();
expectTypeOf(view.getSnapshot().args.team).toEqualTypeOf<string | undefined>();
expectTypeOf((await view.call<typeof whole>("whole", {})).data).toEqualTypeOf<{ ids: number[] } | undefined>();
await view.call("untyped", { any: "thing" });
// @ts-expect-error: team is a string
await view.call<typeof declared>("declared", { team: 1 });
// @ts-expect-error: the state has no such field
await view.saveState({ page: 1 });

// Tools of different types still go in one list.
const tools = [declared];
tools.push(whole, bare as Tool);

// @ts-expect-error: a host has no such mode
tool({ view: { file: "./a.html", displayModes: ["popup"] }, execute: () => "" });
