import { expect, test } from "vitest";
import { tool } from "../../src/index.ts";
import { callOnce, clientOf } from "../support/client.ts";

const answers = ["no", "decline", "false", 1, 0, null, { action: "decline" }];

test.each(answers)("a script's consent may not be %j", async (consent) => {
  await expect(callOnce({ consent: true, execute() {} }, {}, { consent })).rejects.toThrow(/"consent" must be true/);
});

test.each([...answers, undefined])("a script's consent function may not give %j", async (answer) => {
  let ran = false;
  const calling = callOnce({ consent: true, execute: () => (ran = true) }, {}, { consent: async () => answer });
  await expect(calling).rejects.toThrow(/"consent" must give true, false or "remember"/);
  expect(ran).toBe(false);
});

test("a task's consent takes only a boolean, and the task keeps waiting", async () => {
  const it = tool({ task: true, execute: (_, { consent }) => consent("go", "Go on?") });
  const task = await (await clientOf({ tools: { it } })).start("it");
  await expect(task.consent("go", "no" as any)).rejects.toThrow('consent() takes true or false, not "no".');
  expect((await task.settled()).status).toBe("input_required");
});
