import { describe, expect, onTestFinished, test } from "vitest";
import { defineApp, prompt, tool } from "../../src/index.ts";
import { createServer } from "../../src/server/index.ts";
import { clientOf } from "../support/client.ts";
import { folderWith } from "../support/process.ts";
import { join as connectTo, LEGACY, MODERN, textOf } from "../support/wire.ts";

const ran = tool({ execute: () => "ran" });
const toolFile = 'import { tool } from "toolwright"; export default tool({ execute: () => "ran" });';
const configFile = (fields) => `import { defineApp } from "toolwright";\nexport default defineApp({\n${fields}\n});`;
const serverOf = async (options) => {
  const server = await createServer({ store: ":memory:", log() {}, ...options });
  onTestFinished(() => server.close());
  return server;
};

describe("a guard that matches nothing", () => {
  test.each(["files_delte", "file_*", "Files_*", "files-*", "files_delete,search", "something_else"])(
    "stops the start as the policy %s",
    async (glob) => {
      const app = defineApp({ policies: { [glob]: { consent: "always" } } });
      await expect(serverOf({ app, tools: { files_delete: ran, search: ran } })).rejects.toThrow(
        `the policy "${glob}" matches no tool.`,
      );
    },
  );

  test("stops the start as a name in a profile", async () => {
    const app = defineApp({ profiles: { staff: { tools: ["search", "gone"], prompts: ["*"] } } });
    await expect(serverOf({ app, tools: { search: ran } })).rejects.toThrow(
      '"gone" in the profile "staff" matches no tool.',
    );
  });

  test("includes a consent that matches only a prompt", async () => {
    const app = defineApp({ policies: { wipe: { consent: true } } });
    const prompts = { wipe: prompt({ execute: () => "" }) };
    await expect(serverOf({ app, tools: { wipe_all: ran }, prompts })).rejects.toThrow('"wipe" matches no tool.');
  });

  test("is named by its line, also beside a file that fails to load", async () => {
    const source = folderWith({
      "tools/files_delete.ts": toolFile,
      "tools/other.ts": 'import "./gone.ts";',
      "toolwright.config.ts": configFile("policies: {\nfiles_delte: { consent: true } }"),
    });
    await expect(serverOf({ source })).rejects.toThrow(/toolwright\.config\.ts:4: .*Did you mean "files_delete"/);
  });

  test("may be for a file that fails to load", async () => {
    const source = folderWith({
      "tools/search.ts": toolFile,
      "tools/files.ts": 'import "./gone.ts";',
      "toolwright.config.ts": configFile("policies: { files_delete: { consent: true } }"),
    });
    const client = await connectTo(await (await serverOf({ source })).listen({ port: 0 }), { version: MODERN });
    expect(textOf(await client.call("search"))).toBe("ran");
  });

  test("stops the start in an included project's config", async () => {
    const inner = folderWith({
      "tools/files_delete.ts": toolFile,
      "toolwright.config.ts": configFile("policies: { search: { consent: true } }"),
    });
    const source = folderWith({
      "tools/search.ts": toolFile,
      "toolwright.config.ts": configFile(`sources: [${JSON.stringify(inner)}]`),
    });
    await expect(serverOf({ source })).rejects.toThrow('the policy "search" matches no tool.');
  });
});

test("a config's profile named primary is the default", async () => {
  const app = defineApp({ profiles: { primary: { tools: ["search"] } } });
  const client = await clientOf({ app, tools: { search: ran, wipe: ran } });
  expect((await client.listTools()).map(({ name }) => name)).toEqual(["search"]);
});

test("a consent for * leaves out the tools that carry on a task", async () => {
  const app = defineApp({ policies: { "*": { consent: "always" } } });
  const client = await clientOf({ app, tools: { job: tool({ task: true, execute: () => "done" }) } });
  const task = await client.start("job", {}, { consent: true });
  expect((await client.call("task_status", { taskId: task.id })).text).toBe("done");
});

test("anonymous sessions cannot fill the room for calls that wait for approval", async () => {
  const app = defineApp({
    auth: false,
    authenticate: ({ headers }) => (headers.has("authorization") ? { id: "ada" } : undefined),
    limits: { openQuestions: 6 },
  });
  const tools = { it: tool({ consent: true, execute: () => "ran" }) };
  const endpoint = await (await serverOf({ app, tools })).listen({ port: 0 });
  const answers = [];
  for (let count = 0; count < 6; count++) {
    const stranger = await connectTo(endpoint, { version: LEGACY, capabilities: {} });
    answers.push(JSON.stringify(await stranger.call("it")));
  }
  expect(answers.filter((answer) => answer.includes("consent approve"))).toHaveLength(3);
  const ada = await connectTo(endpoint, { version: MODERN, capabilities: {}, user: "ada" });
  expect(textOf(await ada.call("it"))).toContain("consent approve");
});
